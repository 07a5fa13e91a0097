"""Small invented records, and short ways to put them in a store and look at it."""

import time
from datetime import timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path

from sqlmodel import select

from connectors.files import messages_in
from fhir_mapping.exact_json import decode, encode
from fhir_mapping.pages.markdown import markdown
from gateway.access.policy import GATEWAY, Principal
from gateway.agents.runs import work_off
from gateway.memory.tree import read_path
from gateway.review.authored import list_authored
from gateway.store.directory import find_chart, list_charts
from gateway.sync.charting import Tally
from gateway.sync.exporting import export_chart
from gateway.sync.hl7v2.inbox import Inbox
from gateway.sync.importing import Import
from gateway.sync.inputs import Inputs

FIELD_CASES = Path(__file__).parent / "field_cases"
SYNTHEA = Path(__file__).parents[1] / "fixtures/synthea"
OPERATOR = Principal("tester", "operator")
CLINICIAN = Principal("Dr Tester", "clinician")
MRN_SYSTEM = "urn:oid:2.999.1"
_numbers = count(1)


def mrn(value, system=MRN_SYSTEM, kind="MR"):
    coding = {"system": "http://terminology.hl7.org/CodeSystem/v2-0203", "code": kind}
    return {"type": {"coding": [coding]}, "system": system, "value": value}


def patient(id="ada", number="1001", family="Quill", born="1950-04-05", **elements):
    facts = {"identifier": [mrn(number)], "name": [{"family": family, "given": ["Ada"]}], "birthDate": born}
    return {"resourceType": "Patient", "id": id, **facts, **elements}


def potassium(id="k1", value="4.1", at="2020-01-01T08:00:00Z", of="Patient/ada", **elements):
    return {
        "resourceType": "Observation",
        "id": id,
        "status": "final",
        "category": [{"coding": [{"code": "laboratory"}]}],
        "code": {"coding": [{"system": "http://loinc.org", "code": "2823-3", "display": "Potassium"}]},
        "subject": {"reference": of},
        "effectiveDateTime": at,
        "valueQuantity": {"value": Decimal(value), "unit": "mmol/L"},
        **elements,
    }


def bundle(*resources):
    entries = [each if "resource" in each else {"resource": each} for each in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def pid(number="1001", born="19500405", numbers=None):
    return f"PID|1||{numbers or f'{number}^^^HOSP&2.999.1&ISO^MR'}||Quill^Ada||{born}|F"


def hl7(kind, at, *segments, control_id=None, sender="LAB|FERNHILL", header_tail="P|2.5.1"):
    msh = f"MSH|^~\\&|{sender}|GATEWAY||{at:%Y%m%d%H%M%S%z}||{kind}|{control_id or next(_numbers)}|{header_tail}"
    return "\r".join([msh, *segments, ""]).encode()


def oru(at, value="6.8", *, order="F1", status="F", flag="", patient_segment=None, **header):
    collected, reported = (f"{moment:%Y%m%d%H%M%S%z}" for moment in (at - timedelta(minutes=30), at))
    obr = f"OBR|1||{order}^LAB|CHEM^Chemistry^L|||{collected}{'|' * 15}{reported}|||{status}"
    obx = f"OBX|1|NM|2823-3^Potassium^LN||{value}|mmol/L||{flag}|||{status}"
    return hl7("ORU^R01", at, patient_segment or pid(), obr, obx, **header)


def import_paths(store, *paths, source="files", notify=print):
    total = Tally()
    for step in Import(store, OPERATOR, source, notify).steps(Inputs(list(paths))):
        for name in vars(total):
            setattr(total, name, getattr(total, name) + getattr(step, name))
    return total


def load(store, *resources, source="files"):
    file = store.home.path.parent / f"bundle-{next(_numbers)}.json"
    file.write_bytes(encode(bundle(*resources)))
    return import_paths(store, file, source=source)


def receive(store, *messages):
    inbox = Inbox(store, GATEWAY, is_live=True)
    return inbox.commit([inbox.prepare(message) for message in messages])


def field_case(number):
    (file,) = FIELD_CASES.glob(f"{number:02}-*")
    return file


def field_case_messages(number):
    return list(messages_in(field_case(number)))


run_agents = work_off


def alerts(store):
    return list_authored(store, CLINICIAN, "alerts", "open")


def notes(store):
    return list_authored(store, CLINICIAN, "drafts")


def charts(store):
    return list_charts(store, OPERATOR)


def resources(store, who, type=None):
    found = map(decode, export_chart(store, OPERATOR, find_chart(store, who)))
    return [resource for resource in found if type in (None, resource["resourceType"])]


def values(store, who):
    current = (found for found in resources(store, who, "Observation") if found["status"] != "entered-in-error")
    return sorted(str(observation["valueQuantity"]["value"]) for observation in current)


def text(store, path):
    return markdown(read_path(store, OPERATOR, path))


def rows(store, model, **columns):
    with store.database.snapshot() as session:
        return list(session.exec(select(model).filter_by(**columns)))


def eventually(look, seconds=40):
    """A look that starts a process must not starve what it waits for, so the pause is as long as the look was."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if found := look():
            return found
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(min(max(time.monotonic() - began, 0.05), 1))
