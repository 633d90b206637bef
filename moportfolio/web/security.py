"""Access control: only the browser tab that holds the token, on this computer, is served."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_ADDRESS = "127.0.0.1"
_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    # The page's URL contains the token. "no-referrer" would make browsers send `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessControlMiddleware:
    """Rejects a request unless its Host, its Origin and its token are this server's.

    The token is not a cookie, since browsers send a cookie to every port of a host.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {f"{name}:{port}" for name in (LOOPBACK_ADDRESS, "localhost")}
        # Browsers leave the default port out of both headers.
        self._hosts |= {host.removesuffix(":80") for host in self._hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        refusal = self._find_refusal(Request(scope))
        app = self._app if refusal is None else PlainTextResponse(refusal, 403)
        await app(scope, receive, send_with_headers)

    def _find_refusal(self, request: Request) -> str | None:
        host = request.headers.get("host")
        if host not in self._hosts:
            return f"The Host header must be one of {', '.join(sorted(self._hosts))}."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return f"The Origin header must be http://{host}."
        if request.scope["path"] == "/":
            token = request.query_params.get("token", "")
        else:
            token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(token.encode(), self._token):
            return (
                "The access token is missing or out of date. Open the address that "
                "`moportfolio serve` printed."
            )
        return None
