"""The message types that are mapped, and what is made of each."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from fhir_mapping.v2.resources.appointments import map_appointment
from fhir_mapping.v2.resources.documents import map_document
from fhir_mapping.v2.resources.encounters import map_mentioned_visit, map_visit_event
from fhir_mapping.v2.resources.history import map_history
from fhir_mapping.v2.resources.order_messages import map_order_observations, map_orders, map_vaccinations
from fhir_mapping.v2.resources.reports import map_reports, map_unordered
from fhir_mapping.v2.scope import Scope

Step = Callable[[Scope], None]
PriorAction = Literal["merge", "rename", "move-visit"]


class MessageType(NamedTuple):
    steps: tuple[Step, ...]
    from_registration: bool = False
    """Whether its PID replaces what is stored, rather than only filling gaps."""
    updates_demographics: bool = False
    prior_action: PriorAction | None = None
    specimen_first: bool = False
    scheduling: bool = False
    """Whether its patients, of whom there may be none, share the segments around them."""


def _beside_a_visit(*steps: Step) -> MessageType:
    return MessageType((map_mentioned_visit, *steps, *_IN_ANY_MESSAGE))


_IN_ANY_MESSAGE = (map_history, map_unordered)
_VISIT = MessageType((map_visit_event, map_order_observations, *_IN_ANY_MESSAGE), from_registration=True)
_PERSON = MessageType((map_order_observations, *_IN_ANY_MESSAGE), from_registration=True, updates_demographics=True)
_RESULTS = _beside_a_visit(map_reports)
_ORDERS = _beside_a_visit(map_orders)
_APPOINTMENT = _beside_a_visit(map_appointment, map_order_observations)._replace(scheduling=True)

_EVENTS = (
    ("ADT", "A01 A02 A03 A04 A05 A06 A07 A09 A10 A11 A12 A13 A14 A15 A16 A17", _VISIT),
    ("ADT", "A21 A22 A23 A25 A26 A27 A32 A33 A38 A52 A53 A54 A55", _VISIT),
    ("ADT", "A08", _VISIT._replace(updates_demographics=True)),
    ("ADT", "A28 A31", _PERSON),
    ("ADT", "A18 A30 A34 A36 A39 A40", _PERSON._replace(prior_action="merge")),
    ("ADT", "A46 A47", _PERSON._replace(prior_action="rename")),
    ("ADT", "A45", _PERSON._replace(prior_action="move-visit", updates_demographics=False)),
    ("ADT", "A60", _beside_a_visit(map_order_observations)),
    ("ORU", "R01 R03 R30 R31 R32 R40", _RESULTS),
    ("OUL", "R21 R24", _RESULTS),
    ("OUL", "R22 R23", _RESULTS._replace(specimen_first=True)),
    ("ORM", "O01", _ORDERS),
    ("OMG", "O19", _ORDERS),
    ("OML", "O21", _ORDERS),
    ("OML", "O33 O35", _ORDERS._replace(specimen_first=True)),
    ("OMP", "O09", _ORDERS),
    ("RDE", "O01 O11 O25", _ORDERS),
    ("RDS", "O01 O13", _ORDERS),
    ("RAS", "O01 O17", _ORDERS),
    ("VXU", "V04", _beside_a_visit(map_vaccinations)),
    ("SIU", "S12 S13 S14 S15 S16 S17 S26", _APPOINTMENT),
    ("MDM", "T01 T02 T03 T04 T05 T06 T07 T08 T09 T10 T11", _beside_a_visit(map_document, map_order_observations)),
)
MESSAGE_TYPES = {f"{code}^{event}": kind for code, events, kind in _EVENTS for event in events.split()}
# Older senders leave the event out where there was only one.
MESSAGE_TYPES |= {"ORU": _RESULTS} | dict.fromkeys(("ORM", "RDE", "RDS", "RAS"), _ORDERS)
