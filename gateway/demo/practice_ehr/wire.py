"""The layer next to the socket, where requests are logged and replies are lost."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.demo.practice_ehr.calls import BASE_PATH
from gateway.demo.practice_ehr.ehr import PracticeEhr

MAX_LOGGED_REQUESTS = 10_000


def on_the_wire(app: ASGIApp, ehr: PracticeEhr) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_or_lose(message: Message) -> None:
            if message["type"] == "http.response.start":
                _log(ehr, scope, message["status"])
                if _committed_a_write(scope, message["status"]) and ehr.faults.loses_reply():
                    await _hang_up(receive, send)
            await send(message)

        await app(scope, receive, send_or_lose)

    return serve


def _log(ehr: PracticeEhr, scope: Scope, status: int) -> None:
    query = scope["query_string"].decode("latin-1")
    ehr.requests.append((scope["method"], scope["path"] + (f"?{query}" if query else ""), status))
    del ehr.requests[:-MAX_LOGGED_REQUESTS]


def _committed_a_write(scope: Scope, status: int) -> bool:
    return scope["method"] in ("POST", "PUT") and scope["path"].startswith(BASE_PATH) and status in (200, 201)


async def _hang_up(receive: Receive, send: Send) -> None:
    # ASGI has no way to hang up, so this reaches for uvicorn's connection. Once that is gone, it sends nothing.
    send.__self__.transport.close()  # type: ignore[attr-defined]
    while (await receive())["type"] != "http.disconnect":
        pass
