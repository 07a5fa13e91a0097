"""Recognising units as UCUM. A unit that might mean two things is left unrecognised."""

import re
from functools import lru_cache

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import LONGEST_CACHED, UCUM
from fhir_mapping.v2.datatypes.text import components

# UCUM to its everyday spellings, which are matched in any case. Each code is also a spelling of itself.
_SPELLINGS = {
    "%": "percent",
    "/min": "bpm beats/min breaths/min 1/min",
    "/uL": "/mm3 cells/ul cells/mm3",
    "/[HPF]": "/hpf",
    "/[LPF]": "/lpf",
    "10*3/uL": "k/ul k/mm3 10^3/ul x10^3/ul x10e3/ul 10e3/ul x10*3/ul thou/ul thousand/ul",
    "10*6/uL": "m/ul m/mm3 10^6/ul x10^6/ul x10e6/ul 10e6/ul x10*6/ul mill/ul million/ul",
    "10*9/L": "10^9/l x10^9/l x10e9/l x10*9/l giga.l-1",
    "10*12/L": "10^12/l x10^12/l x10e12/l x10*12/l tera.l-1",
    "Cel": "°c degc",
    "[degF]": "°f degf",
    "[IU]/L": "iu/l",
    "[IU]/mL": "iu/ml",
    "m[IU]/L": "miu/l",
    "m[IU]/mL": "miu/ml",
    "u[IU]/mL": "uiu/ml",
    "[in_i]": "in inch inches",
    "[lb_av]": "lb lbs pounds",
    "[oz_av]": "oz",
    "U/L": "units/l",
    "a": "yr yrs year years",
    "d": "day days",
    "g": "gm gram grams",
    "g/dL": "gm/dl",
    "h": "hr hrs hour hours",
    "kg/m2": "kg/m^2",
    "mL": "cc",
    "mL/min/{1.73_m2}": "ml/min/1.73m2 ml/min/1.73m^2 ml/min/1.73",
    "min": "mins minute minutes",
    "mm/h": "mm/hr",
    "mm[Hg]": "mmhg",
    "mosm/kg": "",
    "s": "sec secs seconds",
    "ug": "mcg",
    "ug/dL": "mcg/dl",
    "ug/L": "mcg/l",
    "ug/mL": "mcg/ml",
    "wk": "week weeks",
    **dict.fromkeys(("cm", "fL", "kg", "meq", "meq/L", "mg", "mg/dL", "mg/L", "mmol/L", "ng/dL", "ng/L"), ""),
    **dict.fromkeys(("ng/mL", "nmol/L", "pg", "pg/mL", "pmol/L", "umol/L", "L/min", "mL/min"), ""),
}
_BY_SPELLING = {
    spelling: code for code, spellings in _SPELLINGS.items() for spelling in (code.lower(), *spellings.split())
}
# Amperes, giga-counts, henries and siemens are not years, grams, hours and seconds.
_AMBIGUOUS = frozenset({"A", "G", "H", "S"})

# The part of UCUM's grammar that laboratories and pharmacies use.
_METRIC = r"(?:da|[kdcmunpf])?(?:mol|osm|kat|cal|eq|Pa|Hz|m\[Hg\]|m\[H2O\]|\[IU\]|\[iU\]|[gLlmsUV])"
_OTHER = r"min|h|d|wk|mo|a|%|Cel|\[(?:degF|pH|HPF|LPF|in_i|ft_i|lb_av|oz_av|ppm|arb'U|CFU|drp)\]"
_NOTE = r"\{[!-z|~]*\}"
_TERM = rf"(?:(?:(?:{_METRIC}|{_OTHER})(?:-?[1-4])?|10\*-?[0-9]{{1,2}}|[0-9]{{1,4}})(?:{_NOTE})?|{_NOTE})"
_GRAMMAR = re.compile(rf"/?{_TERM}(?:[./](?:{_TERM}|\({_TERM}(?:\.{_TERM})*\)))*")


def unit_of(raw: str, context: Context) -> Json:
    """A Quantity's `unit` as sent, with `system` and `code` if it is recognised."""
    sent, code = _recognised(raw[:LONGEST_CACHED])
    if aliases := context.settings.units:
        code = aliases.get(sent, code)
    if not sent:
        return {}
    return {"unit": sent, "system": UCUM, "code": code} if code else {"unit": sent}


@lru_cache(maxsize=1024)
def _recognised(raw: str) -> tuple[str, str]:
    identifier, words, system = components(raw, 3)
    if identifier.endswith(("10", "/m", "1.73m")) and words[:1].isdigit():
        # An exponent whose caret was not escaped, as in 10^9/L.
        identifier = f"{identifier}^{words}"
    sent = identifier or words
    plain = sent.replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u").replace(" ", "")
    valid = plain if len(plain) < 60 and _GRAMMAR.fullmatch(plain) and (plain == "1" or not plain.isdigit()) else ""
    if (valid and system.upper() == "UCUM") or plain in _AMBIGUOUS:
        return sent, valid
    return sent, _BY_SPELLING.get(plain.lower(), valid)
