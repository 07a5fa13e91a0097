"""A record as it stood at an earlier time, as far as its own dates tell."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from fhir_mapping.exact_json import Json
from fhir_mapping.placement import has_ended, label_of, time_of
from fhir_mapping.times import instant

_KNOWN_FROM = ("issued", "recordedDate", "authoredOn", "dateAsserted")
_ACTIVE = {"coding": [{"system": "http://terminology.hl7.org/CodeSystem/condition-clinical", "code": "active"}]}
# An order seldom says when it ended. We take it to have lasted this long, or until its renewal.
_SHORTEST_COURSE = timedelta(days=7)
_LONGEST_REPEAT = timedelta(days=400)


def rewound(resource: Json, moment: datetime, orders: Sequence[Json]) -> Json | None:
    """None if it was yet to be known. `orders` is all of the chart's MedicationRequests, of any time."""
    if any(_is_after(time, moment) for time in (time_of(resource), *map(resource.get, _KNOWN_FROM))):
        return None
    match resource["resourceType"]:
        case "Patient" if _is_after(resource.get("deceasedDateTime"), moment):
            return _without(resource, "deceasedDateTime")
        case "Condition" if _is_after(resource.get("abatementDateTime"), moment):
            return _without(resource, "abatementDateTime") | {"clinicalStatus": _ACTIVE}
        case "Encounter" if _is_after(_end(resource.get("period")), moment):
            started = {"status": "in-progress", "period": _without(resource["period"], "end")}
            return _without(resource, "hospitalization") | started
        case "MedicationRequest" if resource.get("status") != "cancelled" and has_ended(resource):
            return resource | {"status": "active"} if _was_running(resource, moment, orders) else resource
    return resource


def _was_running(order: Json, moment: datetime, orders: Sequence[Json]) -> bool:
    request, written = order.get("dispenseRequest"), instant(time_of(order))
    if end := _end(request.get("validityPeriod") if isinstance(request, dict) else None):
        return _is_after(end, moment)
    if not written:
        return False
    same_drug = (instant(time_of(each)) for each in orders if label_of(each) == label_of(order))
    renewed = min((at for at in same_drug if at and written < at <= written + _LONGEST_REPEAT), default=None)
    return moment < (renewed or written + _SHORTEST_COURSE)


def _end(period: object) -> object:
    return period.get("end") if isinstance(period, dict) else None


def _is_after(time: object, moment: datetime) -> bool:
    if not (isinstance(time, str) and (then := instant(time))):
        return False
    # A day with no time is one of the site's days, as `moment` is.
    return then > moment if "T" in time else then.date() > moment.date()


def _without(element: Json, name: str) -> Json:
    return {key: value for key, value in element.items() if key != name}
