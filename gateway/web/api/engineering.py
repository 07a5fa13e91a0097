"""Sources, the outbox, runs and the audit trail."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from pydantic import Field

from gateway.agents import run_log
from gateway.operations.backlogs import Backlog, backlogs
from gateway.operations.feeds import Feed, feeds
from gateway.operations.technical_alerts import troubles
from gateway.review.filings import NEEDS_A_PERSON, filing_text, intervene, some_filings
from gateway.store.slices import Slice
from gateway.store.tables import Filing
from gateway.store.tables.agents import Step
from gateway.store.trail import Verification, search_trail, verify_trail
from gateway.web.api.routing import Api, Input, each_of, shaped
from gateway.web.requests import Caller, OpenStore, Wanted, chart_named, needs

router = Api(tag="engineering")


class Health(Struct):
    troubles: list[str]
    feeds: list[Feed]
    backlogs: dict[str, Backlog]


class OutboxEntry(Struct):
    page: str
    document: str
    version: int
    target: str
    patient: str
    """The target's own id for them."""
    state: str
    attempts: int
    reference: str
    problem: str
    approved_by: str
    approved_at: str
    standing: str = ""
    needs_a_person: bool = False


class Settlement(Input):
    found: Literal["present", "absent"] | None = Field(None, description="What you saw in the EHR.")


class RunSummary(Struct):
    id: str
    role: str
    record: str
    document: str
    cause: str
    queue: str
    state: str
    problem: str
    failures: int
    depth: int
    created_at: str
    started_at: str
    finished_at: str
    tokens: int

    @property
    def seconds(self) -> float | None:
        if not "" < self.started_at <= self.finished_at:
            return None
        return (datetime.fromisoformat(self.finished_at) - datetime.fromisoformat(self.started_at)).total_seconds()


class RunTrace(RunSummary):
    steps: list[Step]


class AuditEntry(Struct):
    id: str
    position: int | None
    """None until it is sealed into the chain."""
    at: str
    actor: str
    role: str
    action: str
    record: str
    document: str
    page: str
    priority: str
    cause: str


def outbox_entry(filing: Filing) -> OutboxEntry:
    entry = shaped(filing, OutboxEntry)
    entry.standing, entry.needs_a_person = filing_text(filing), filing.state in NEEDS_A_PERSON
    return entry


@router.answering("GET", "/sources")
def show_sources(store: OpenStore, caller: Caller) -> Health:
    """Each FHIR source's and HL7 v2 sender's health, lag and backlog, and what waits inside the gateway."""
    with store.read(caller, "sources") as session:
        return Health([each.text for each in troubles(store)], feeds(store), backlogs(session, store.clock()))


@router.answering("GET", "/outbox", needs("read", "outbox"))
def list_outbox(store: OpenStore, caller: Caller, window: Wanted) -> Slice[OutboxEntry]:
    """Those that need a person first, then the newest."""
    return each_of(some_filings(store, caller, window), outbox_entry)


@router.answering("POST", "/outbox/{id}/settle", needs("file", "outbox"))
def settle_filing(store: OpenStore, caller: Caller, id: str, settlement: Settlement) -> None:
    """Make it due now. One whose outcome is unknown is sent again only if it was found absent."""
    intervene(store, caller, id, settlement.found)


@router.answering("GET", "/runs", needs("read", "runs"))
def list_runs(
    store: OpenStore, caller: Caller, window: Wanted, state: str = "", patient: str = ""
) -> Slice[RunSummary]:
    """Newest first."""
    chart = chart_named(store, caller, patient, "runs")
    found = run_log.list_runs(store, caller, chart=chart, state=state, before=window.cursor, limit=window.limit + 1)
    return each_of(window.of(found, lambda run: run.id), lambda run: shaped(run, RunSummary))


@router.answering("GET", "/runs/{id}", needs("read", "runs"))
def show_run(store: OpenStore, caller: Caller, id: str) -> RunTrace:
    """With each skill, read, model call and write."""
    return shaped(run_log.show_run(store, caller, id), RunTrace)


@router.answering("POST", "/runs/{id}/retry")
def retry_run(store: OpenStore, caller: Caller, id: str) -> None:
    """Give a parked run another chance."""
    run_log.retry_run(store, caller, id)


@router.answering("GET", "/audit", needs("read", "audit"))
def list_audit(
    store: OpenStore, caller: Caller, window: Wanted, actor: str = "", action: str = "", patient: str = ""
) -> Slice[AuditEntry]:
    """Newest first. Actor and action match by their beginning."""
    chart = chart_named(store, caller, patient, "audit")
    found = search_trail(store, caller, window, actor=actor, action=action, chart=chart)
    return each_of(found, lambda event: shaped(event, AuditEntry))


@router.answering("POST", "/audit/verify")
def verify_audit(store: OpenStore, caller: Caller) -> Verification:
    """Check the chain and all the content that it covers. This reads the whole store."""
    return verify_trail(store, caller)
