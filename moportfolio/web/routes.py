"""The HTTP interface. The page is the only file that it serves."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route

from moportfolio.core.errors import InputError
from moportfolio.report.document import render_document
from moportfolio.web.examples import EXAMPLES, add_example
from moportfolio.web.jobs import JobRunner, Work
from moportfolio.web.preview import build_preview
from moportfolio.web.row_options import has_outdated_rows, replace_row_options
from moportfolio.web.security import AccessControlMiddleware
from moportfolio.web.service import ExportFormat, SolveService
from moportfolio.web.storage import Workspace, WorkspaceStore
from moportfolio.web.what_if import InputKeywords, WhatIf

MAX_UPLOAD_BYTES = 64_000_000
MAX_JSON_BYTES = 2**20
MAX_TIME_LIMIT_SECONDS = 3600
_STATIC_DIRECTORY = Path(__file__).with_name("static")


class _OptionsBody(BaseModel):
    options: InputKeywords


class _NameBody(BaseModel):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]


class _SaveBody(_NameBody):
    what_if: WhatIf


class _ChannelBody(BaseModel):
    channel: str


class _JobBody(_ChannelBody):
    sequence: int
    what_if: WhatIf


class _SolveBody(_JobBody):
    time_limit: Annotated[float, Field(gt=0, le=MAX_TIME_LIMIT_SECONDS)] | None = None


class _ExplainBody(_JobBody):
    project: str


class _ExportBody(BaseModel):
    what_if: WhatIf
    format: ExportFormat
    number: int | None = None


def create_application(
    store: WorkspaceStore,
    initial_workspace_id: str | None,
    token: str,
    port: int,
    solve_options: Mapping[str, Any],
) -> Starlette:
    """Build the ASGI application for a server on `port` that requires `token`."""
    handlers = _Handlers(store, initial_workspace_id, SolveService(solve_options))
    workspace = "/api/workspaces/{id}"
    routes = [
        ("GET", "/", handlers.get_page),
        ("GET", "/api/start", handlers.get_start),
        ("POST", "/api/stop", handlers.stop_job),
        ("POST", "/api/examples/{kind}", handlers.open_example),
        ("GET", workspace, handlers.get_workspace),
        ("DELETE", workspace, handlers.delete_workspace),
        ("POST", f"{workspace}/preview", handlers.preview_input),
        ("PUT", f"{workspace}/options", handlers.save_options),
        ("POST", f"{workspace}/what-ifs", handlers.save_what_if),
        ("DELETE", f"{workspace}/what-ifs", handlers.delete_what_if),
        ("POST", f"{workspace}/solve", handlers.solve_what_if),
        ("POST", f"{workspace}/explain", handlers.explain_project),
        ("POST", f"{workspace}/export", handlers.export_view),
    ]
    return Starlette(
        routes=[
            Route(
                "/api/workspaces",
                handlers.upload_file,
                methods=["POST"],
                max_body_size=MAX_UPLOAD_BYTES,
            ),
            *(
                Route(path, handler, methods=[method], max_body_size=MAX_JSON_BYTES)
                for method, path, handler in routes
            ),
        ],
        middleware=[Middleware(AccessControlMiddleware, token=token, port=port)],
        exception_handlers={InputError: lambda _, error: PlainTextResponse(str(error), 400)},
    )


class _Handlers:
    def __init__(
        self, store: WorkspaceStore, initial_workspace_id: str | None, service: SolveService
    ) -> None:
        self._store = store
        self._initial_workspace_id = initial_workspace_id
        self._service = service
        self._jobs = JobRunner()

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

    def open_example(self, request: Request) -> Response:
        return JSONResponse({"id": add_example(self._store, request.path_params["kind"]).id})

    async def upload_file(self, request: Request) -> Response:
        content = await request.body()
        name = request.query_params.get("name", "")
        workspace = await run_in_threadpool(self._store.add_upload, name, content)
        return JSONResponse({"id": workspace.id})

    def get_workspace(self, request: Request) -> Response:
        workspace = self._find_workspace(request)
        options = workspace.options
        is_outdated = has_outdated_rows(options, workspace.path)
        return JSONResponse(
            {
                "id": workspace.id,
                "name": workspace.path.name,
                "options": replace_row_options(options, {}) if is_outdated else options,
                "has_outdated_rows": is_outdated,
                "is_readable": self._service.is_readable(workspace),
                "saved": workspace.list_what_ifs(),
            }
        )

    def delete_workspace(self, request: Request) -> Response:
        self._store.delete_workspace(request.path_params["id"])
        return Response(status_code=204)

    async def preview_input(self, request: Request) -> Response:
        path = self._find_workspace(request).path
        body = await _parse_body(request, _OptionsBody)
        return JSONResponse(await run_in_threadpool(build_preview, path, body.options))

    async def save_options(self, request: Request) -> Response:
        workspace = self._find_workspace(request)
        workspace.save_settings(workspace.path, (await _parse_body(request, _OptionsBody)).options)
        return Response(status_code=204)

    async def save_what_if(self, request: Request) -> Response:
        workspace, body = self._find_workspace(request), await _parse_body(request, _SaveBody)
        workspace.save_what_if(body.name, body.what_if.model_dump())
        return JSONResponse(workspace.list_what_ifs())

    async def delete_what_if(self, request: Request) -> Response:
        workspace = self._find_workspace(request)
        workspace.delete_what_if((await _parse_body(request, _NameBody)).name)
        return JSONResponse(workspace.list_what_ifs())

    async def solve_what_if(self, request: Request) -> Response:
        path, body = self._find_workspace(request).path, await _parse_body(request, _SolveBody)
        work = partial(self._service.solve_what_if, path, body.what_if, body.time_limit)
        return self._stream_job(body, work)

    async def explain_project(self, request: Request) -> Response:
        path, body = self._find_workspace(request).path, await _parse_body(request, _ExplainBody)
        work = partial(self._service.explain_project, path, body.what_if, body.project)
        return self._stream_job(body, work)

    async def stop_job(self, request: Request) -> Response:
        self._jobs.cancel_job((await _parse_body(request, _ChannelBody)).channel)
        return Response(status_code=204)

    async def export_view(self, request: Request) -> Response:
        path, body = self._find_workspace(request).path, await _parse_body(request, _ExportBody)
        content = await run_in_threadpool(
            self._service.export_view, path, body.what_if, body.format, body.number
        )
        return Response(content, media_type="application/octet-stream")

    def _find_workspace(self, request: Request) -> Workspace:
        return self._store.get_workspace(request.path_params["id"])

    def _stream_job(self, body: _JobBody, work: Work) -> Response:
        events = self._jobs.stream_events(body.channel, body.sequence, work)
        return StreamingResponse(events, media_type="application/x-ndjson")


async def _parse_body[Body: BaseModel](request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"])) or "request"
        raise InputError(f"{location}: {first['msg']}.") from None
