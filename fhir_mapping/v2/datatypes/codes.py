"""Coded fields: CE, CWE and CNE, and the HL7 tables that FHIR replaces with its own codes."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.text import components
from fhir_mapping.v2.problems import OddValue
from fhir_mapping.v2.settings import LOINC_CODE

LOINC = "http://loinc.org"
UCUM = "http://unitsofmeasure.org"
TERMINOLOGY = "http://terminology.hl7.org/CodeSystem/"
LONGEST_CACHED = 500
"""Longer fields bypass the caches, which are then bounded in bytes as well as in entries."""

# HL7 table 0396, and the spellings that senders use instead.
_SYSTEMS = {
    name: system
    for system, names in {
        LOINC: "LN LOINC",
        "http://snomed.info/sct": "SCT SNOMED SNOMEDCT SNOMED-CT",
        "http://www.nlm.nih.gov/research/umls/rxnorm": "RXNORM RXN",
        "http://hl7.org/fhir/sid/ndc": "NDC",
        "http://hl7.org/fhir/sid/cvx": "CVX HL70292",
        "http://hl7.org/fhir/sid/icd-10": "I10 ICD10 ICD-10",
        "http://hl7.org/fhir/sid/icd-10-cm": "I10C ICD10CM ICD-10-CM",
        "http://www.cms.gov/Medicare/Coding/ICD10": "I10P ICD10PCS ICD-10-PCS",
        "http://hl7.org/fhir/sid/icd-9-cm": "I9 I9C I9CDX I9CP ICD9 ICD-9 ICD-9-CM",
        "http://www.ama-assn.org/go/cpt": "C4 CPT CPT4",
        "http://www.whocc.no/atc": "WC ATC",
        "http://fdasis.nlm.nih.gov": "UNII",
        "http://ncicb.nci.nih.gov/xml/owl/EVS/Thesaurus.owl": "NCIT",
        "urn:oid:2.16.840.1.113883.6.238": "CDCREC",
        # Only tables that HL7 itself defines: a user-defined one holds the site's own codes.
        **{f"{TERMINOLOGY}v2-{table}": f"HL7{table}" for table in ("0136", "0162", "0163", "0371", "0487", "0550")},
    }.items()
    for name in names.split()
}


def concept(raw: str, context: Context) -> Json | None:
    """Both codes of a CWE. Its text is the original text, else a display, else a code that stands alone."""
    codings, words = (_cached if len(raw) <= LONGEST_CACHED else _parsed)(raw, context.sender)
    if not codings:
        return {"text": words} if words else None
    copies = [*map(dict.copy, codings)]
    return {"coding": copies, "text": words} if words else {"coding": copies}


def _parsed(raw: str, sender: str) -> tuple[tuple[Json, ...], str]:
    parts = components(raw, 9)
    codings = tuple(_coding(parts[at], parts[at + 1], parts[at + 2], sender) for at in (0, 3) if parts[at])
    return codings, parts[8] or parts[1] or parts[4] or ("" if parts[2] else parts[0])


_cached = lru_cache(maxsize=4096)(_parsed)


def _coding(code: str, display: str, system_name: str, sender: str) -> Json:
    coding = {"code": " ".join(code.split())}
    system = _SYSTEMS.get(system_name.upper())
    if system == LOINC and not (LOINC_CODE.fullmatch(code) or code.startswith(("LA", "LP"))):
        system = None
    if system == TERMINOLOGY + "v2-0136" and code not in ("Y", "N"):
        system = None
    if system_name:
        coding = {"system": system or f"urn:chartgate:v2:codes:{quote(sender, '@')}:{quote(system_name, '')}", **coding}
    # HL7's own systems fix their displays, so the sender's wording goes in the concept's text alone.
    if display and not (system or "").startswith(TERMINOLOGY):
        coding["display"] = display
    return coding


def test_code(raw: str, context: Context) -> Json | None:
    """A concept, led by the LOINC code that the sender's settings give for it."""
    found = concept(raw, context)
    if found and "system" not in (first := found.get("coding", [{}])[0]) and _is_surely_loinc(first.get("code", "")):
        first["system"] = LOINC
    if found and (aliases := context.settings.codes):
        codings = found.get("coding", [])
        known = [aliases[name] for name in [coding["code"] for coding in codings] or [found["text"]] if name in aliases]
        if known and known[0] != loinc_of(found):
            found["coding"] = [{"system": LOINC, "code": known[0]}, *codings]
    return found


def _is_surely_loinc(code: str) -> bool:
    """Senders leave out the system. A local code is unlikely to have both LOINC's form and its check digit."""
    if not (LOINC_CODE.fullmatch(code) and len(code) > 4):
        return False
    digits = map(int, reversed(code.replace("-", "")))
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def loinc_of(found: Json) -> str:
    for coding in found.get("coding", ()):
        if coding.get("system") == LOINC:
            return str(coding["code"])
    return ""


def key_of(raw: str) -> str:
    """A CWE as part of a resource's key: its code, else its alternate code, else its words."""
    code, words, _, alternate, alternate_words, *_rest, original = components(raw, 9)
    return code or alternate or words or alternate_words or original


def standard(system: str, code: str) -> Json:
    """A concept from one of HL7's own code systems, such as `v2-0203`."""
    return {"coding": [{"system": TERMINOLOGY + system, "code": code}]}


def from_table(table: Mapping[str, Any]) -> Callable[[str, Context], Any]:
    """Translates a code. One that the table maps to None is known, and says nothing."""

    def translate(raw: str, _: Context) -> Any:
        code = raw if raw in table else components(raw, 1)[0].upper()
        if code and code not in table:
            raise OddValue("not a code of this field's table")
        return table.get(code)

    return translate


def concept_from(system: str, table: Mapping[str, str]) -> Callable[[str, Context], Json | None]:
    """Translates a code into one of HL7's code systems, and keeps any other as it was sent."""

    def translate(raw: str, context: Context) -> Json | None:
        code = table.get(raw) or table.get(components(raw, 1)[0].upper())
        return standard(system, code) if code else concept(raw, context)

    return translate


def unchanged(codes: str) -> dict[str, str]:
    """A table in which each of these codes stands for itself."""
    return {code: code for code in codes.split()}


yes_or_no = from_table({"Y": True, "YES": True, "N": False, "NO": False, "U": None, "UNK": None})
