"""An HTTP server on the loopback interface, which answers only the browser that was given its secret URL."""

import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.web.messages import translate_options

_PACKAGE = Path(__file__).parents[1]
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}  # Windows may guess wrongly.
_CONTENT_SECURITY_POLICY = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self' 'unsafe-inline'",
    "img-src": "'self' data:",
    "connect-src": "'self'",
    "frame-src": "'self'",
    "base-uri": "'none'",
    "form-action": "'none'",
}
_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # The URL contains the secret.
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


def create_site(page: str, policy_changes: dict[str, str] | None = None) -> FastAPI:
    """Creates routes for a page in `pages/`, and for the scripts and styles of `web` and `report`.

    A KinetraceError in any route becomes a 400 response, with its message as `detail`. `policy_changes`
    replaces directives of the page's content security policy.
    """
    routes = FastAPI(openapi_url=None, redirect_slashes=False)
    assets = {
        path.relative_to(_PACKAGE).as_posix(): path
        for folder in ("web", "report")
        for path in (_PACKAGE / folder).glob("*/*")
        if path.suffix in _MEDIA_TYPES
    }

    @routes.get("/")
    def get_page() -> Response:
        return page_response(page, policy_changes)

    @routes.get("/assets/{name:path}")
    def get_asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404)
        return FileResponse(assets[name], media_type=_MEDIA_TYPES[assets[name].suffix])

    @routes.exception_handler(KinetraceError)
    def handle_error(_: Request, error: KinetraceError) -> Response:
        return JSONResponse({"detail": translate_options(str(error))}, 400)

    return routes


def page_response(page: str, policy_changes: dict[str, str] | None = None) -> Response:
    policy = _CONTENT_SECURITY_POLICY | (policy_changes or {})
    headers = {"Content-Security-Policy": "; ".join(f"{name} {sources}" for name, sources in policy.items())}
    return FileResponse(_PACKAGE / "web" / "pages" / page, headers=headers)


@contextmanager
def serve(routes: FastAPI, port: int = 0) -> Iterator[str]:
    """Serves the routes on a background thread, and yields the secret URL. Port 0 selects any free port."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(f"`port={port}` cannot be used ({error}). Choose another, or leave it out.") from error
    # Accepted sockets inherit this. Without it, the end of each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    guard = AccessGuard(routes, listener.getsockname()[1])
    config = uvicorn.Config(
        guard, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
    with listener:
        thread.start()
        try:
            yield guard.address
        finally:
            server.should_exit = True
            thread.join()


class AccessGuard:
    """ASGI middleware that requires a secret at the start of every path, and checks the Host and Origin headers.

    A cookie could not hold the secret, because browsers send cookies to every port of a host. The Host check prevents
    DNS rebinding, in which a site points its own name at 127.0.0.1.
    """

    def __init__(self, inner: ASGIApp, port: int) -> None:
        self._inner, self._secret = inner, secrets.token_urlsafe(24)
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self.address = f"http://127.0.0.1:{port}/{self._secret}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        secret, _, path = scope["path"].removeprefix("/").partition("/")
        if reason := self._refusal_reason(Headers(scope=scope), secret):
            await PlainTextResponse(reason, 403)(scope, receive, send_with_headers)
        else:
            await self._inner({**scope, "path": f"/{path}"}, receive, send_with_headers)

    def _refusal_reason(self, headers: Headers, secret: str) -> str | None:
        host = headers.get("host", "")
        if host not in self._hosts:
            return "kinetrace accepts requests only at 127.0.0.1 and localhost."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "kinetrace accepts requests only from its own page."
        if not secrets.compare_digest(secret.encode(errors="replace"), self._secret.encode()):
            return "This address is incomplete or has expired. Open the full address that kinetrace printed."
        return None


@contextmanager
def launch_file(address: str, path: Path) -> Iterator[Path]:
    """Creates an HTML file that redirects to the address, and that only this user can read.

    The browser is started on this file, because other users could read the secret from its command line.
    """
    try:
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f'<meta http-equiv="refresh" content="0; url={address}"><a href="{address}">Open kinetrace</a>')
    except OSError as error:
        raise InputError(f"{path}: it cannot be written ({error.strerror}). Choose another folder.") from error
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def open_in_browser(path: Path) -> threading.Thread:
    """Opens a file from a new thread, because some browsers block until they are closed."""
    thread = threading.Thread(target=webbrowser.open, args=(path.absolute().as_uri(),), daemon=True)
    thread.start()
    return thread
