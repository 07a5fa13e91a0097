"""Synthea bundles as plain facts. The right answers come from here, so it uses the standard library only."""

import base64
import gzip
import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

Json = dict[str, Any]

BILLING_AND_PROVENANCE = {"Claim", "ExplanationOfBenefit", "Provenance"}
_TIMES = ("effectiveDateTime", "onsetDateTime", "authoredOn", "occurrenceDateTime", "recordedDate", "date", "started")
_CONCEPTS = ("code", "vaccineCode", "medicationCodeableConcept", "item", "procedureCode", "type", "category")


@dataclass(frozen=True, eq=False)
class Fact:
    reference: str
    type: str
    name: str
    codes: frozenset[str]
    status: str
    start: datetime | None
    end: datetime | None
    resource: Json = field(repr=False)

    @property
    def days(self) -> tuple[date, date] | None:
        """The first and last day, on the calendar of the place where it was recorded."""
        return (self.start.date(), (self.end or self.start).date()) if self.start else None

    @property
    def note(self) -> str:
        attachments = (content["attachment"] for content in self.resource.get("content", ()) if "attachment" in content)
        return "".join(base64.b64decode(attachment["data"]).decode() for attachment in attachments)


class Chart:
    def __init__(self, file: Path, resources: list[Json]) -> None:
        self.file = file
        self.patient = next(resource for resource in resources if resource["resourceType"] == "Patient")
        self.json_characters = sum(
            len(json.dumps(each, separators=(",", ":"), ensure_ascii=False)) for each in resources
        )
        by_url = {f"urn:uuid:{resource['id']}": resource for resource in resources}
        self.facts = [_fact(each, by_url) for each in resources if each["resourceType"] not in BILLING_AND_PROVENANCE]

    @cached_property
    def asked_at(self) -> datetime:
        """Questions are put at the time of the last entry, so that "the past two years" has one meaning."""
        return max(fact.start for fact in self.facts if fact.start)

    @cached_property
    def every_word(self) -> str:
        lines = {line for fact in self.facts for line in (fact.name, *fact.note.splitlines())}
        return "\n".join(lines)


def read_charts(folders: Iterable[Path], id_prefixes: Collection[str]) -> list[Chart]:
    """The patients that the folders hold, of those asked for."""
    files = (file for folder in folders for file in folder.rglob("*.json.gz"))
    charts = {chart.patient["id"]: chart for file in files for chart in _chart_in(file, id_prefixes)}
    return [charts[patient] for patient in sorted(charts)]


def _chart_in(file: Path, id_prefixes: Collection[str]) -> Iterator[Chart]:
    with gzip.open(file, "rt", encoding="utf-8") as text:
        # Synthea writes the patient first, which saves parsing the bundles of others.
        opening = text.read(1000)
        if any(f"urn:uuid:{prefix}" in opening for prefix in id_prefixes):
            yield Chart(file, [entry["resource"] for entry in json.loads(opening + text.read())["entry"]])


def _fact(resource: Json, by_url: dict[str, Json]) -> Fact:
    kind = resource["resourceType"]
    medication = by_url.get(resource.get("medicationReference", {}).get("reference"))
    codings = _codings(medication or resource)
    name = codings[0].get("display", "") if codings else ""
    if kind == "Encounter":
        name = f"{resource['class']['code']} {name}"
    codes = frozenset(coding["code"] for coding in codings)
    return Fact(f"{kind}/{resource['id']}", kind, name, codes, _status(resource), *_span(resource), resource)


def _codings(resource: Json) -> list[Json]:
    for element in _CONCEPTS:
        concept = resource.get(element)
        concept = concept[-1] if isinstance(concept, list) else concept
        if isinstance(concept, dict):
            return concept.get("coding", [])
    return []


def _status(resource: Json) -> str:
    clinical = resource.get("clinicalStatus")
    return clinical["coding"][0]["code"] if clinical else resource.get("status", "")


def _span(resource: Json) -> tuple[datetime | None, datetime | None]:
    period = resource.get("period") or resource.get("performedPeriod") or {}
    start = next((resource[element] for element in _TIMES if element in resource), period.get("start"))
    return _moment(start), _moment(period.get("end"))


def _moment(text: str | None) -> datetime | None:
    # A note and the report that repeats it differ only in their milliseconds.
    return datetime.fromisoformat(text).replace(microsecond=0) if text else None
