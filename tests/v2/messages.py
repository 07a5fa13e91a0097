"""Writing small messages, and applying them in order as a store would."""

import io
from base64 import b64decode
from pathlib import Path

from fhir_mapping.exact_json import encode
from fhir_mapping.v2 import SenderSettings, convert, split_messages

FIELD_CASES = Path(__file__).parents[1] / "field_cases"
PID = "PID|1||7001^^^FERNHILL^MR||Ashby^Nora||19710304|F"
OBR = "OBR|1||F1^LAB|CHEM^Chemistry^L|||202502110815"
POTASSIUM = "2823-3^Potassium^LN"


def segment(name, fields):
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))])


def message(kind, *segments, time="20250211093000-0500", sender="LAB|FERNHILL", version="2.5.1"):
    return "\r".join([f"MSH|^~\\&|{sender}|GATEWAY|CLINIC|{time}||{kind}|C1|P|{version}", *segments, ""]).encode()


def obx(value, kind="NM", code=POTASSIUM, unit="mmol/L", status="F", **others):
    """Other fields go by number, as in `f8="HH"`."""
    numbered = {int(name[1:]): content for name, content in others.items()}
    return segment("OBX", {1: "1", 2: kind, 3: code, 5: value, 6: unit, 11: status} | numbered)


def oru(*segments, **header):
    return message("ORU^R01", PID, OBR, *segments, **header)


def split(content):
    return list(split_messages(io.BytesIO(content)))


def field_case(number):
    (file,) = FIELD_CASES.glob(f"{number:02}-*.hl7")
    return split(file.read_bytes())


def attachment_text(document, position=0):
    return b64decode(document["content"][position]["attachment"]["data"]).decode()


def code_of(concept):
    return concept["coding"][0]["code"]


class Chart:
    """The current resources after some messages. Checks on the way that each change is pure and repeatable."""

    def __init__(self, *messages, settings=None):
        self.resources = {}
        self.notices = []
        self._as_of = {}
        for raw in messages:
            conversion = convert(raw, settings or SenderSettings())
            self.notices += conversion.notices
            for part in conversion.patients:
                for change in part.changes:
                    self._apply(change)

    def _apply(self, change):
        key = f"{change.type}/{change.id}"
        if change.as_of and change.as_of < self._as_of.get(key, ""):
            return
        previous = self.resources.get(key)
        before = encode(previous)
        resource = change.apply(previous)
        assert encode(previous) == before
        if resource:
            assert change.apply(resource) == resource
            self.resources[key] = resource
            self._as_of[key] = change.as_of or self._as_of.get(key, "")

    def all(self, kind):
        return [resource for resource in self.resources.values() if resource["resourceType"] == kind]

    def one(self, kind):
        (resource,) = self.all(kind)
        return resource

    def at(self, reference):
        return self.resources[reference["reference"]]

    def values(self, observations=None):
        """Each quantity as it would be written in JSON."""
        observations = self.all("Observation") if observations is None else observations
        return [encode(each["valueQuantity"]["value"]).decode() for each in observations]

    def noticed(self, kind):
        return [notice.where for notice in self.notices if notice.kind == kind]
