"""Joining two charts, and undoing it. Both only append links: each record keeps its own versions."""

from collections import defaultdict
from functools import partial

from sqlmodel import col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.placement import PATIENT_SOURCE
from fhir_mapping.revisions import linked_patients, retired, surviving, unlinked
from fhir_mapping.v2.changes import resource_id
from gateway.access.policy import Principal
from gateway.store.records import V2_SOURCE, PatientRecord
from gateway.store.store import Store
from gateway.store.tables import Identifier, Link
from gateway.store.transaction import Transaction
from gateway.sync.charting import Charting


def join_charts(charting: Charting, retired_chart: str, surviving_chart: str, cause: str) -> None:
    if retired_chart != surviving_chart:
        charting.records.link(
            charting.principal, charting.records.in_chart(retired_chart), surviving_chart, "merge", cause
        )


def merge_v2_patients(charting: Charting, old: PatientRecord, new: PatientRecord, cause: str) -> list[bool]:
    """Whether each of the two Patients changed. Within one chart, a merge only says which number is now in use."""
    old_patient, new_patient = stored_patient(charting, old), stored_patient(charting, new)
    if old is new or (old.chart == new.chart and new.patient in linked_patients(old_patient, "replaced-by")):
        return []
    if old.chart == new.chart:
        # Otherwise a reversed merge would make a cycle, in which no patient is active.
        new_patient = unlinked(new_patient, linked_patients(new_patient, "replaced-by"))
    join_charts(charting, old.chart, new.chart, cause)
    return [
        charting.revise(old, "Patient", old.patient, lambda _: retired(old_patient, new.patient)),
        charting.revise(new, "Patient", new.patient, lambda _: surviving(new_patient, old.patient)),
    ]


def follow_links(charting: Charting, record: PatientRecord, before: bytes) -> None:
    """Merge and part charts as a source's Patient.link changes. An unchanged link does not overrule an operator."""
    old, new = (_merges(record, patient) for patient in (decode(before or b"{}"), stored_patient(charting, record)))
    for retired_id, survivor_id in sorted(old ^ new):
        gone, kept = (charting.records.ensure(record.source, id) for id in (retired_id, survivor_id))
        if (retired_id, survivor_id) in new:
            join_charts(charting, gone.chart, kept.chart, cause="")
        elif gone.chart == kept.chart and gone is record:
            _undo_latest(charting, gone.chart, having=gone)


def _merges(record: PatientRecord, patient: Json) -> set[tuple[str, str]]:
    return {(record.patient, other) for other in linked_patients(patient, "replaced-by")} | {
        (other, record.patient) for other in linked_patients(patient, "replaces")
    }


def unmerge(store: Store, principal: Principal, chart: str) -> str:
    """Undo the latest merge into a chart, and return the chart that stands apart again."""

    def undo(transaction: Transaction) -> str:
        charting = Charting(transaction, principal, V2_SOURCE, is_live=False)
        members = charting.records.in_chart(chart)
        if not (former_chart := _undo_latest(charting, chart)):
            raise ChartgateError(f"chart {chart}", "no merge made this chart")
        for member in (member for member in members if member.source == V2_SOURCE):
            strangers = [other.patient for other in members if other.chart != member.chart]
            charting.revise(member, "Patient", member.patient, partial(_parted_from, strangers))
        charting.write()
        return former_chart

    return store.write(undo)


def _undo_latest(charting: Charting, chart: str, having: PatientRecord | None = None) -> str | None:
    """Undo the latest merge into a chart, or the latest that brought one record to it."""
    transaction, principal = charting.transaction, charting.principal
    members = charting.records.in_chart(chart)
    links = _links_in_force(transaction, members)
    stacks = [links[having.id]] if having else list(links.values())
    if not (merges := [stack[-1].event for stack in stacks if stack and stack[-1].reason == "merge"]):
        return None
    leaving = [member for member in members if links[member.id] and links[member.id][-1].event == max(merges)]
    earlier = links[leaving[0].id][:-1]
    former_chart = earlier[-1].chart if earlier else leaving[0].id
    charting.records.link(principal, leaving, former_chart, "unmerge")
    joined_since = [m for m in members if m not in leaving and links[m.id] and links[m.id][-1].event > max(merges)]
    followers = [m for m in joined_since if _numbers(transaction, [m]) & _numbers(transaction, leaving)]
    moving = {member.id for member in (*leaving, *followers)}
    followers += [m for m in joined_since if m.source == PATIENT_SOURCE and m.patient in moving]
    if followers:
        # These joined while the charts were one, by a number or a record that is now leaving.
        charting.records.link(principal, followers, former_chart, "unmerge")
        charting.records.link(principal, followers, former_chart, "number")
    return former_chart


def _numbers(transaction: Transaction, records: list[PatientRecord]) -> set[tuple[str, str]]:
    held = col(Identifier.record).in_([record.id for record in records])
    return set(
        transaction.session.exec(select(Identifier.system, Identifier.value).where(held, Identifier.kind != "other"))
    )


def _parted_from(strangers: list[str], patient: Json | None) -> Json | None:
    """While they were one, each may have gathered the number that the other is known by."""
    if patient is None:
        return None
    own = [
        each for each in patient["identifier"] if resource_id(each.get("system", ""), each["value"]) not in strangers
    ]
    return unlinked(patient, strangers) | {"identifier": own}


def _links_in_force(transaction: Transaction, members: list[PatientRecord]) -> dict[str, list[Link]]:
    """Each record's links, oldest first, without those that have been undone."""
    stacks: dict[str, list[Link]] = defaultdict(list)
    query = select(Link).where(col(Link.record).in_([member.id for member in members])).order_by(col(Link.number))
    for link in transaction.session.exec(query):
        if link.reason == "unmerge":
            stacks[link.record].pop()
        else:
            stacks[link.record].append(link)
    return stacks


def stored_patient(charting: Charting, record: PatientRecord) -> Json:
    patient: Json = decode(charting.versions.history("Patient", record.patient).content or b"{}")
    return patient
