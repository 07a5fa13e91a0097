"""The words inside FHIR's datatypes."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from fhir_mapping.exact_json import Json

LOINC = "http://loinc.org"

# Control characters would reach a terminal, and direction overrides can make a number read backwards.
_UNPRINTABLE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_SEMANTIC_TAG = re.compile(
    r" ?\((disorder|finding|procedure|situation|substance|organism|person|product|event|environment|occupation"
    r"|regime/therapy|physical object|record artifact|qualifier value|observable entity|morphologic abnormality"
    r"|body structure|dose form|specimen)\)"
)
_LOINC_DETAIL = re.compile(r" \[([^][]*/[^][]*|Entitic \w+|(Mass )?Ratio|Volume Fraction|Score|Reported[.\w]*)\]")


def one_line(text: str) -> str:
    return text.strip() if text.isprintable() else _UNPRINTABLE.sub(" ", text).strip()


def clip(text: str, limit: int) -> str:
    """Cut between words where there are any, since half a number is another number."""
    if len(text) <= limit:
        return text
    return (text[:limit].rpartition(" ")[0] or text[: limit - 1]) + "…"


def slug(text: str, limit: int = 40) -> str:
    """A file name that is safe everywhere."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower())[:limit].strip("-")


@lru_cache(maxsize=1024)
def spaced(name: str) -> str:
    """`bodySite` as `body site`."""
    return re.sub("(?<=[a-z])([A-Z])", r" \1", name).lower()


@lru_cache(maxsize=4096)
def short_name(name: str) -> str:
    """A term without SNOMED's tag, or the part of LOINC's long name that the unit already says."""
    if name.startswith("Glomerular filtration rate") and "predicted" in name:
        return " ".join(["eGFR", *re.findall(r"\((?:MDRD|CKD-EPI)[^()]*\)", name)])
    return _LOINC_DETAIL.sub("", _SEMANTIC_TAG.sub("", name)).replace(" with all children optional", "")


def counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if re.search("[^aeiou]y$", noun) else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def codings(concepts: Any) -> list[Json]:
    """Every coding of a CodeableConcept, or of a list of them."""
    if isinstance(concepts, list):
        return [coding for concept in concepts for coding in codings(concept)]
    found = concepts.get("coding") if isinstance(concepts, dict) else None
    return [coding for coding in found if isinstance(coding, dict)] if isinstance(found, list) else []


def codes(concepts: Any, system: str | None = None) -> list[str]:
    return [str(c["code"]) for c in codings(concepts) if c.get("code") and system in (None, c.get("system"))]


def concept_text(concept: Any) -> str:
    if isinstance(concept, list):
        return "; ".join(filter(None, map(concept_text, concept)))
    if not isinstance(concept, dict):
        return str(concept or "")
    if text := concept.get("text"):
        return str(text)
    candidates = codings(concept) or [concept]
    return next((str(c[part]) for part in ("display", "code") for c in candidates if c.get(part)), "")


def name_text(name: Json) -> str:
    parts = [*(name.get("given") or ()), name.get("family")]
    return " ".join(filter(None, parts)) or str(name.get("text") or "")


def person_name(person: Json) -> str:
    names = person.get("name") or [{}]
    return name_text(next((name for name in names if name.get("use") == "official"), names[0]))
