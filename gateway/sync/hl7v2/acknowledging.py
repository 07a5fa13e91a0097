"""Which acknowledgements a message gets. C is enhanced mode's accept acknowledgement, and A the application's."""

from datetime import datetime

from fhir_mapping.v2 import Header, MessageError, acknowledge
from gateway.store.tables import new_id


def acknowledgement(header: Header, kind: str, error: MessageError | None, now: datetime) -> bytes:
    code = kind + ("A" if error is None else "R" if error.rejected else "E")
    return acknowledge(header, code, error, now=now, control_id=new_id()[:20])


def requested_kinds(header: Header, error: MessageError | None) -> list[str]:
    conditions = {"C": header.accept_ack.upper(), "A": header.application_ack.upper()}
    if {"AL", "NE", "ER", "SU"}.isdisjoint(conditions.values()):
        return ["A"]
    requested = [kind for kind, when in conditions.items() if when in ("AL", "ER" if error else "SU")]
    # A message that is not accepted never reaches the application.
    return requested[:1] if error else requested
