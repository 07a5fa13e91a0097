"""The Synthea patients that ship with Chartgate, and how they get into a FHIR server."""

import gzip
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from importlib.resources.abc import Traversable

import httpx

from connectors.bounded_http import json_in
from connectors.fhir.outcomes import issues_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json, decode, encode

FIXTURE_SUFFIX = ".json.gz"
FHIR_HEADERS = {"Accept": "application/fhir+json", "Content-Type": "application/fhir+json"}
# A HAPI server that has just started can be slow over its first large transaction.
TIMEOUT = httpx.Timeout(300, connect=5)


@dataclass(frozen=True)
class DemoPatient:
    fixture: str
    resource: Json


def seed(base_url: str) -> list[DemoPatient]:
    """Load each patient in one transaction, so one whom the server already has is there whole."""
    patients = []
    with httpx.Client(headers=FHIR_HEADERS, timeout=TIMEOUT, trust_env=False) as client:
        for patient, entries in fixtures():
            if not _has(client, base_url, patient.resource["id"]):
                _send(client, base_url, patient.fixture, as_transaction(entries))
            patients.append(patient)
    return patients


def fixtures() -> Iterator[tuple[DemoPatient, list[Json]]]:
    """Each patient, with the entries of their bundle."""
    for file in fixture_files():
        entries = decode(gzip.decompress(file.read_bytes()))["entry"]
        yield DemoPatient(file.name.removesuffix(FIXTURE_SUFFIX), _patient(entries)), entries


def fixture_files() -> list[Traversable]:
    found = (file for file in files("chartgate_synthea").iterdir() if file.name.endswith(FIXTURE_SUFFIX))
    return sorted(found, key=lambda file: file.name)


def _patient(entries: list[Json]) -> Json:
    patient: Json = next(entry["resource"] for entry in entries if entry["resource"]["resourceType"] == "Patient")
    return patient


def as_transaction(entries: list[Json]) -> Json:
    puts = [entry | {"request": _put(entry["resource"])} for entry in entries]
    return {"resourceType": "Bundle", "type": "transaction", "entry": puts}


def _put(resource: Json) -> Json:
    return {"method": "PUT", "url": f"{resource['resourceType']}/{resource['id']}"}


def _has(client: httpx.Client, base_url: str, id: str) -> bool:
    """Whatever goes wrong here does so again in sending, which reports it."""
    with suppress(httpx.HTTPError, httpx.InvalidURL):
        return json_in(client.get(f"{base_url}/Patient/{id}")).get("id") == id
    return False


def _send(client: httpx.Client, base_url: str, fixture: str, transaction: Json) -> None:
    where = f"loading {fixture} into {base_url}"
    try:
        response = client.post(base_url, content=encode(transaction))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ChartgateError(where, f"no answer: {error}", "check the URL and that the server is running") from error
    if not response.is_success:
        reasons = "; ".join(issue.text for issue in issues_in(response.content))
        raise ChartgateError(where, f"HTTP {response.status_code}: {reasons or response.reason_phrase}")
    if json_in(response).get("type") != "transaction-response":
        raise ChartgateError(where, "the answer is not a FHIR transaction response", "give the server's FHIR base URL")
