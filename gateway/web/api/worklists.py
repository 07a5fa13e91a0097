"""Alerts, the triage queue, notes and proposals, and what a clinician does about them."""

from typing import Annotated

from fastapi import Query
from msgspec import Struct
from pydantic import Field

from fhir_mapping.pages.model import Citation, Line
from gateway.access.roles import ROLES
from gateway.review import approving
from gateway.review.approving import Approval
from gateway.review.dossier import Evidence, PageVersion, dossier
from gateway.review.editing import edit_note, editable_text
from gateway.review.filing_targets import Target
from gateway.review.paging import acknowledging
from gateway.review.worklists import Acknowledgement, Headline, Paged, Work, worklist
from gateway.store.directory import Who
from gateway.store.slices import Slice
from gateway.web.api.engineering import OutboxEntry, outbox_entry
from gateway.web.api.routing import Api, Input, each_of
from gateway.web.requests import Caller, OpenStore, Wanted, chart_named, needs

DOCUMENTS = {"notes": "drafts"} | {
    name: name for name in ("alerts", "triage", "proposals", "population", "plans", "appointments")
}
"""By the name of each list in the API."""

router = Api()

VersionRead = Annotated[int, Field(ge=1, le=10**9, description="The version that the clinician read.")]
Text = Annotated[str, Field(max_length=100_000)]


class Item(Struct):
    id: str
    document: str
    version: int
    status: str
    priority: str
    title: str
    lines: tuple[Line, ...]
    patient: Who | None
    location: str
    since: str
    at: str
    by: str
    acknowledgement: Acknowledgement | None
    paged: list[Paged]
    changed_evidence: list[Citation]
    needs_amending: str
    filing: OutboxEntry | None


class Review(Struct):
    item: Item
    editable_text: str
    evidence: list[Evidence]
    newer_results: list[Line]
    history: list[PageVersion]
    targets: list[Target]
    also_to_review: list[Headline]


class Drafted(Struct):
    id: str


class AsRead(Input):
    version: VersionRead


class Approving(AsRead):
    target: str | None = Field(None, description="One of the review's `targets`, if there are several.")
    encounter: str | None = None
    despite_changes: bool = False


class Edit(AsRead):
    title: Annotated[str, Field(max_length=300)]
    text: Text = Field(description="In the form of the review's `editable_text`.")


class Amendment(Input):
    text: Text


def item_of(work: Work) -> Item:
    item, page = work.authored, work.authored.page
    return Item(
        *(page.id, page.document, page.number, page.status, page.priority, item.writing.title, item.writing.lines),
        *(item.patient, work.location, work.since, page.at, page.writer, work.acknowledgement, work.paged),
        *(item.changed_evidence, item.needs_amending, outbox_entry(item.filing) if item.filing else None),
    )


def review_of(store: OpenStore, caller: Caller, document: str, id: str) -> Review:
    found = dossier(store, caller, document, id)
    item = item_of(found.work)
    return Review(
        item,
        editable_text(item.lines),
        found.evidence,
        found.newer_results,
        found.history,
        found.targets,
        found.also_to_review,
    )


def _add_reading(name: str, document: str, routes: Api) -> None:
    @routes.answering("GET", "", needs("read", document), name=f"list_{name}")
    def list_all(
        store: OpenStore,
        caller: Caller,
        window: Wanted,
        status: Annotated[str, Query(description="Unless this is set, those that await a clinician.")] = "",
        patient: str = "",
    ) -> Slice[Item]:
        """Those that await a clinician come most urgent first, and others latest first."""
        chart = chart_named(store, caller, patient, document)
        return each_of(worklist(store, caller, document, window, status=status, chart=chart), item_of)

    @routes.answering("GET", "/{id}", needs("read", document), name=f"review_{name}")
    def review(store: OpenStore, caller: Caller, id: str) -> Review:
        """One, with its evidence as it was cited and as it is now."""
        return review_of(store, caller, document, id)


def _add_acts(name: str, document: str, routes: Api) -> None:
    def acknowledge(store: OpenStore, caller: Caller, id: str, read: AsRead) -> None:
        """Say that this version has been seen, which stops its paging. It stays open."""
        acknowledging.acknowledge(store, caller, id, read.version)

    def resolve(store: OpenStore, caller: Caller, id: str, read: AsRead) -> None:
        """Close it, or cancel what was booked or approved. Its flag or task in the EHR ends too."""
        approving.close(store, caller, document, id, read.version)

    def approve(store: OpenStore, caller: Caller, id: str, choice: Approving) -> None:
        """Put this version in the outbox; an alert goes as a Flag. It takes a clinician's session, not a token."""
        approving.approve(store, caller, document, id, Approval(**choice.model_dump()))

    def reject(store: OpenStore, caller: Caller, id: str, read: AsRead) -> None:
        """Keep it out of the EHR."""
        approving.reject(store, caller, document, id, read.version)

    if document in acknowledging.ACKNOWLEDGEABLE:
        routes.answering("POST", "/{id}/acknowledge", needs("resolve", document), name=f"acknowledge_{name}")(
            acknowledge
        )
    for action, granted in ROLES["clinician"].may.items():
        if document in granted and (act := {"resolve": resolve, "approve": approve, "reject": reject}.get(action)):
            routes.answering("POST", f"/{{id}}/{action}", needs(action, document), name=f"{action}_{name}")(act)


def _routes_of(name: str, document: str) -> Api:
    routes = Api(f"/{name}", name)
    _add_reading(name, document, routes)
    _add_acts(name, document, routes)
    return routes


_notes = Api("/notes", "notes")


@_notes.answering("POST", "/{id}/edit", needs("append", "drafts"))
def edit_draft(store: OpenStore, caller: Caller, id: str, edit: Edit) -> None:
    """Write the draft's next version."""
    edit_note(store, caller, id, edit.version, edit.title, edit.text)


@_notes.answering("POST", "/{id}/amend", needs("append", "drafts"))
def amend_note(store: OpenStore, caller: Caller, id: str, amendment: Amendment) -> Drafted:
    """Draft a new note that corrects an approved one."""
    return Drafted(approving.amend(store, caller, id, amendment.text))


for _routes in (_notes, *(_routes_of(name, document) for name, document in DOCUMENTS.items())):
    router.include_router(_routes)
