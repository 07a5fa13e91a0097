"""What holds for every request, whatever its route: credentials under /api/, a bounded body, and strict headers."""

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.web.refusals import refusal
from gateway.web.requests import credentials_of

USUAL_BODY_BYTES = 2**20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, is_encrypted: bool) -> None:
        self._app = app
        self._headers = _HEADERS | ({"Strict-Transport-Security": "max-age=31536000"} if is_encrypted else {})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, has_answered = Request(scope), False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered, headers = True, MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await _admit(request)
            await self._app(scope, _bounded(request, receive), answer)
        except ClientDisconnect:
            pass
        # Left to the server, an exception would be logged with its text, which may quote a record.
        except Exception as error:  # noqa: BLE001
            response = await run_in_threadpool(refusal, request, error)
            if not has_answered:
                await response(scope, receive, answer)


async def _admit(request: Request) -> None:
    """Here, and not in a dependency, so that no byte is read for a stranger and no route can forget it."""
    if f"{request.scope['path']}/".startswith("/api/"):
        request.state.principal = await run_in_threadpool(credentials_of, request)
        if not request.state.principal:
            raise HTTPException(401, "a valid bearer token or session is required", {"WWW-Authenticate": "Bearer"})


def _bounded(request: Request, receive: Receive) -> Receive:
    request.state.body_limit, size = USUAL_BODY_BYTES, 0

    async def bounded() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if max(size, int(request.headers.get("Content-Length", 0))) > request.state.body_limit:
            raise HTTPException(413, f"the body is larger than {request.state.body_limit >> 20} MiB")
        return message

    return bounded
