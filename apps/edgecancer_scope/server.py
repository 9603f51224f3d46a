"""The page, its frames and its button, over HTTP."""

import base64
import json
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgecancer.errors import EdgeCancerError, UsageError
from edgecancer.pictures import jpeg
from edgecancer_scope.access import Guard, is_loopback
from edgecancer_scope.runner import Runner, Shot

PAGE = Path(__file__).with_name("page")
# A browser asks for these without the token. They hold nothing but the page's own code.
ASSETS = {"/scope.css", "/scope.js"}
HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
]
# The frames last sent, one of which the button will ask for.
KEPT_SHOTS = 12
SHOWN_PX = 1600
SHORTEST_TOKEN = 12


def build_app(runner: Runner, host: str, token: str | None) -> ASGIApp:
    sent: dict[str, Shot] = {}
    lock = threading.Lock()

    def file(request: Request) -> Response:
        return FileResponse(PAGE / (request.scope["path"][1:] or "index.html"))

    def frame(request: Request) -> Response:
        """A picture and its record in one response, so that the page cannot pair them wrongly."""
        after = request.query_params.get("after", "")[:18]
        shot = runner.after(int(after) if after.isdecimal() else 0)
        record = shot.record | {"number": shot.number, "heat": base64.b64encode(shot.heat).decode()}
        if shot.frame is None:
            return Response(None, 204, {"X-Record": json.dumps(record)})
        with lock:
            sent[str(shot.number)] = shot
            for number in list(sent)[:-KEPT_SHOTS]:
                del sent[number]
        step = -(-max(shot.frame.shape) // SHOWN_PX)
        headers = {"X-Record": json.dumps(record | {"width": shot.frame.shape[1]})}
        return Response(jpeg(shot.frame[::step, ::step]), 200, headers, "image/jpeg")

    def save(request: Request) -> Response:
        shot = sent.get(request.query_params.get("number", ""))
        if shot is None:
            return PlainTextResponse("Not saved: that frame is gone. Try again.", 410)
        try:
            return PlainTextResponse(f"Saved {runner.save(shot)}")
        except OSError as error:
            return PlainTextResponse(f"Not saved: {error.strerror}.", 507)

    routes = [Route(path, file) for path in ("/", *ASSETS)]
    routes += [Route("/frame", frame), Route("/save", save, methods=["POST"])]
    return Guard(Starlette(routes=routes), host, token, ASSETS)


def serve(
    runner: Runner, host: str, port: int, token: str | None, announce: Callable[[str], None]
) -> None:
    """Run until interrupted. `announce` is given the page's address."""
    if token is not None and not (
        len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()
    ):
        raise UsageError(f"A token needs {SHORTEST_TOKEN} ASCII characters or more.")
    token = token or (None if is_loopback(host) else secrets.token_urlsafe(16))
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise EdgeCancerError(
            f"Cannot listen: {error.strerror}. Give another --host or --port."
        ) from None
    # A response's head and body are written apart, and would wait 40 ms for each other.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = (
        f"{socket.gethostname()}.local"
        if host in ("", "0.0.0.0", "::")
        else f"[{host}]"
        if ":" in host
        else host
    )
    config = uvicorn.Config(
        build_app(runner, host, token),
        log_level="warning",
        headers=HEADERS,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=3,
    )
    with listener, runner.running(), suppress(KeyboardInterrupt):
        announce(
            f"http://{name}:{listener.getsockname()[1]}/"
            + (f"?token={quote(token, '')}" if token else "")
        )
        uvicorn.Server(config).run([listener])
