"""The board, and the review of what agents have written."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, Response

from fhir_mapping.errors import ChartgateError, NotFound
from gateway.access.policy import Refused
from gateway.memory.documents import AUTHORED_DOCUMENTS
from gateway.review import approving
from gateway.review.authored import Overtaken
from gateway.review.editing import edit_note
from gateway.review.paging.acknowledging import acknowledge
from gateway.review.patient_banner import patient_banner
from gateway.review.worklists import worklist
from gateway.store.directory import admit
from gateway.store.slices import Window
from gateway.store.tables.agents import OPEN_STATUS
from gateway.store.trail import last_position
from gateway.web.api.routing import each_of
from gateway.web.api.worklists import item_of, review_of
from gateway.web.console.addresses import own_path, page_url
from gateway.web.console.rendering import done, page
from gateway.web.refusals import status_of
from gateway.web.requests import OpenStore, Visitor

CARDS_ON_THE_BOARD = 15
PROPOSALS_ON_THE_BOARD = 3
ROWS_IN_A_LIST = 25

router = APIRouter()

Text = Annotated[str, Form(max_length=100_000)]
VersionRead = Annotated[int, Form(ge=1, le=10**9)]


def _document(store: OpenStore, visitor: Visitor, document: str) -> str:
    if document not in AUTHORED_DOCUMENTS:
        raise NotFound(document, "there is no such list")
    admit(store, visitor, "read", document)
    return document


Document = Annotated[str, Depends(_document)]


@router.get("/board")
def board(request: Request, store: OpenStore, visitor: Visitor, alerts: str = "", triage: str = "") -> Response:
    # Taken first, so that the page's stream misses nothing that happens while it is read.
    position = last_position(store)
    lists = {
        document: each_of(worklist(store, visitor, document, Window(cursor, CARDS_ON_THE_BOARD)), item_of)
        for document, cursor in (("alerts", alerts), ("triage", triage))
    }
    proposals = worklist(store, visitor, "proposals", Window(limit=PROPOSALS_ON_THE_BOARD)).items
    pressing = [item_of(work) for work in proposals if work.authored.page.priority != "routine"]
    return page(request, "board", position=position, pressing=pressing, **lists)


@router.get("/review/{document}")
def review_list(
    request: Request, store: OpenStore, visitor: Visitor, document: Document, status: str = "", cursor: str = ""
) -> Response:
    if document not in OPEN_STATUS:
        raise NotFound(document, "these are read in each patient's chart")
    position = last_position(store)
    found = each_of(worklist(store, visitor, document, Window(cursor, ROWS_IN_A_LIST), status=status), item_of)
    is_inbox = document == "drafts" and not (status or cursor)
    filed = (
        worklist(store, visitor, document, Window(limit=ROWS_IN_A_LIST), status="approved").items if is_inbox else []
    )
    to_amend = [item_of(work) for work in filed if work.authored.needs_amending]
    return page(
        request, "review_list", position=position, document=document, status=status, found=found, to_amend=to_amend
    )


@router.get("/review/{document}/{id}")
def review(request: Request, store: OpenStore, visitor: Visitor, document: Document, id: str) -> Response:
    return _review_page(request, store, visitor, document, id)


@router.get("/review/drafts/{id}/edit")
def edit_form(request: Request, store: OpenStore, visitor: Visitor, id: str) -> Response:
    admit(store, visitor, "append", "drafts")
    return _review_page(request, store, visitor, "drafts", id, template="edit")


@router.post("/review/drafts/{id}/edit")
def edit(
    request: Request,
    store: OpenStore,
    visitor: Visitor,
    id: str,
    version: VersionRead,
    title: Text = "",
    text: Text = "",
) -> Response:
    """If it cannot be saved, the form comes back with what was typed."""
    admit(store, visitor, "append", "drafts")
    try:
        edit_note(store, visitor, id, version, title, text)
    except ChartgateError as error:
        typed = {"title": title, "text": text, "version": version, "is_overtaken": isinstance(error, Overtaken)}
        return _review_page(request, store, visitor, "drafts", id, error, template="edit", typed=typed)
    return done(page_url("drafts", id), "edit")


@router.post("/review/drafts/{id}/amend")
def amend(request: Request, store: OpenStore, visitor: Visitor, id: str, text: Text = "") -> Response:
    admit(store, visitor, "append", "drafts")
    try:
        return done(page_url("drafts", approving.amend(store, visitor, id, text)), "amend")
    except ChartgateError as error:
        return _review_page(request, store, visitor, "drafts", id, error, typed={"text": text})


@router.post("/review/{document}/{id}/{act}")
def decide(
    request: Request,
    store: OpenStore,
    visitor: Visitor,
    document: Document,
    id: str,
    act: Literal["acknowledge", "resolve", "approve", "reject"],
    version: VersionRead,
    target: Text = "",
    encounter: Text = "",
    despite_changes: Annotated[bool, Form()] = False,
    back: Text = "",
) -> Response:
    """If it cannot be done, the page is shown as it now is, with the reason."""
    admit(store, visitor, "resolve" if act == "acknowledge" else act, document)
    approval = approving.Approval(version, target or None, encounter or None, despite_changes)
    acts = {
        "acknowledge": lambda: acknowledge(store, visitor, id, version),
        "resolve": lambda: approving.close(store, visitor, document, id, version),
        "approve": lambda: approving.approve(store, visitor, document, id, approval),
        "reject": lambda: approving.reject(store, visitor, document, id, version),
    }
    try:
        acts[act]()
    except Refused:
        raise
    except ChartgateError as error:
        return _review_page(request, store, visitor, document, id, error)
    return done(own_path(back, page_url(document, id)), act)


def _review_page(
    request: Request,
    store: OpenStore,
    visitor: Visitor,
    document: str,
    id: str,
    error: ChartgateError | None = None,
    template: str = "review",
    typed: dict[str, object] | None = None,
) -> Response:
    position, review = last_position(store), review_of(store, visitor, document, id)
    banner = patient_banner(store, visitor, review.item.patient.id) if review.item.patient else None
    is_open = review.item.status == OPEN_STATUS.get(document)
    facts = {"review": review, "banner": banner, "is_open": is_open, "problem": error and error.cause, "typed": typed}
    return page(request, template, status_of(error) if error else 200, position=position, **facts)
