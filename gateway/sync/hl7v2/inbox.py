"""Takes in HL7 v2 messages. A message, the versions that it makes and the runs that it wakes share one commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Literal

from sqlalchemy import select, update

from fhir_mapping.errors import ChartgateError
from fhir_mapping.v2 import Conversion, Definitions, Header, MessageError, SenderSettings, convert, read_header
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Principal, Refused
from gateway.access.roles import Action
from gateway.logs import fault, log
from gateway.settings import Settings
from gateway.store.database import Lookup, StoreUnavailable
from gateway.store.records import V2_SOURCE
from gateway.store.store import Store
from gateway.store.tables import Message, new_id, table_of
from gateway.store.transaction import Transaction
from gateway.sync.charting import Charting, Tally
from gateway.sync.hl7v2.matching import Held
from gateway.sync.hl7v2.ordering import Kept
from gateway.sync.hl7v2.plan import MessagePlan, prefetch
from gateway.sync.hl7v2.uncharted import WRONG_ENVIRONMENT, raise_uncharted_results

State = Literal["charted", "held", "unmapped", "failed", "corrected"]

MESSAGES_AT_ONCE = 100

_messages = table_of(Message)
_RESENT = Lookup(select(*_messages.c["digest", "id", "event", "received_at", "state"]), _messages.c.digest)


@dataclass(frozen=True)
class Incoming:
    """A message, converted before the transaction begins."""

    raw: bytes
    digest: bytes
    header: Header
    settings: SenderSettings
    conversion: Conversion | MessageError
    is_replay: bool = False
    confirmed_chart: str | None = None


@dataclass(frozen=True)
class Receipt:
    message: str
    header: Header
    state: State
    problem: ChartgateError | None
    tally: Tally

    @property
    def error(self) -> MessageError | None:
        """What the sender is told. Held and unmapped messages are safe with us, and must not block its queue."""
        return self.problem if isinstance(self.problem, MessageError) else None


class Inbox:
    def __init__(self, store: Store, principal: Principal, is_live: bool) -> None:
        self._store = store
        self._principal = principal
        self._is_live = is_live
        self._definitions = Definitions()

    def prepare(self, raw: bytes) -> Incoming:
        header = read_header(raw)
        settings = self._store.settings.for_sender(header)
        conversion: Conversion | MessageError
        try:
            conversion = convert(raw, settings, definitions=self._definitions)
        except MessageError as error:
            conversion = error
        except Exception as error:  # noqa: BLE001
            conversion = _our_fault(error)
        if self._is_live and (refusal := _wrong_environment(header, self._store.settings.mllp.processing)):
            conversion = refusal
        return Incoming(raw, sha256(raw).digest(), header, settings, conversion)

    def commit(self, batch: Sequence[Incoming]) -> list[Receipt]:
        """A receipt means that the message is durable. One that trips a fault of ours is kept, and costs no other."""
        try:
            return self._store.write(partial(self._take_all, batch))
        except StoreUnavailable, Refused:
            raise
        except Exception as error:  # noqa: BLE001
            if len(batch) > 1:
                return [receipt for incoming in batch for receipt in self.commit([incoming])]
            return self._store.write(partial(self._take_all, [replace(batch[0], conversion=_our_fault(error))]))

    def _take_all(self, batch: Sequence[Incoming], transaction: Transaction) -> list[Receipt]:
        # Senders reuse control ids, so only the same content is a resend.
        rows = transaction.look_up(_RESENT, [incoming.digest for incoming in batch])
        kept = {row.digest: (Kept(row.id, row.event, row.received_at), row.state) for row in rows}
        charting = Charting(transaction, self._principal, V2_SOURCE, self._is_live)
        prefetch(charting, [each.conversion for each in batch if isinstance(each.conversion, Conversion)])
        return [self._take(charting, incoming, kept) for incoming in batch]

    def _take(self, charting: Charting, incoming: Incoming, kept: dict[bytes, tuple[Kept, State]]) -> Receipt:
        earlier, earlier_state = kept.get(incoming.digest) or (None, None)
        if earlier and earlier_state and earlier_state in ("charted", "corrected") and not incoming.is_replay:
            parts = incoming.conversion.patients if isinstance(incoming.conversion, Conversion) else []
            unchanged = Tally(unchanged=sum(len(part.changes) for part in parts))
            return Receipt(earlier.id, incoming.header, earlier_state, None, unchanged)
        state, outcome = _plan(charting, self._store.settings, incoming)
        problem = outcome if isinstance(outcome, ChartgateError) else None
        if earlier and earlier_state == "charted" and problem:
            refusal = ChartgateError("it was left as it is", str(problem))
            return Receipt(earlier.id, incoming.header, earlier_state, refusal, Tally())
        message = earlier or self._keep(charting.transaction, incoming, state, problem)
        kept[incoming.digest] = message, state
        tally, remarks = Tally(), set[str]()
        if isinstance(outcome, MessagePlan):
            tally, remarks = outcome.carry_out(message), outcome.remarks
        elif not earlier:
            raise_uncharted_results(charting, incoming.raw, incoming.settings, message.id, message.event, outcome)
        if earlier or remarks:
            standing = {"state": state, "problem": one_line(str(problem or "; ".join(sorted(remarks))))}
            charting.transaction.execute(update(_messages).where(_messages.c.id == message.id).values(standing))
        return Receipt(message.id, incoming.header, state, problem, tally)

    def _keep(self, transaction: Transaction, incoming: Incoming, state: State, problem: ChartgateError | None) -> Kept:
        header, id = incoming.header, new_id()
        facts = {"sender": header.sender, "type": header.type, "control_id": header.control_id}
        row = {
            "id": id,
            "received_at": transaction.now,
            "digest": incoming.digest,
            "content": incoming.raw,
            **{name: clip(one_line(text), 200) for name, text in facts.items()},
            "state": state,
            "problem": one_line(str(problem or "")),
        }
        action: Action = "receive" if self._is_live else "load"
        event = transaction.write(self._principal, action, "messages", [(_messages, row)], page=id)
        return Kept(id, event, transaction.now)


def _plan(charting: Charting, settings: Settings, incoming: Incoming) -> tuple[State, MessagePlan | ChartgateError]:
    conversion = incoming.conversion
    if isinstance(conversion, MessageError):
        return "failed", conversion
    if not conversion.supported:
        return "unmapped", ChartgateError("MSH-9", "no mapping reads this type of message")
    try:
        reconvert = partial(convert, incoming.raw, incoming.settings)
        return "charted", MessagePlan(charting, settings, conversion, reconvert, incoming.confirmed_chart)
    except Held as held:
        return "held", held


def _wrong_environment(header: Header, processing: str | None) -> MessageError | None:
    """Test data must not reach production charts, nor real patients a test system."""
    if not (processing and header.line) or (header.processing_id.upper() == "P") == (processing == "production"):
        return None
    return MessageError(
        "MSH-11", f"this gateway takes only {processing} messages", code=WRONG_ENVIRONMENT, rejected=True
    )


def _our_fault(error: Exception) -> MessageError:
    log.error("message not converted", fault=fault(error))
    return MessageError("MSH", f"Chartgate could not chart this message ({fault(error)})", "please report this")
