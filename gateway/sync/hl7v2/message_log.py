"""The kept HL7 v2 messages: finding them, seeing what became of one, and replaying it."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from sqlalchemy.orm import defer
from sqlmodel import Session, col, select

from fhir_mapping.errors import ChartgateError, NotFound
from fhir_mapping.v2 import MessageError, convert, read_header
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.store import Store
from gateway.store.tables import Event, Message, Record, Version
from gateway.store.transaction import Transaction
from gateway.sync.hl7v2.inbox import Inbox, Receipt


@dataclass(frozen=True)
class Search:
    state: str | None = None
    sender: str | None = None
    type: str | None = None
    control_id: str | None = None
    chart: str | None = None
    text: str | None = None
    limit: int | None = 50
    before: str | None = None
    """The id of the last message already seen."""


@dataclass(frozen=True)
class Outcome:
    message: Message
    charts: list[str]
    versions: int
    """How many it wrote."""


def search_messages(store: Store, principal: Principal, search: Search) -> list[Message]:
    """Newest first. Sender and type match by their beginning, in any case."""
    query = select(Message).order_by(col(Message.id).desc())
    exact = {"state": search.state, "control_id": search.control_id}
    query = query.filter_by(**{name: one_line(value) for name, value in exact.items() if value})
    for column, start in ((Message.sender, search.sender), (Message.type, search.type)):
        query = query.where(col(column).istartswith(one_line(start), autoescape=True)) if start else query
    if search.before:
        query = query.where(Message.id < one_line(search.before))
    if search.chart:
        writes = select(Version.event).where(Version.record == Record.id, Record.chart == search.chart)
        query = query.where(col(Message.event).in_(select(Event.cause).where(col(Event.id).in_(writes))))
    with store.read(principal, "messages", search.chart or "", "search") as session:
        if not search.text:
            return list(session.exec(query.options(defer(Message.content)).limit(search.limit)))  # type: ignore[arg-type]
        wanted = search.text.encode().lower()
        with closing(session.exec(query.execution_options(yield_per=200))) as messages:
            return list(islice((message for message in messages if wanted in message.content.lower()), search.limit))


def message_outcome(store: Store, principal: Principal, id: str) -> Outcome:
    with store.read(principal, "messages", page=id) as session:
        message = _message(session, id)
        written = select(Record.chart).where(Event.cause == message.event, Version.event == Event.id)
        charts = session.exec(written.where(Record.id == Version.record)).all()
    outcome = Outcome(message, sorted(set(charts)), len(charts))
    store.write(partial(_note_reads, principal, outcome))
    return outcome


def _note_reads(principal: Principal, outcome: Outcome, transaction: Transaction) -> None:
    """So that a patient's trail shows who has read a message about them."""
    for chart in outcome.charts:
        transaction.note(principal, "read", chart, "messages", outcome.message.id)


def unrecognised(store: Store, principal: Principal, limit: int) -> Counter[tuple[str, str, str]]:
    """Sender, kind and name of what no rule recognises in the latest messages, under the settings as they are now."""
    found: Counter[tuple[str, str, str]] = Counter()
    query = select(Message.sender, Message.content).order_by(col(Message.id).desc()).limit(limit)
    with store.read(principal, "messages", page="unrecognised") as session:
        for sender, raw in session.exec(query.execution_options(yield_per=200)):
            with suppress(MessageError):
                notices = convert(raw, store.settings.for_sender(read_header(raw))).notices
                found.update({(sender, notice.kind, notice.detail) for notice in notices})
    return found


def replay(store: Store, principal: Principal, id: str, corrected: bytes | None, chart: str | None) -> Receipt:
    """Take a message in again, under today's settings and charts. A correction is kept beside the original."""
    with store.read(principal, "messages", page=id) as session:
        original = _message(session, id)
        is_live = session.get_one(Event, original.event).action == "receive"
    if original.state == "corrected" or (original.state == "charted" and corrected):
        raise ChartgateError(f"message {id}", f"it has been {original.state}", "the sender corrects it from here")
    inbox = Inbox(store, principal, is_live)
    incoming = inbox.prepare(corrected or original.content)
    (receipt,) = inbox.commit([replace(incoming, is_replay=True, confirmed_chart=chart)])

    def mark_corrected(transaction: Transaction) -> None:
        message = transaction.session.get_one(Message, original.id)
        message.state, message.problem = "corrected", f"corrected as message {receipt.message}"

    if receipt.message != original.id and receipt.state == "charted":
        store.write(mark_corrected)
    return receipt


def _message(session: Session, id: str) -> Message:
    """By our id or, if only one message has it, by its control id."""
    name = one_line(id)
    if message := session.get(Message, name):
        return message
    found = session.exec(select(Message).filter_by(control_id=name).limit(2)).all()
    if len(found) != 1:
        cause = "several messages have this control id" if found else "there is no such message"
        raise NotFound(id, cause, "`chartgate messages` lists their ids")
    return found[0]
