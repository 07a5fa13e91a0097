"""Templates, and the frame that every page shares. Jinja escapes all that is put in them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from fhir_mapping.notes import numbered_citations
from fhir_mapping.wording import clip, counted
from gateway.access.policy import Principal
from gateway.access.roles import Action
from gateway.memory.documents import AUTHORED_DOCUMENTS, RECORD_DOCUMENTS
from gateway.review.paging.acknowledging import ACKNOWLEDGEABLE
from gateway.review.worklists import blind_spots, open_counts
from gateway.store.store import Store
from gateway.web.console import addresses, formats
from gateway.web.requests import SESSION_COOKIE, csrf_token


@dataclass(frozen=True)
class Destination:
    group: str
    title: str
    path: str
    icon: str
    needs: tuple[Action, str]
    counts: tuple[str, ...] = ()


_DESTINATIONS = (
    Destination("Care", "Board", "/board", "pulse", ("read", "alerts"), ("alerts", "triage")),
    Destination("Care", "Review", "/review/drafts", "note", ("read", "drafts"), ("drafts", "proposals")),
    Destination("Care", "Patients", "/patients", "people", ("read", "demographics")),
    Destination("Integration", "Sources", "/sources", "plug", ("read", "sources")),
    Destination("Integration", "Messages", "/messages", "inbox", ("load", "messages")),
    Destination("Integration", "Outbox", "/outbox", "send", ("file", "outbox")),
    Destination("Oversight", "Runs", "/runs", "cycle", ("administer", "runs")),
    Destination("Oversight", "Audit", "/audit", "shield", ("read", "audit")),
)
# An address names one of these. It cannot put words of its own on a page.
_CONFIRMATIONS = {
    "acknowledge": "Acknowledged.",
    "resolve": "Closed.",
    "approve": "Approved.",
    "reject": "Rejected. It stays in the chart, and will not be filed.",
    "edit": "Saved as a new version.",
    "amend": "The amendment is drafted. Approve it to file it.",
    "replay": "Replayed.",
    "settle": "Recorded.",
    "retry": "The run will be tried again.",
    "report": "Your report is in your chart.",
}
_HEADLINES = {
    403: "This is not open to you",
    404: "Nothing is here",
    409: "This has changed",
    503: "Not available just now",
}

_TEMPLATES = Environment(
    loader=PackageLoader("gateway.web.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= formats.FILTERS | {"clip": clip, "counted": counted}
_TEMPLATES.globals |= {
    "page_url": addresses.page_url,
    "citation_url": addresses.citation_url,
    "with_query": addresses.with_query,
    "numbered_citations": numbered_citations,
    "documents": AUTHORED_DOCUMENTS | RECORD_DOCUMENTS,
}


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> Response:
    store: Store = request.app.state.store
    visitor: Principal | None = getattr(request.state, "principal", None)
    counts = open_counts(store, visitor) if visitor and status < 500 else {}
    frame = {
        "visitor": visitor,
        "section": "",
        "destinations": destinations_of(visitor) if visitor else [],
        "counts": counts,
        "unseen": sum(counts[each].unseen_emergencies for each in ACKNOWLEDGEABLE if each in counts),
        "blind_spots": blind_spots(store) if "alerts" in counts else [],
        "idle_minutes": store.settings.http.idle_minutes,
        "csrf": csrf_token(store, request.cookies.get(SESSION_COOKIE, "")),
        "confirmation": _CONFIRMATIONS.get(request.query_params.get("done", "")),
        "query": request.query_params,
        "here": partial(_here, request),
        "now": store.local_now(),
    }
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(frame | context), status)


def problem_page(request: Request, status: int, cause: str) -> Response:
    headline = _HEADLINES.get(status, "That could not be done")
    return page(request, "problem", status, headline=headline, cause=cause, code=status)


def done(path: str, deed: str) -> Response:
    return RedirectResponse(addresses.with_query(path, done=deed), 303)


def destinations_of(visitor: Principal) -> list[Destination]:
    if visitor.chart:
        return [Destination("Care", "My chart", f"/patients/{visitor.chart}", "people", ("read", "demographics"))]
    return [each for each in _DESTINATIONS if visitor.may(*each.needs)]


def _here(request: Request, **changes: object) -> str:
    path = addresses.own_path(request.scope["raw_path"].decode("latin-1"))
    return addresses.with_query(path, **{**request.query_params, "done": "", **changes})
