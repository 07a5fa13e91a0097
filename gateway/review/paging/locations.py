"""Where a patient is now, from the open encounter."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from gateway.store.charts import ChartReader
from gateway.store.tables import Version

_OPEN = ("arrived", "triaged", "in-progress", "onleave")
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


def places_of(chart: ChartReader) -> list[str]:
    """The names of the patient's place, and of the wards and buildings that it is part of."""
    if not (visit := _open_visit(chart)):
        return []
    stays = (stay for stay in _encounter(visit).location if stay.status == "active" and not stay.period.end)
    return list(dict.fromkeys(name for stay in stays for name in _names(chart, visit.source, stay.location) if name))


def is_within(places: list[str], location: str) -> bool:
    """Whole parts only: `FERNHILL, ICU, 2` is within `ICU` and `fernhill, icu`, and `NICU` is not."""
    return any(_delimited(location) in _delimited(place) for place in places)


def _delimited(place: str) -> str:
    return "".join(f",{part.strip().casefold()}," for part in place.split(","))


def _open_visit(chart: ChartReader) -> Version | None:
    """The latest to begin. A laboratory's feed gives its visits no status, so failing that, the last one heard of."""
    visits = [visit for visit in chart.versions(document="encounters") if _encounter(visit).location]
    if ongoing := next((visit for visit in visits if _encounter(visit).status in _OPEN), None):
        return ongoing
    last = max(visits, key=lambda visit: visit.event, default=None)
    return last if last and _encounter(last).status == "unknown" and not _encounter(last).period.end else None


def _encounter(version: Version) -> _Encounter:
    """Resources are stored as sent. A malformed one says nothing, and must not keep a page from going out."""
    try:
        return msgspec.json.decode(version.content, type=_Encounter)
    except msgspec.ValidationError:
        return _Encounter()


def _names(chart: ChartReader, source: str, place: _Reference) -> Iterator[str]:
    with suppress(msgspec.ValidationError):
        for _ in range(_DEEPEST_PLACE):
            yield place.display
            if not (found := place.reference and chart.referent(source, place.reference)):
                return
            location = msgspec.json.decode(found.content, type=_Location)
            yield location.name
            place = location.part_of
