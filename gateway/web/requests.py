"""What every route needs from a request: the store, who is calling, the slice that is wanted, and a body."""

from hmac import compare_digest
from typing import Annotated, Any, cast

from fastapi import Depends, HTTPException, Path, Query, Request, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.security import APIKeyCookie, HTTPBearer

from gateway.access.policy import Principal
from gateway.access.roles import Action
from gateway.store.credentials.sign_ins import signed_in
from gateway.store.credentials.tokens import bearer_of
from gateway.store.directory import admit, record_for
from gateway.store.slices import Window
from gateway.store.store import Store

MAX_BODY_BYTES = 32 * 2**20
MAX_ITEMS = 200
SESSION_COOKIE = "chartgate_session"
BACKGROUND_HEADER = "Chartgate-Background"
"""On what a page asks for by itself, which must not keep a session alive."""
EVENTS_PATH = "/api/events"


class SignInNeeded(Exception):
    pass


async def _store(request: Request) -> Store:
    return cast(Store, request.app.state.store)


OpenStore = Annotated[Store, Depends(_store)]


def credentials_of(request: Request) -> Principal | None:
    """A request that names a token is judged by that alone."""
    if "Authorization" not in request.headers:
        return session_of(request)
    scheme, _, secret = request.headers["Authorization"].partition(" ")
    return bearer_of(request.app.state.store, secret.strip()) if scheme.lower() == "bearer" else None


def session_of(request: Request) -> Principal | None:
    is_active = BACKGROUND_HEADER not in request.headers and request.scope["path"] != EVENTS_PATH
    secret = request.cookies.get(SESSION_COOKIE)
    return signed_in(request.app.state.store, secret, is_active) if secret else None


def csrf_token(store: Store, cookie: str) -> str:
    """Another site can make a browser send our cookies, but cannot read this."""
    return store.signer.secret_for(f" csrf {cookie}")


def check_csrf(request: Request, cookie: str | None, offered: object) -> None:
    expected = csrf_token(request.app.state.store, cookie or "")
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if is_foreign or not (cookie and compare_digest(expected.encode(), str(offered).encode())):
        raise HTTPException(403, "this request did not come from a current page of the console; load the page again")


async def _caller(
    request: Request,
    _token: Annotated[object, Security(HTTPBearer(auto_error=False, scheme_name="token"))],
    _cookie: Annotated[object, Security(APIKeyCookie(name=SESSION_COOKIE, auto_error=False, scheme_name="session"))],
) -> Principal:
    """The guard has let nobody else as far as this. The two schemes are named for OpenAPI's sake."""
    if request.method != "GET" and "Authorization" not in request.headers:
        check_csrf(request, request.cookies.get(SESSION_COOKIE), request.headers.get("X-CSRF-Token"))
    return cast(Principal, request.state.principal)


async def _visitor(request: Request) -> Principal:
    if not (principal := await run_in_threadpool(session_of, request)):
        raise SignInNeeded
    request.state.principal = principal
    if request.method != "GET":
        check_csrf(request, request.cookies.get(SESSION_COOKIE), (await request.form()).get("csrf"))
    return principal


Caller = Annotated[Principal, Depends(_caller)]
"""Of the API."""
Visitor = Annotated[Principal, Depends(_visitor)]
"""Of the console."""


def needs(action: Action, document: str) -> Any:
    """A dependency that turns a caller away before the request is looked at, for what spans charts."""

    def check(store: OpenStore, caller: Caller) -> None:
        admit(store, caller, action, document)

    return Depends(check)


PatientName = Annotated[str, Path(description="A chart id, a source's Patient id or an identifier's value.")]


def chart_named(store: Store, principal: Principal, patient: str, document: str = "demographics") -> str:
    """Empty if no patient is named, for a list that spans charts."""
    return patient and record_for(store, principal, "read", document, patient).chart


async def _window(
    cursor: Annotated[str, Query(max_length=100, description="The `next` of the slice before.")] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_ITEMS)] = 50,
) -> Window:
    return Window(cursor, limit)


Wanted = Annotated[Window, Depends(_window)]


async def _body(request: Request, _: Caller) -> bytes:
    """For intake, which may be far larger than any other body."""
    request.state.body_limit = MAX_BODY_BYTES
    return await request.body()


Body = Annotated[bytes, Depends(_body)]
