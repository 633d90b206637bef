"""The HTTP interface. The page is the only file that it serves."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route

from moportfolio.core.errors import InputError
from moportfolio.portfolio.readers.model_input import is_model_file
from moportfolio.report.document import render_document
from moportfolio.web import bodies, plans
from moportfolio.web.document import Draft
from moportfolio.web.examples import EXAMPLES, add_example, build_example
from moportfolio.web.file_changes import list_file_changes
from moportfolio.web.jobs import JobRunner, Work
from moportfolio.web.preview import build_preview, build_table_view
from moportfolio.web.row_edits import normalize_document
from moportfolio.web.security import AccessControlMiddleware
from moportfolio.web.service import SolveService, render_file
from moportfolio.web.storage import Workspace, WorkspaceStore
from moportfolio.web.what_if import AppliedWhatIf

MAX_UPLOAD_BYTES = 64_000_000
MAX_DOCUMENT_BYTES = 16_000_000
MAX_JSON_BYTES = 2**20
_STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_application(
    store: WorkspaceStore,
    initial_workspace_id: str | None,
    token: str,
    port: int,
    solve_options: Mapping[str, Any],
) -> Starlette:
    """Build the ASGI application for a server on `port` that requires `token`."""
    handlers = _Handlers(store, initial_workspace_id, SolveService(solve_options))
    bind, workspace = handlers.bind_workspace, "/api/workspaces/{id}"
    routes: list[tuple[str, str, Callable[..., Any]]] = [
        ("GET", "/", handlers.get_page),
        ("GET", "/api/start", handlers.get_start),
        ("POST", "/api/stop", handlers.stop_job),
        ("GET", "/api/examples/{kind}", handlers.download_example),
        ("POST", "/api/examples/{kind}", handlers.open_example),
        ("POST", "/api/workspaces", handlers.upload_file),
        ("PUT", f"{workspace}/file", handlers.replace_file),
        ("DELETE", workspace, handlers.delete_workspace),
        ("GET", workspace, bind(_open_workspace)),
        ("PUT", f"{workspace}/document", bind(_save_document, bodies.DocumentBody)),
        ("PUT", f"{workspace}/draft", bind(Workspace.save_draft, Draft)),
        ("GET", f"{workspace}/preview", bind(_get_preview)),
        ("GET", f"{workspace}/table", bind(_get_table)),
        ("DELETE", f"{workspace}/changes", bind(_dismiss_changes)),
        ("POST", f"{workspace}/what-ifs", bind(_save_what_if, bodies.SaveBody)),
        ("DELETE", f"{workspace}/what-ifs", bind(_delete_what_if, bodies.NameBody)),
        ("GET", f"{workspace}/plans", bind(_compare_plans)),
        ("POST", f"{workspace}/choices", bind(_list_choices, bodies.SelectionBody)),
        ("POST", f"{workspace}/solve", bind(handlers.solve_what_if, bodies.SolveBody)),
        ("POST", f"{workspace}/explain", bind(handlers.explain_project, bodies.ExplainBody)),
        ("POST", f"{workspace}/rank", bind(handlers.rank_projects, bodies.RankBody)),
        ("POST", f"{workspace}/export", bind(handlers.export_view, bodies.ExportBody)),
    ]
    max_sizes = {
        "/api/workspaces": MAX_UPLOAD_BYTES,
        f"{workspace}/file": MAX_UPLOAD_BYTES,
        f"{workspace}/document": MAX_DOCUMENT_BYTES,
    }
    return Starlette(
        routes=[
            Route(path, handler, methods=[verb], max_body_size=max_sizes.get(path, MAX_JSON_BYTES))
            for verb, path, handler in routes
        ],
        middleware=[Middleware(AccessControlMiddleware, token=token, port=port)],
        exception_handlers={InputError: _render_error, ClientDisconnect: _render_error},
    )


def _render_error(_: Request, error: Exception) -> Response:
    message = error.description if isinstance(error, InputError) else "The request was aborted."
    return PlainTextResponse(message, 400)


class _Handlers:
    def __init__(
        self, store: WorkspaceStore, initial_workspace_id: str | None, service: SolveService
    ) -> None:
        self._store = store
        self._initial_workspace_id = initial_workspace_id
        self._service = service
        self._jobs = JobRunner()

    def bind_workspace(
        self, function: Callable[..., Any], model: type[BaseModel] | None = None
    ) -> Callable[[Request], Awaitable[Response]]:
        """Return a handler that calls `function(workspace[, body])` in a worker thread."""

        async def handle_request(request: Request) -> Response:
            workspace = self._store.get_workspace(request.path_params["id"])
            arguments = [await bodies.parse_body(request, model)] if model else []
            result = await run_in_threadpool(function, workspace, *arguments)
            return result if isinstance(result, Response) else JSONResponse(result)

        return handle_request

    async def get_page(self, _: Request) -> Response:
        entry_point, style = (_STATIC_DIRECTORY / f"application.{kind}" for kind in ("js", "css"))
        return HTMLResponse(
            render_document("document.html", "moportfolio", entry_point, [style], "'self'")
        )

    def get_start(self, _: Request) -> Response:
        workspaces = [
            {
                "id": workspace.id,
                "name": workspace.path.name,
                "what_if_count": workspace.count_what_ifs(),
            }
            for workspace in self._store.list_workspaces()
        ]
        return JSONResponse(
            {
                "initial_workspace": self._initial_workspace_id,
                "max_upload_bytes": MAX_UPLOAD_BYTES,
                "examples": [
                    {"kind": kind, **example._asdict()} for kind, example in EXAMPLES.items()
                ],
                "workspaces": workspaces,
            }
        )

    def download_example(self, request: Request) -> Response:
        _, content = build_example(request.path_params["kind"])
        return Response(content, media_type="application/octet-stream")

    def open_example(self, request: Request) -> Response:
        return JSONResponse({"id": add_example(self._store, request.path_params["kind"]).id})

    async def upload_file(self, request: Request) -> Response:
        name, content = request.query_params.get("name", ""), await request.body()
        workspace = await run_in_threadpool(self._store.add_upload, name, content)
        return JSONResponse({"id": workspace.id})

    async def replace_file(self, request: Request) -> Response:
        workspace = self._store.get_workspace(request.path_params["id"])
        name, content = request.query_params.get("name", ""), await request.body()
        await run_in_threadpool(workspace.store_upload, name, content)
        return JSONResponse({"id": workspace.id})

    def delete_workspace(self, request: Request) -> Response:
        self._store.delete_workspace(request.path_params["id"])
        return Response(status_code=204)

    def solve_what_if(self, workspace: Workspace, body: bodies.SolveBody) -> Response:
        arguments = workspace.load_input()[0], body.what_if, body.channel, body.time_limit
        return self._stream_job(body, partial(self._service.solve_what_if, *arguments))

    def explain_project(self, workspace: Workspace, body: bodies.ExplainBody) -> Response:
        arguments = workspace.load_input()[0], body.what_if, body.project
        return self._stream_job(body, partial(self._service.explain_project, *arguments))

    def rank_projects(self, _: Workspace, body: bodies.RankBody) -> Response:
        work = partial(self._service.rank_projects, body.result_channel, body.by)
        return self._stream_job(body, work)

    async def stop_job(self, request: Request) -> Response:
        self._jobs.cancel_job((await bodies.parse_body(request, bodies.ChannelBody)).channel)
        return Response(status_code=204)

    def export_view(self, workspace: Workspace, body: bodies.ExportBody) -> Response:
        if not body.format.startswith("instance"):
            decision = self._service.get_shown_decision(body.channel)
            if body.portfolio is not None:
                decision = decision.choose(body.portfolio, body.thresholds)
            content = render_file(decision, body.format)
        else:
            applied = AppliedWhatIf(workspace.load_input()[0], body.what_if)
            content = render_file(applied.instance, body.format)
        return Response(content, media_type="application/octet-stream")

    def _stream_job(self, body: bodies.JobBody, work: Work) -> Response:
        events = self._jobs.stream_events(body.channel, body.sequence, work)
        return StreamingResponse(events, media_type="application/x-ndjson")


def _open_workspace(workspace: Workspace) -> dict[str, Any]:
    source, revision = workspace.load_input()
    # The file may have changed on disk, and with it the keys of its rows.
    workspace.save_document(normalize_document(source.path, source.document), revision)
    source = workspace.load_input()[0]
    is_readable = source.is_readable()
    return _get_document(workspace) | {
        "id": workspace.id,
        "name": source.path.name,
        "is_model": is_model_file(source.path) or (is_readable and source.read_instance().is_model),
        "is_readable": is_readable,
        "file_changes": list_file_changes(source, workspace.get_reviewed_path()),
        "draft": workspace.load_draft().model_dump(),
        "saved": workspace.list_what_ifs(),
    }


def _get_document(workspace: Workspace) -> dict[str, Any]:
    source, revision = workspace.load_input()
    return {"document": source.document.model_dump(), "revision": revision}


def _save_document(workspace: Workspace, body: bodies.DocumentBody) -> dict[str, Any]:
    is_saved = workspace.save_document(body.document, body.revision)
    return _get_document(workspace) | {"is_saved": is_saved}


def _get_preview(workspace: Workspace) -> dict[str, Any]:
    return build_preview(workspace.load_input()[0])


def _get_table(workspace: Workspace) -> dict[str, Any]:
    return build_table_view(workspace.load_input()[0].load_table().table)


def _dismiss_changes(workspace: Workspace) -> None:
    workspace.mark_reviewed()


def _save_what_if(workspace: Workspace, body: bodies.SaveBody) -> list[dict[str, Any]]:
    workspace.save_what_if(body.name, body.what_if)
    return workspace.list_what_ifs()


def _delete_what_if(workspace: Workspace, body: bodies.NameBody) -> list[dict[str, Any]]:
    workspace.delete_what_if(body.name)
    return workspace.list_what_ifs()


def _compare_plans(workspace: Workspace) -> dict[str, Any]:
    return plans.compare_plans(workspace.load_input()[0])


def _list_choices(workspace: Workspace, body: bodies.SelectionBody) -> dict[str, Any]:
    instance = AppliedWhatIf(workspace.load_input()[0], body.what_if).instance
    return plans.list_choices(instance, plans.parse_selection(instance, body.bits))
