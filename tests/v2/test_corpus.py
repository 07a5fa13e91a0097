"""Public sample messages and the field cases, judged by a reader that shares no code with ours, and by HAPI."""

import re
from base64 import b64decode
from decimal import Decimal

import httpx
import pytest

from fhir_mapping.exact_json import encode
from fhir_mapping.v2 import MessageError, convert, read_header
from tests.v2.messages import FIELD_CASES, split

EMPTY_PID = ("data-absent-x-value", "dr-value", "ed-value", "ft-value", "nr-value", "tm-value")
EMPTY_PID += tuple(f"sn-as-{form}" for form in ("quantity-value", "range-value", "string-value"))
EMPTY_PID += ("sn-as-ratio-value-colon", "sn-as-ratio-value-division")
REFUSED = {f"OBX-to-Observation-{name}" for name in EMPTY_PID}
# The message says that its route is a code of HL7's table 0162, and it is not.
FORCED_ERRORS = [("RDS-O13-02", "Unknown code 'http://terminology.hl7.org/CodeSystem/v2-0162#ADB'")]
UNMAPPED_TYPES = {"ADT^A29", "ADT^A41", "BAR^P01", "DFT^P03", "PPR^PC1", "PPR^PC2", "PPR^PC3", "REF^I12"}


@pytest.fixture(scope="module")
def published(corpus):
    files = sorted((corpus / "hl7v2").glob("*/*.hl7"))
    return [(file.stem, raw) for file in files for raw in split(file.read_bytes())]


@pytest.fixture(scope="module")
def supported(published):
    """Those that were refused are given a record number, so that their content is tested too."""
    numbered = [(name, with_record_number(raw) if name in REFUSED else raw) for name, raw in published]
    return [(name, raw) for name, raw in numbered if read_header(raw).type not in UNMAPPED_TYPES]


@pytest.fixture(scope="module")
def bundles(supported):
    cases = [(file.stem, raw) for file in sorted(FIELD_CASES.glob("*.hl7")) for raw in split(file.read_bytes())]
    return [(name, encode(convert(raw).bundle())) for name, raw in supported + cases]


def with_record_number(raw):
    return re.sub(rb"(?<=[\r\n])PID(\|[^|\r\n]*){0,3}", b"PID|1||7001^^^FERNHILL^MR", raw)


def test_every_message_converts_or_is_refused_for_naming_no_patient(published):
    refused, unmapped = {}, set()
    for name, raw in published:
        try:
            if not convert(raw).supported:
                unmapped.add(read_header(raw).type)
        except MessageError as error:
            refused[name] = error.where
    assert len(published) == 196
    assert refused == dict.fromkeys(REFUSED, "PID[1]-3")
    assert unmapped == UNMAPPED_TYPES


def observed_values(raw):
    rows = [line.split("|") for line in re.split(r"[\r\n]+", raw.decode()) if line.startswith("OBX|")]
    return [(row[2].split("^")[0], repeat) for row in rows if len(row) > 5 for repeat in row[5].split("~")]


def leaves(node, inside_value=False):
    """Every string and number within a `value[x]` of an Observation, or within an attachment."""
    if isinstance(node, list):
        for item in node:
            yield from leaves(item, inside_value)
    elif isinstance(node, dict):
        for name, child in node.items():
            if name == "data":
                yield from (child, b64decode(child).decode(errors="replace"))
            elif name != "extension":
                yield from leaves(child, inside_value or name == "attachment" or bool(re.match("value[A-Z]", name)))
    elif inside_value:
        yield node


def words(text):
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\\(\.\w+|[A-Z])\\", " ", text)))


def expected_parts(kind, value):
    parts = value.split("^")
    if kind in ("CE", "CWE"):
        return parts[:1] + parts[3:4] if parts[0] else parts[1:2]
    if kind == "ED":
        return parts[4:]
    if kind == "RP":
        return parts[:1]
    return parts if kind in ("SN", "NR", "DR") else [value]


def is_found(kind, part, found):
    if re.fullmatch(r"[+-]?[0-9.]*[0-9]", part) and kind in ("NM", "SN", "NR") and Decimal(part) in found:
        return True
    texts = [leaf for leaf in found if isinstance(leaf, str)]
    if kind in ("DT", "TS", "DR", "TM"):
        return any(re.sub(r"\D", "", text).startswith(re.match(r"\d*", part)[0]) for text in texts)
    return any(words(part) in words(str(leaf)) for leaf in found)


def test_every_observed_value_reaches_the_output(supported):
    lost, checked = [], 0
    for name, raw in supported:
        found = list(leaves(convert(raw).bundle()))
        for kind, value in observed_values(raw):
            parts = [part for part in expected_parts(kind, value) if words(part)]
            checked += bool(parts)
            lost += [(name, kind, part) for part in parts if not is_found(kind, part, found)]
    assert lost == []
    assert checked == 721


def test_hapi_validator_finds_no_error(bundles, errors_by_hapi):
    assert [(name, error["message"]) for name, bundle in bundles for error in errors_by_hapi(bundle)] == FORCED_ERRORS


def test_hapi_server_accepts_every_bundle(bundles, hapi_url):
    with httpx.Client(headers={"Content-Type": "application/fhir+json"}, timeout=120, trust_env=False) as client:
        responses = [(name, client.post(hapi_url, content=bundle)) for name, bundle in bundles]
    assert [(name, response.text) for name, response in responses if response.status_code != 200] == []
