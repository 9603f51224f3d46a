"""Who may see the page: this machine's own browser, or whoever has the token."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN_HEADER = "x-token"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host))
    except ValueError:
        return False


class Guard:
    """Refuses a name that is not this machine's, as after DNS rebinding, and other sites' requests."""

    def __init__(self, app: ASGIApp, host: str, token: str | None, open_paths: set[str]) -> None:
        self.app, self.token, self.open_paths = app, token, open_paths
        own = socket.gethostname().lower()
        self.names = None if is_loopback(host) else {host.lower(), own, f"{own}.local"}

    def _refusal(self, request: Request) -> tuple[str, int] | None:
        address = request.headers.get("host", "")
        try:
            name = urlsplit(f"//{address}").hostname or ""
        except ValueError:
            name = ""
        if not (is_loopback(name) or (self.names and (name in self.names or _is_address(name)))):
            return "This is not a name of this machine.", 403
        path = request.scope["path"]
        # A link from another site may open the page, and do nothing else.
        foreign = (
            request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and path != "/"
        )
        if foreign or request.headers.get("origin", f"http://{address}") != f"http://{address}":
            return "Requests from other sites are refused.", 403
        given = request.headers.get(TOKEN_HEADER) or request.query_params.get("token", "")
        if (
            self.token
            and path not in self.open_paths
            and not secrets.compare_digest(given.encode(), self.token.encode())
        ):
            return "Open the address that `edgecancer scope` printed, with its token.", 401
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope))
        await (PlainTextResponse(*refusal) if refusal else self.app)(scope, receive, send)
