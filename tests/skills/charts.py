"""Invented clinical resources, dated back from the tests' clock."""

from datetime import timedelta
from decimal import Decimal
from itertools import count

from connectors.contracts import Citation
from connectors.from_fhir.labs import lab_result
from skills.arithmetic.limits import ANALYTES
from skills.tables import Tables
from tests.fixtures import Clock

NOW = Clock().now
VITALS = {
    "breaths": ("9279-1", "/min"),
    "saturation": ("59408-5", "%"),
    "flow": ("3151-8", "L/min"),
    "systolic": ("8480-6", "mm[Hg]"),
    "pulse": ("8867-4", "/min"),
    "celsius": ("8310-5", "Cel"),
    "fahrenheit": ("8310-5", "[degF]"),
    "avpu": ("67775-7", None),
}
_ids = count(1)


def ago(**duration):
    return NOW - timedelta(**duration)


def resource(type, **elements):
    return {"resourceType": type, "id": f"r{next(_ids)}", "subject": {"reference": "Patient/ada"}, **elements}


def coded(loinc, value, unit):
    code = {"code": {"coding": [{"system": "http://loinc.org", "code": loinc}]}}
    if unit is None:
        return code | {"valueCodeableConcept": {"text": value}}
    number = str(value).lstrip("<>=")
    comparator = {"comparator": sign} if (sign := str(value).removesuffix(number)) else {}
    return code | {"valueQuantity": {"value": Decimal(number), "unit": unit, **comparator}}


def observation(loinc, value, unit, at=NOW, flag="", category="laboratory", **elements):
    flags = {"interpretation": [{"coding": [{"code": flag}]}]} if flag else {}
    facts = {"status": "final", "category": [{"coding": [{"code": category}]}], "effectiveDateTime": at.isoformat()}
    return resource("Observation", **facts | coded(loinc, value, unit) | flags | elements)


def vitals(at=NOW, **values):
    return [observation(VITALS[name][0], v, VITALS[name][1], at, category="vital-signs") for name, v in values.items()]


def pressure(systolic, diastolic, at=NOW, unit="mm[Hg]"):
    parts = [coded("8480-6", systolic, unit), coded("8462-4", diastolic, unit)]
    panel = observation("85354-9", 0, "", at, category="vital-signs", component=parts)
    del panel["valueQuantity"]
    return panel


def creatinine(value, unit="mg/dL", **age):
    return observation("2160-0", value, unit, ago(**age))


def problem(name, days=30):
    return resource("Condition", code={"text": name}, onsetDateTime=ago(days=days).isoformat())


def order(drug, **elements):
    facts = {"status": "active", "authoredOn": "2025-01-10T12:00:00Z", "medicationCodeableConcept": {"text": drug}}
    return resource("MedicationRequest", **facts | elements)


def dispensed(drug, days_ago, supply=30, **elements):
    facts = {"status": "completed", "whenHandedOver": ago(days=days_ago).isoformat()}
    supplied = {"daysSupply": {"value": supply}} if supply else {}
    return resource("MedicationDispense", medicationCodeableConcept={"text": drug}, **facts | supplied | elements)


def given(drug, status="completed", **age):
    facts = {"status": status, "effectiveDateTime": ago(**age).isoformat()}
    return resource("MedicationAdministration", medicationCodeableConcept={"text": drug}, **facts)


def typed(observation, version=1, tables=None):
    return lab_result(
        observation, Citation("s", "Observation", observation["id"], version), (tables or Tables())[ANALYTES]
    )
