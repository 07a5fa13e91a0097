"""The three ways in, and the way out."""

import secrets
from hmac import compare_digest
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from connectors.oidc import Attempt, Provider
from connectors.signed_tokens import BadToken, IssuerUnavailable
from fhir_mapping.errors import ChartgateError
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Principal
from gateway.logs import log
from gateway.settings.http import HttpSettings
from gateway.store.credentials.accounts import Throttled, WrongPassword, has_accounts, sign_in_with_password
from gateway.store.credentials.claims import person_in, username_in
from gateway.store.credentials.sign_ins import LINK_PATH, begin_session, end_session, follow_link
from gateway.store.store import Store
from gateway.web.console.addresses import own_path
from gateway.web.console.rendering import destinations_of, page
from gateway.web.refusals import status_of
from gateway.web.requests import SESSION_COOKIE, OpenStore, Visitor, check_csrf, csrf_token, session_of

FORM_COOKIE = "chartgate_form"
ATTEMPT_COOKIE = "chartgate_attempt"
ATTEMPT_SECONDS = 600
CALLBACK_PATH = "/sign-in/callback"

router = APIRouter()

Field = Annotated[str, Form(max_length=2000)]


def provider_of(settings: HttpSettings) -> Provider | None:
    if not (oidc := settings.oidc):
        return None
    secret = oidc.client_secret.get_secret_value() if oidc.client_secret else None
    return Provider(oidc.issuer, oidc.client_id, secret, oidc.scopes, settings.public_url + CALLBACK_PATH)


@router.get("/")
def home(visitor: Visitor) -> Response:
    return RedirectResponse(destinations_of(visitor)[0].path, 303)


@router.get("/frame")
def frame(request: Request, _: Visitor, section: str = "") -> Response:
    """Each page asks for this to learn what now waits, and whether its session lasts. It names no patient."""
    return page(request, "frame", section=section)


@router.get("/sign-in")
def sign_in_form(request: Request, next: str = "/") -> Response:
    return _form(request, next)


@router.post("/sign-in")
def with_password(
    request: Request, store: OpenStore, username: Field = "", password: Field = "", next: Field = "/", csrf: Field = ""
) -> Response:
    check_csrf(request, request.cookies.get(FORM_COOKIE), csrf)
    try:
        secret = sign_in_with_password(store, username, password, request.client.host if request.client else "")
    except (WrongPassword, Throttled) as error:
        return _form(request, next, status_of(error), error.cause, username)
    return _admitted(store, secret, next)


@router.get(LINK_PATH + "/{secret}")
def with_link(request: Request, store: OpenStore, secret: str) -> Response:
    if session := follow_link(store, secret):
        return _admitted(store, session, "/")
    if session_of(request):
        return RedirectResponse("/", 303)
    return _form(request, "/", 401, "this link has been used or has expired")


@router.get("/sign-in/provider")
def to_provider(request: Request, store: OpenStore, next: str = "/") -> Response:
    """All that the callback must remember is in one cookie, so any gateway can answer it."""
    cookie = f"{secrets.token_urlsafe(32)}.{quote(own_path(next), '')}"
    try:
        response = RedirectResponse(_provider(request).sign_in_url(_attempt(store, cookie)), 303)
    except IssuerUnavailable as error:
        return _provider_failed(request, next, error)
    return _with_cookie(store, response, ATTEMPT_COOKIE, cookie, ATTEMPT_SECONDS)


@router.get(CALLBACK_PATH)
def from_provider(request: Request, store: OpenStore, code: str = "", state: str = "") -> Response:
    provider, cookie = _provider(request), request.cookies.get(ATTEMPT_COOKIE, "")
    attempt, next = _attempt(store, cookie), unquote(cookie.partition(".")[2])
    if not (cookie and code and compare_digest(state.encode(), attempt.state.encode())):
        return _form(request, next, 401, "the sign-in was not completed, so try again")
    try:
        claims = provider.claims_for(code, attempt, store.clock())
    except (BadToken, IssuerUnavailable) as error:
        return _provider_failed(request, next, error)
    means = f"OpenID Connect, as {clip(one_line(str(claims['sub'])), 255)}"
    if not (person := store.settings.http.oidc and person_in(store, store.settings.http.oidc, claims)):
        stranger = Principal(username_in(claims), "")
        store.write(lambda transaction: transaction.note(stranger, "refused sign in", "", "accounts", means))
        return _form(request, next, 403, "your account has no role in Chartgate")
    response = _admitted(store, store.write(lambda transaction: begin_session(store, transaction, person, means)), next)
    response.delete_cookie(ATTEMPT_COOKIE)
    return response


@router.post("/sign-out")
def sign_out(request: Request, store: OpenStore, visitor: Visitor) -> Response:
    end_session(store, visitor, request.cookies[SESSION_COOKIE])
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


def _form(request: Request, next: str, status: int = 200, problem: str = "", username: str = "") -> Response:
    store, cookie = request.app.state.store, request.cookies.get(FORM_COOKIE) or secrets.token_urlsafe(32)
    ways = {"has_provider": bool(request.app.state.provider), "has_accounts": has_accounts(store)}
    facts = {"next": own_path(next), "problem": problem, "username": username, "csrf": csrf_token(store, cookie)}
    return _with_cookie(store, page(request, "sign_in", status, **ways, **facts), FORM_COOKIE, cookie)


def _admitted(store: Store, secret: str, next: str) -> Response:
    return _with_cookie(store, RedirectResponse(own_path(next), 303), SESSION_COOKIE, secret)


def _with_cookie(store: Store, response: Response, name: str, value: str, seconds: int | None = None) -> Response:
    # Lax, since a link in a pager message or an EHR must find the person signed in.
    response.set_cookie(name, value, seconds, secure=store.settings.http.is_encrypted, httponly=True, samesite="lax")
    return response


def _provider(request: Request) -> Provider:
    if not isinstance(provider := request.app.state.provider, Provider):
        raise HTTPException(404, "no identity provider is set up")
    return provider


def _provider_failed(request: Request, next: str, error: ChartgateError) -> Response:
    log.warning("sign-in at the provider failed", problem=str(error))
    return _form(request, next, status_of(error), "the identity provider did not confirm who you are")


def _attempt(store: Store, cookie: str) -> Attempt:
    return Attempt(*(store.signer.secret_for(f" oidc {part} {cookie}") for part in ("state", "nonce", "verifier")))
