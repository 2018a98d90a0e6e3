"""Authenticates every request, and adds the security headers."""

import secrets
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

PROTOCOL = "desktop-agent"
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob: data:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class TokenAuth:
    """Middleware that admits only requests with the token.

    The token opens the page once, and then goes with each call as a header. A WebSocket can
    set no header but its list of protocols, so it goes there.

    Browsers send a cookie to every port of a host, so ours is another secret, and opens nothing
    but the page's own files.
    """

    def __init__(self, site: ASGIApp, token: str, host: str, port: int) -> None:
        self._site = site
        self._token = token
        self._host = host
        self._cookie = f"desktop-agent-{port}"
        self._page_key = secrets.token_urlsafe()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, headers = HTTPConnection(scope), dict(HEADERS)
        if not self._is_ours(request):
            allowed = False
        elif scope["type"] == "websocket":
            allowed = _same(" ".join(scope["subprotocols"]), f"{PROTOCOL} {self._token}")
        elif scope["path"].startswith("/api/"):
            allowed = _same(request.headers.get("authorization", ""), f"Bearer {self._token}")
        elif allowed := _same(request.query_params.get("token", ""), self._token):
            headers["set-cookie"] = f"{self._cookie}={self._page_key}; HttpOnly; SameSite=Lax"
        else:
            allowed = _same(request.cookies.get(self._cookie, ""), self._page_key)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        refusal = WebSocketClose() if scope["type"] == "websocket" else Response(status_code=403)
        await (self._site if allowed else refusal)(scope, receive, with_headers)

    def _is_ours(self, request: HTTPConnection) -> bool:
        """Whether Origin and Host are ours, which stops other sites and DNS rebinding."""
        host = request.headers.get("host", "")
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return False
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if name in ("localhost", self._host.lower()):
                return True
            return ip_address(name).is_loopback or ip_address(self._host).is_unspecified
        return False


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
