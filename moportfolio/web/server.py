"""Starts the application on a loopback port."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy import uvicorn

from moportfolio.core.errors import InputError
from moportfolio.formats.content import prefix_error_path, read_bytes
from moportfolio.web.security import LOOPBACK_ADDRESS
from moportfolio.web.storage import WorkspaceStore
lazy from moportfolio.web.routes import create_application

SHUTDOWN_TIMEOUT_SECONDS = 1


def run_server(
    file: Path | None,
    input_options: Mapping[str, Any],
    port: int,
    open_browser: bool,
    solve_options: Mapping[str, Any],
) -> None:
    """Print the application's URL and serve it until Ctrl-C.

    Args:
        file: The input to open, or None for the start screen.
        input_options: Keywords of `read` for `file`. Without any, those last used for it apply.
        port: The TCP port, or 0 for a free one.
        open_browser: Whether to open the URL in the default browser.
        solve_options: Keywords of `solve` for every what-if.
    """
    store, workspace_id = WorkspaceStore(), None
    if file is not None:
        with prefix_error_path(file):
            read_bytes(file)
    try:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise InputError(
            f"--port: cannot listen on port {port} ({error.strerror}). Choose another, or leave "
            "the option out."
        ) from None
    if file is not None:
        workspace_id = store.add_file(file, input_options).id
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    url = f"http://{LOOPBACK_ADDRESS}:{port}/?token={token}"
    print(f"Open {url} (Ctrl-C stops the application)", flush=True)
    # The socket queues connections, so the browser starts while the solver is imported.
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    config = uvicorn.Config(
        create_application(store, workspace_id, token, port, solve_options),
        log_config=None,  # the default closes every logging handler of the process
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    uvicorn.Server(config).run([listener])
