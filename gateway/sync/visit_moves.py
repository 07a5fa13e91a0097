"""Moves a visit that was registered under the wrong patient."""

from collections.abc import Iterator

from sqlmodel import col, select

from fhir_mapping.revisions import retracted
from fhir_mapping.v2 import Change, convert, read_header
from gateway.settings import Settings
from gateway.store.records import PatientRecord
from gateway.store.tables import Event, Message, Version
from gateway.sync.charting import Charting


def move_visits(
    charting: Charting, settings: Settings, visits: list[str], old: PatientRecord, new: PatientRecord
) -> Iterator[bool]:
    """Retract the visit and all in it, then chart its messages again for the right patient.

    Ids are made from the patient, so relabelled resources would be missed by the corrections that follow.
    """
    session = charting.transaction.session
    versions = session.exec(select(Version).where(Version.record == old.id, col(Version.encounter).in_(visits))).all()
    moved = {(version.type, version.id) for version in versions if version.current}
    causes = select(Event.cause).where(col(Event.id).in_({version.event for version in versions}))
    messages = session.exec(select(Message.content).where(col(Message.event).in_(causes)).order_by(Message.id)).all()
    for raw in messages:
        for before, after in zip(_changes(raw, settings, old), _changes(raw, settings, new), strict=True):
            if (before.type, before.id) in moved:
                yield charting.revise(new, after.type, after.id, after.apply, after.as_of)
    for type, id in sorted(moved):
        yield charting.revise(old, type, id, lambda resource: resource and retracted(resource))


def _changes(raw: bytes, settings: Settings, record: PatientRecord) -> list[Change]:
    sender = settings.for_sender(read_header(raw))
    as_record = {part.identity.default_id: record.patient for part in convert(raw, sender).patients}
    return [change for part in convert(raw, sender, as_record).patients for change in part.changes]
