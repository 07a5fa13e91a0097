"""Moves a visit that was registered under the wrong patient."""

from collections.abc import Iterator
from functools import partial

from sqlmodel import col, select

from fhir_mapping.revisions import retracted
from fhir_mapping.v2 import Change, convert, read_header
from gateway.settings import Settings
from gateway.store.records import PatientRecord
from gateway.store.tables import Event, Message, Version
from gateway.sync.charting import Charting
from gateway.sync.hl7v2.namesakes import better_ids
from gateway.sync.hl7v2.ordering import Kept, apply_in_order


def move_visits(
    charting: Charting, settings: Settings, visits: list[str], old: PatientRecord, new: PatientRecord, cause: str
) -> Iterator[bool]:
    """Chart the visit's messages again for the right patient, then retract it and all in it.

    Ids are made from the patient, so relabelled resources would be missed by the corrections that follow.
    """
    charting.write(cause)
    session = charting.transaction.session
    versions = session.exec(select(Version).where(Version.record == old.id, col(Version.encounter).in_(visits))).all()
    moved = {(version.type, version.id) for version in versions if version.current}
    causes = select(Event.cause).where(col(Event.id).in_({version.event for version in versions}))
    begun: set[str] = set()
    for message in session.exec(select(Message).where(col(Message.event).in_(causes)).order_by(Message.id)).all():
        before, after = (_changes(charting, message.content, settings, record) for record in (old, new))
        for change in (now for then, now in zip(before, after, strict=True) if (then.type, then.id) in moved):
            if change.id not in begun:
                # It may have been here before, and been retracted.
                charting.versions.start_afresh(change.type, change.id)
                begun.add(change.id)
            yield apply_in_order(charting, new, change, Kept(message.id, message.event, message.received_at))[0]
        # Under the original's name, so that it is found if the visit moves again.
        charting.write(message.event)
    for type, id in sorted(moved):
        yield charting.revise(old, type, id, lambda resource: resource and retracted(resource))


def _changes(charting: Charting, raw: bytes, settings: Settings, record: PatientRecord) -> list[Change]:
    reconvert = partial(convert, raw, settings.for_sender(read_header(raw)))
    ids = {part.identity.default_id: record.patient for part in reconvert().patients}
    ids |= better_ids(charting, [change for part in reconvert(ids).patients for change in part.changes])
    return [change for part in reconvert(ids).patients for change in part.changes]
