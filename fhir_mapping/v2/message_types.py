"""The message types that are mapped, and what is made of each."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from fhir_mapping.v2.resources.encounters import map_mentioned_visit, map_visit_event
from fhir_mapping.v2.resources.reports import map_reports, map_unordered
from fhir_mapping.v2.scope import Scope

PriorAction = Literal["merge", "rename", "move-visit"]


class MessageType(NamedTuple):
    steps: tuple[Callable[[Scope], None], ...]
    from_registration: bool = False
    """Whether its PID replaces what is stored, rather than only filling gaps."""
    updates_demographics: bool = False
    prior_action: PriorAction | None = None
    specimen_first: bool = False


_VISIT = MessageType((map_visit_event, map_unordered), from_registration=True)
_PERSON = MessageType((map_unordered,), from_registration=True, updates_demographics=True)
_RESULTS = MessageType((map_mentioned_visit, map_reports))

_EVENTS = (
    ("ADT", "A01 A02 A03 A04 A05 A06 A07 A09 A10 A11 A12 A13 A14 A15 A16 A17", _VISIT),
    ("ADT", "A21 A22 A23 A25 A26 A27 A32 A33 A38 A52 A53 A54 A55", _VISIT),
    ("ADT", "A08", _VISIT._replace(updates_demographics=True)),
    ("ADT", "A28 A31", _PERSON),
    ("ADT", "A18 A30 A34 A36 A39 A40", _PERSON._replace(prior_action="merge")),
    ("ADT", "A46 A47", _PERSON._replace(prior_action="rename")),
    ("ADT", "A45", _PERSON._replace(prior_action="move-visit", updates_demographics=False)),
    ("ORU", "R01 R03 R30 R31 R32 R40", _RESULTS),
    ("OUL", "R21 R24", _RESULTS),
    ("OUL", "R22 R23", _RESULTS._replace(specimen_first=True)),
)
MESSAGE_TYPES = {f"{code}^{event}": kind for code, events, kind in _EVENTS for event in events.split()}
# Older senders leave the event out where there was only one.
MESSAGE_TYPES |= {"ORU": _RESULTS}
