"""Text, and the components of composite fields."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.wire.escapes import unescape
from fhir_mapping.v2.wire.reader import NULL


def components(raw: str, count: int, separator: str = "^") -> list[str]:
    """Exactly so many components of a field's first repeat, as plain text. A null component is empty."""
    if "~" in raw:
        raw = raw.partition("~")[0]
    parts = raw.split(separator, count)
    if "\\" in raw or NULL in raw:
        parts = ["" if part == NULL else unescape(part).strip() for part in parts]
    elif " " in raw or not raw.isprintable():
        parts = [*map(str.strip, parts)]
    parts += [""] * count
    return parts[:count]


def subcomponents(raw: str, component: int, count: int) -> list[str]:
    """The parts of one component, split before unescaping so that an escaped ampersand stays in its part."""
    parts = raw.partition("~")[0].split("^", component)
    return components(parts[component - 1] if len(parts) >= component else "", count, "&")


def prose(raw: str) -> str:
    """ST, TX or FT, with each repeat on a line of its own. Delimiters that the sender forgot to escape are kept."""
    return "" if raw == NULL else unescape(raw.replace("~", "\n")).rstrip()


def text(raw: str, _: Context) -> str | None:
    return prose(raw).lstrip() or None


def annotation(raw: str, _: Context) -> Json | None:
    return {"text": words} if (words := prose(raw)) else None
