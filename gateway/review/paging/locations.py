"""Where a patient is now, from the open encounter."""

from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter

import msgspec
from msgspec import Struct
from sqlmodel import col, select

from connectors.from_fhir.visits import UNDER_WAY
from gateway.store.charts import ChartReader
from gateway.store.tables import Version

_DEEPEST_PLACE = 6


class _Period(Struct, frozen=True):
    end: str = ""


class _Reference(Struct, frozen=True):
    reference: str = ""
    display: str = ""


class _Stay(Struct):
    location: _Reference
    status: str = "active"
    period: _Period = _Period()


class _Encounter(Struct):
    status: str = "unknown"
    period: _Period = _Period()
    location: list[_Stay] = []


class _Location(Struct, rename="camel"):
    name: str = ""
    part_of: _Reference = _Reference()


class _Visit(Struct):
    source: str
    event: str
    encounter: _Encounter


_decode_encounter = msgspec.json.Decoder(_Encounter).decode


def places_of(chart: ChartReader) -> list[str]:
    """The names of the patient's place, and of the wards and buildings that it is part of."""
    if not (visit := _open_visit(chart)):
        return []
    stays = (stay for stay in visit.encounter.location if stay.status == "active" and not stay.period.end)
    return list(dict.fromkeys(name for stay in stays for name in _names(chart, visit.source, stay.location) if name))


def is_within(places: list[str], location: str) -> bool:
    """Whole parts only: `FERNHILL, ICU, 2` is within `ICU` and `fernhill, icu`, and `NICU` is not."""
    return any(_delimited(location) in _delimited(place) for place in places)


def _delimited(place: str) -> str:
    return "".join(f",{part.strip().casefold()}," for part in place.split(","))


def _open_visit(chart: ChartReader) -> _Visit | None:
    """The latest to begin. A laboratory's feed gives its visits no status, so failing that, the last one heard of."""
    last = None
    for visit in _placed_visits(chart):
        if visit.encounter.status in UNDER_WAY:
            return visit
        last = visit if last is None or visit.event > last.event else last
    return last if last and last.encounter.status == "unknown" and not last.encounter.period.end else None


def _placed_visits(chart: ChartReader) -> Iterator[_Visit]:
    """Newest first. As plain rows, since this is read for every page of a chart that may have thousands."""
    records = [record.id for record in chart.records] if chart.principal.may("read", "encounters") else []
    query = select(Version.source, Version.event, Version.content, Version.at).where(col(Version.record).in_(records))
    rows = chart.session.connection().execute(query.filter_by(current=True, document="encounters")).all()
    for source, event, content, _ in sorted(rows, key=itemgetter(3), reverse=True):
        # Resources are stored as sent. A malformed one says nothing, and must not keep a page from going out.
        with suppress(msgspec.ValidationError):
            if (encounter := _decode_encounter(content)).location:
                yield _Visit(source, event, encounter)


def _names(chart: ChartReader, source: str, place: _Reference) -> Iterator[str]:
    with suppress(msgspec.ValidationError):
        for _ in range(_DEEPEST_PLACE):
            yield place.display
            if not (found := place.reference and chart.referent(source, place.reference)):
                return
            location = msgspec.json.decode(found.content, type=_Location)
            yield location.name
            place = location.part_of
