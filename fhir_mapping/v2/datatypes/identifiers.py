"""Identifiers (CX and EI), and the systems that their assigning authorities stand for."""

import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import quote

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import LONGEST_CACHED, standard
from fhir_mapping.v2.datatypes.text import components, subcomponents
from fhir_mapping.v2.settings import URI

# HL7 table 0203, as far as FHIR R4 knows it.
IDENTIFIER_TYPES = frozenset(
    """ACSN AM AMA AN ANC AND ANON ANT APRN ASID BA BC BCT BR BRN BSNR CC CONM CY CZ DDS DEA DFN DI DL DN DO DP DPM DR
    DS EI EN ESN FI FILL GI GL GN HC IND JHN LACSN LANR LI LN LR MA MB MC MCD MCN MCR MCT MD MI MR MRT MS NBSNR NCT NE
    NH NI NII NIIP NP NPI OD PA PC PCN PE PEN PI PLAC PN PNT PPIN PPN PRC PRN PT QA RI RN RPH RR RRI RRP SID SL SN SP
    SR SS TAX TN TPR U UPIN USID VN VP VS WC WCN WP XX""".split()  # noqa: SIM905
)
# Words that senders put where the authority belongs. Two hospitals that both say "MRN" share no numbers.
_GENERIC_NAMES = frozenset({"MR", "MRN", "PI", "PT", "PID", "ID", "L", "LOCAL", "MPI", "HOSP", "HOSPITAL", "UNKNOWN"})
_OID = re.compile(r"[0-2](?:\.(?:0|[1-9][0-9]*+)){2,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def system_of(name: str, universal_id: str, id_type: str, context: Context) -> str:
    """The identifier system for an assigning authority (HD), or empty if none is given."""
    if not (name or universal_id):
        return ""
    if (aliases := context.settings.authorities) and (
        alias := (name and aliases.get(name)) or (universal_id and aliases.get(universal_id))
    ):
        return alias
    return _system(name[:LONGEST_CACHED], universal_id[:LONGEST_CACHED], id_type[:8], context.sender)


@lru_cache(maxsize=1024)
def _system(name: str, universal_id: str, id_type: str, sender: str) -> str:
    id_type = id_type.upper()
    if id_type in ("ISO", "") and _OID.fullmatch(universal_id or name):
        return f"urn:oid:{universal_id or name}"
    if id_type in ("UUID", "GUID") and _UUID.fullmatch(universal_id.lower()):
        return f"urn:uuid:{universal_id.lower()}"
    uri = universal_id or name
    if URI.fullmatch(uri) and (id_type == "URI" or uri.startswith(("http://", "https://", "urn:"))):
        return uri
    if not universal_id and (name.upper() in _GENERIC_NAMES or name.isdigit()):
        return sender_system(sender, name)
    # Two laboratories may share a name and differ only in their CLIA number.
    return f"urn:chartgate:v2:authority:{quote(name, '')}:{quote(universal_id, '')}".rstrip(":")


def sender_system(sender: str, name: str) -> str:
    """The system of numbers that mean something only to this sender."""
    return f"urn:chartgate:v2:sender:{quote(sender, '@')}:{quote(name, '')}".rstrip(":")


def identifier(value: str, system: str, kind: str = "") -> Json:
    found: Json = {"system": system, "value": value} if system else {"value": value}
    if kind:
        found["type"] = standard("v2-0203", kind) if kind in IDENTIFIER_TYPES else {"text": kind}
    return found


def authority_of(cx: str, name: str) -> list[str]:
    """CX-4 as its three parts, given the component as plain text, which is all that most senders give."""
    return subcomponents(cx, 4, 3) if "&" in name else [name, "", ""]


def extended_id(default_kind: str) -> Callable[[str, Context], Json | None]:
    """CX."""

    def convert(raw: str, context: Context) -> Json | None:
        value, _, _, authority, kind = components(raw, 5)
        name, universal_id, id_type = authority_of(raw, authority)
        return (
            identifier(value, system_of(name, universal_id, id_type, context), kind or default_kind) if value else None
        )

    return convert


def entity_id(kind: str = "") -> Callable[[str, Context], Json | None]:
    """EI."""

    def convert(raw: str, context: Context) -> Json | None:
        value, name, universal_id, id_type = components(raw, 4)
        return identifier(value, system_of(name, universal_id, id_type, context), kind) if value else None

    return convert


def entity_key(raw: str) -> str:
    """An EI as part of a resource's key. It does not depend on settings, so that adding an alias moves no result."""
    value, name, universal_id = components(raw, 3)
    return f"{value}^{name or universal_id}" if value else ""
