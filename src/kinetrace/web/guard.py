"""Lets in only the browser that was given this run's address."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ON_EVERY_ANSWER = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the secret
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


class Guard:
    """Every path starts with a secret. A cookie would not do: browsers send it to every port of the host.

    Another host name is how a site that has pointed its own at 127.0.0.1 would arrive.
    """

    def __init__(self, inner: ASGIApp, port: int) -> None:
        self._inner, self._secret = inner, secrets.token_urlsafe(24)
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self.address = f"http://127.0.0.1:{port}/{self._secret}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ON_EVERY_ANSWER)
            await send(message)

        given, _, path = scope["path"].removeprefix("/").partition("/")
        if reason := self._refusal(Headers(scope=scope), given):
            await PlainTextResponse(reason, 403)(scope, receive, with_headers)
        else:
            await self._inner({**scope, "path": f"/{path}"}, receive, with_headers)

    def _refusal(self, headers: Headers, secret: str) -> str | None:
        host = headers.get("host", "")
        if host not in self._hosts:
            return "kinetrace answers only at 127.0.0.1 and localhost."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "kinetrace answers only its own page."
        if not secrets.compare_digest(secret.encode(errors="replace"), self._secret.encode()):
            return "This is not the address of this run. Open the whole address that kinetrace printed."
        return None
