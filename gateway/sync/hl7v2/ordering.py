"""Applies a message's change in the order that the sender meant, whatever order the messages came in."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from fhir_mapping.exact_json import Json, decode
from fhir_mapping.times import stamp
from fhir_mapping.v2 import Change
from fhir_mapping.v2.succession import PROVISIONAL, RESULT_TYPES, SETTLED
from gateway.store.records import PatientRecord
from gateway.sync.charting import Charting

# More than any mistake of time zone. A time beyond it would outrank every message to come.
CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class Kept:
    """A stored message."""

    id: str
    event: str
    received_at: str

    def rank(self, change: Change) -> str:
        """The sender's times, then the order of arrival, which a replay does not change."""
        latest = _latest_credible(self.received_at)
        times = (time if time <= latest else self.received_at for time in change.as_of.split())
        return change.as_of and " ".join([*times, self.id])


@lru_cache(maxsize=1)
def _latest_credible(received_at: str) -> str:
    return stamp(datetime.fromisoformat(received_at) + CLOCK_SKEW)


def apply_in_order(charting: Charting, record: PatientRecord, change: Change, message: Kept) -> tuple[bool, bool]:
    """Whether that changed anything, and whether it was late."""
    history, rank = charting.versions.history(change.type, change.id), message.rank(change)
    if history.content and change.type in RESULT_TYPES:
        rank = _rank_by_status(decode(history.content)["status"], history.as_of, change.alone()["status"], rank)
    is_late = history.is_newer_than(rank)
    is_change = charting.revise(record, change.type, change.id, change.apply, rank, change.order_names)
    if is_late and change.type == "Encounter":
        # A discharge that overtook its admission does not know when the stay began.
        charting.revise(record, change.type, change.id, lambda stored: _with_gaps_filled(stored or {}, change.alone()))
    return is_change, is_late and is_change


def _rank_by_status(stored_status: str, stored_rank: str, status: str, rank: str) -> str:
    """A settled result follows a provisional one whatever their clocks say. Only a later report reopens it."""
    if stored_status in PROVISIONAL and status in SETTLED and rank < stored_rank:
        return ""
    if stored_status in SETTLED and status in PROVISIONAL and rank.split()[:1] <= stored_rank.split()[:1]:
        return "0"
    return rank


def _with_gaps_filled(stored: Json, earlier: Json) -> Json:
    period = {name: time for name, time in earlier.get("period", {}).items() if name == "start"} | stored.get(
        "period", {}
    )
    return (
        stored
        | {name: value for name, value in earlier.items() if name not in stored}
        | ({"period": period} if period else {})
    )
