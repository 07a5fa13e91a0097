"""Names, addresses, telephone numbers, staff and places. Staff and places are references by display and identifier."""

from collections.abc import Callable
from itertools import compress

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.identifiers import identifier, system_of
from fhir_mapping.v2.datatypes.text import components, subcomponents

# HL7 tables 0200, 0190, 0201 and 0202.
_NAME_USES = {
    "L": "official",
    "R": "official",
    "D": "usual",
    "M": "maiden",
    "N": "nickname",
    "BAD": "old",
    "NOUSE": "old",
    "MSK": "anonymous",
    "NAV": "temp",
    "TEMP": "temp",
}
_ADDRESS_USES = {"H": "home", "B": "work", "O": "work", "C": "temp", "BA": "old", "BI": "billing"}
_ADDRESS_PARTS = ("line", "city", "district", "state", "postalCode", "country")
_TELECOM_USES = {"PRN": "home", "WPN": "work", "PRS": "mobile"}
_TELECOM_SYSTEMS = {"FX": "fax", "BP": "pager", **dict.fromkeys(("MD", "SAT", "TDD", "TTY"), "other")}


def _first_part(raw: str, number: int, component: str) -> str:
    return subcomponents(raw, number, 1)[0] if "&" in component else component


def _whole_text(raw: str, component: str) -> str:
    """A surname or street. Its later subcomponents repeat parts of the first, unless the ampersand is just text."""
    if "&" not in component or " & " in component:
        return component
    whole, *parts = subcomponents(raw, 1, 5)
    return whole or " ".join(filter(None, parts))


def human_name(raw: str, _: Context) -> Json | None:
    """XPN."""
    family, given, middle, suffix, prefix, degree, kind = components(raw, 7)
    name: Json = {}
    if family := _whole_text(raw, family):
        name["family"] = family
    if given or middle:
        name["given"] = [*filter(None, (given, middle))]
    if prefix:
        name["prefix"] = [prefix]
    if suffix or degree:
        name["suffix"] = [*filter(None, (suffix, degree))]
    if name and kind in _NAME_USES:
        name["use"] = _NAME_USES[kind]
    return name or None


def address(raw: str, _: Context) -> Json | None:
    """XAD."""
    street, other, city, state, postal_code, country, kind, _place, county = components(raw, 9)
    lines = [*filter(None, (_whole_text(raw, street), other))]
    parts = (lines, city, county.partition("&")[0], state, postal_code, country)
    found: Json = dict(compress(zip(_ADDRESS_PARTS, parts, strict=True), parts))
    if found and kind in _ADDRESS_USES:
        found["use"] = _ADDRESS_USES[kind]
    return found or None


def telecom(default_use: str) -> Callable[[str, Context], Json | None]:
    """XTN."""

    def convert(raw: str, _: Context) -> Json | None:
        written, use, equipment, email, country, area, local, extension, *_rest, unformatted = components(raw, 12)
        use = "mobile" if equipment == "CP" else _TELECOM_USES.get(use, default_use)
        if local:
            parts = (country and "+" + country.lstrip("+"), area, local, extension and "x" + extension)
            written = " ".join(filter(None, parts))
        if not (value := written or unformatted or email):
            return None
        if email and equipment.upper() in ("INTERNET", "X.400"):
            value = email
        system = "email" if "@" in value else _TELECOM_SYSTEMS.get(equipment, "phone")
        return {"system": system, "value": value, "use": use}

    return convert


def practitioner(raw: str, context: Context) -> Json | None:
    """XCN."""
    number, family, given, middle, suffix, prefix, _, _, authority = components(raw, 9)
    found: Json = {}
    if display := " ".join(filter(None, (prefix, given, middle, _first_part(raw, 2, family), suffix))):
        found["display"] = display
    if number:
        name, universal_id, id_type = subcomponents(raw, 9, 3) if "&" in authority else (authority, "", "")
        found["identifier"] = identifier(number, system_of(name, universal_id, id_type, context))
    return found or None


def place(raw: str, _: Context) -> Json | None:
    """PL, from the facility down to the bed."""
    parts = components(raw, 9)
    if "&" in raw:
        parts = [part.partition("&")[0] for part in parts]
    unit, room, bed, facility, _status, _kind, building, floor, description = parts
    display = ", ".join(filter(None, (facility, building, floor, unit, room, bed))) or description
    return {"display": display} if display else None


def organisation(raw: str, _: Context) -> Json | None:
    """XON."""
    return {"display": name} if (name := components(raw, 1)[0]) else None


def named(raw: str, _: Context) -> Json | None:
    """A CWE that names a manufacturer, a laboratory or a device."""
    code, words = components(raw, 2)
    return {"display": words or code} if words or code else None


def inside(
    name: str, convert: Callable[[str, Context], object], beside: Callable[[], Json] = dict
) -> Callable[[str, Context], Json | None]:
    """Wraps a value in the element that holds it, as a participant holds its individual beside its type."""

    def convert_and_wrap(raw: str, context: Context) -> Json | None:
        return {**beside(), name: value} if (value := convert(raw, context)) else None

    return convert_and_wrap
