"""What a test is called on a page, and the panel that it is shelved under."""

import re
import tomllib
from importlib.resources import files

from fhir_mapping.wording import short_name

_TABLES = tomllib.loads((files("fhir_mapping.pages") / "panels.toml").read_text("utf-8"))
_SPECIMEN_OF_CODE = {code: specimen for specimen, codes in _TABLES["specimens"].items() for code in codes.split()}
_NAMES_A_SPECIMEN = re.compile(r"urin|fluid|\bcsf\b|stool|feces", re.IGNORECASE)


def series_name(label: str, loinc: str, specimen: str = "") -> str:
    """A test of anything but blood always says so."""
    name, specimen = short_name(label), _SPECIMEN_OF_CODE.get(loinc, specimen)
    is_unsaid = _NAMES_A_SPECIMEN.search(specimen) and not _NAMES_A_SPECIMEN.search(name)
    return f"{name} in {specimen.lower()}" if is_unsaid else name or "Unnamed test"


def panel_of(name: str) -> str:
    fitting = (panel for panel, pattern in _TABLES["panels"].items() if re.search(pattern, name.lower()))
    return str(next(fitting, "Other tests"))
