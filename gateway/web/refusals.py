"""Errors as answers: a page for a person, and JSON for a program."""

from urllib.parse import quote

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from connectors.signed_tokens import BadToken, IssuerUnavailable
from fhir_mapping.errors import ChartgateError, NotFound
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Refused
from gateway.logs import fault, log
from gateway.review.authored import Overtaken
from gateway.store.credentials.accounts import Throttled, WrongPassword
from gateway.store.database import StoreUnavailable
from gateway.web.console.rendering import problem_page
from gateway.web.requests import SESSION_COOKIE, SignInNeeded

EXPECTED = (ChartgateError, HTTPException, RequestValidationError, SignInNeeded)

_STATUSES: dict[type, int] = {
    BadToken: 401,
    WrongPassword: 401,
    Refused: 403,
    NotFound: 404,
    Overtaken: 409,
    Throttled: 429,
    IssuerUnavailable: 503,
    StoreUnavailable: 503,
}


def refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, SignInNeeded):
        return RedirectResponse(_sign_in_url(request), 303)
    status, detail = status_of(error), _detail(error)
    if "text/html" in request.headers.get("Accept", "") and not request.scope["path"].startswith("/api/"):
        # A remedy speaks of the command line.
        return problem_page(request, status, error.cause if isinstance(error, ChartgateError) else detail)
    return JSONResponse({"detail": detail}, status, getattr(error, "headers", None))


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    if isinstance(error, ChartgateError):
        return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    return 422 if isinstance(error, RequestValidationError) else 500


def _detail(error: Exception) -> str:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return clip(one_line(f"{'.'.join(map(ascii, first['loc']))}: {first['msg']}".replace("'", "")), 300)
    if isinstance(error, EXPECTED):
        return str(error.detail if isinstance(error, HTTPException) else error)
    log.error("request failed", fault=fault(error))
    return "Chartgate could not answer this. The fault is in its log"


def _sign_in_url(request: Request) -> str:
    """A form that was posted cannot be returned to."""
    here = quote(request.scope["path"]) + (f"?{request.url.query}" if request.url.query else "")
    back = [f"next={quote(here, '/')}"] if request.method == "GET" and here != "/" else []
    query = "&".join([*back, *["ended=1"] * (SESSION_COOKIE in request.cookies)])
    return f"/sign-in?{query}" if query else "/sign-in"
