"""What every route needs from a request: the store, who is calling, and a body of bounded size."""

from typing import Annotated, cast

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from gateway.access.policy import Principal, Refused, authorise
from gateway.store.store import Store
from gateway.store.tokens import bearer_of

MAX_BODY_BYTES = 32 * 2**20


async def _store(request: Request) -> Store:
    return cast(Store, request.app.state.store)


OpenStore = Annotated[Store, Depends(_store)]


def _caller(
    store: OpenStore, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> Principal:
    if bearer and (principal := bearer_of(store, bearer.credentials)):
        return principal
    raise HTTPException(401, "a valid bearer token is required", headers={"WWW-Authenticate": "Bearer"})


Caller = Annotated[Principal, Depends(_caller)]


def admit_sender(store: Store, caller: Principal, chart: str = "") -> None:
    """Before any work, since even the answer to a resend tells something. No chart stands for all of them."""
    try:
        authorise(caller, "receive", chart, "")
    except Refused as refusal:
        store.record_refusal(refusal)
        raise


async def _body(request: Request, _: Caller) -> bytes:
    """Not a byte is read for a caller without credentials."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")
    return bytes(body)


Body = Annotated[bytes, Depends(_body)]
