"""Which chart an HL7 v2 message is about, or why a person must decide."""

from collections.abc import Collection
from dataclasses import dataclass

from fhir_mapping.errors import ChartgateError
from fhir_mapping.revisions import old_numbers
from fhir_mapping.times import dates_conflict
from fhir_mapping.v2 import Identity, PatientPart
from fhir_mapping.v2.changes import resource_id
from gateway.store.records import V2_SOURCE, Number, PatientRecord, Records, record_id
from gateway.sync.charting import Charting
from gateway.sync.identity import shared_fhir_sources
from gateway.sync.merging import stored_patient


class Held(ChartgateError):
    """A message that a person must look at before it is charted."""


@dataclass
class Match:
    patient_id: str
    """The v2 Patient to write to, which may be new."""
    records: list[PatientRecord]
    """Those of any source that have one of the numbers. They are all in one chart."""
    keeps_demographics: bool = False


def match_part(charting: Charting, part: PatientPart, confirmed_chart: str | None) -> tuple[Match, Match | None]:
    """The patient that PID names, and the one that MRG names."""
    if part.prior is None:
        match = _match(charting, part.identity, "PID-3", confirmed_chart=confirmed_chart)
        if not (part.updates_demographics or confirmed_chart):
            _check_birth_date(part.identity, match.records)
        return match, None
    match = _match(charting, part.identity, "PID-3", ignoring=part.prior.numbers)
    prior = _match(charting, part.prior, "MRG-1", ignoring=part.identity.numbers)
    if part.prior_action == "rename" and not match.records:
        return (prior if prior.records else match), prior
    if match.records and prior.records and match.records[0].chart != prior.records[0].chart:
        _check_two_charts(charting.records, part, match.records[0].chart, prior.records[0].chart)
    return match, prior


def _match(
    charting: Charting,
    identity: Identity,
    where: str,
    ignoring: Collection[Number] = (),
    confirmed_chart: str | None = None,
) -> Match:
    if not identity.numbers:
        cause = "no record number: social security, licence, account and placeholder numbers do not count"
        raise Held(where, cause, "correct the message")
    numbers = [number for number in identity.numbers if number not in ignoring] or identity.numbers
    default_id = resource_id(*numbers[0]) if ignoring else identity.default_id
    own = charting.records.get(record_id(V2_SOURCE, default_id))
    holders = [holder for number in numbers for holder, kind in charting.records.holders(number) if kind != "other"]
    if own and own not in holders and numbers[0] in old_numbers(stored_patient(charting, own)):
        own, default_id = _after_retirement(own, identity, holders, default_id)
    found = [own, *holders] if own else holders
    if confirmed_chart:
        return _confirmed(found, default_id, confirmed_chart)
    if len(charts := sorted({record.chart for record in found})) > 1:
        raise Held(where, f"its record numbers match more than one chart: {', '.join(charts)}")
    return Match(next((record.patient for record in found if record.source == V2_SOURCE), default_id), found)


def _after_retirement(
    former: PatientRecord, identity: Identity, holders: list[PatientRecord], default_id: str
) -> tuple[PatientRecord | None, str]:
    """A number taken from a chart may be given to someone else. Only a late message about its owner follows it."""
    if holders or dates_conflict(identity.birth_date or "", former.birth_date):
        return None, resource_id(default_id, identity.birth_date or "")
    return former, default_id


def check_agreement(parts: list[PatientPart], matches: list[Match]) -> None:
    """The PID segments of one message must agree with each other, as they must with the charts."""
    born: dict[str, str] = {}
    for part, match in zip(parts, matches, strict=True):
        if (date := part.identity.birth_date) and dates_conflict(born.setdefault(match.patient_id, date), date):
            raise Held("PID-7", "two of its patients have one record number and different birth dates")


def _confirmed(found: list[PatientRecord], default_id: str, chart: str) -> Match:
    """A person has chosen the chart. The PID is in doubt, so it changes no patient and lends nobody its numbers."""
    if not (chosen := [record for record in found if record.chart == chart]):
        raise Held("PID-3", f"chart {chart} has none of its record numbers", "correct the message instead")
    own = next((record for record in chosen if record.source == V2_SOURCE), None)
    return Match(own.patient if own else resource_id(default_id, chart), chosen, keeps_demographics=True)


def _check_birth_date(identity: Identity, found: list[PatientRecord]) -> None:
    """Agreeing with any of the records will do, since one source may have had a correction before another."""
    known = [record.birth_date for record in found if record.birth_date]
    if known and all(dates_conflict(identity.birth_date or "", birth_date) for birth_date in known):
        raise Held("PID-7", f"the birth date is not that of chart {found[0].chart}, which has this record number")


def _check_two_charts(records: Records, part: PatientPart, chart: str, prior_chart: str) -> None:
    if part.prior_action == "rename":
        raise Held("PID-3", f"chart {prior_chart} cannot take this number, which is chart {chart}'s", "send a merge")
    if part.prior_action == "merge":
        for source in shared_fhir_sources(records.in_chart(chart), records.in_chart(prior_chart)):
            cause = f"{source} still has charts {prior_chart} and {chart} as two patients"
            raise Held("MRG-1", cause, "replay the message once that source has merged them")
