"""The invented FHIR that the workflows' EHR and laboratory send."""

from datetime import datetime
from decimal import Decimal
from uuid import uuid4

from fhir_mapping.exact_json import Json
from fhir_mapping.wording import LOINC

_MEASURES = {
    "creatinine": ("2160-0", "Creatinine", "mg/dL", "laboratory"),
    "potassium": ("2823-3", "Potassium", "mmol/L", "laboratory"),
    "pulse": ("8867-4", "Heart rate", "/min", "vital-signs"),
    "respirations": ("9279-1", "Respiratory rate", "/min", "vital-signs"),
    "saturation": ("59408-5", "Oxygen saturation", "%", "vital-signs"),
    "systolic": ("8480-6", "Systolic blood pressure", "mm[Hg]", "vital-signs"),
}


def results(at: datetime, **values: float) -> list[Json]:
    return [_result(at, *_MEASURES[name], Decimal(str(value))) for name, value in values.items()]


def order(drug: str, at: datetime, prescriber: str) -> Json:
    return _new("MedicationRequest", "active") | {
        "intent": "order",
        "medicationCodeableConcept": {"text": drug},
        "authoredOn": _time(at),
        "requester": {"display": prescriber},
        "dosageInstruction": [{"timing": {"repeat": {"frequency": 1, "period": 1, "periodUnit": "d"}}}],
    }


def emergency_visit(reason: str, at: datetime) -> Json:
    return _new("Encounter", "arrived") | {
        "class": {"system": "http://terminology.hl7.org/CodeSystem/v3-ActCode", "code": "EMER"},
        "type": [{"text": "Emergency visit"}],
        "reasonCode": [{"text": reason}],
        "period": {"start": _time(at)},
    }


def _result(at: datetime, code: str, name: str, unit: str, category: str, value: Decimal) -> Json:
    return _new("Observation", "final") | {
        "category": [{"coding": [{"code": category}]}],
        "code": {"coding": [{"system": LOINC, "code": code, "display": name}]},
        "effectiveDateTime": _time(at),
        "valueQuantity": {"value": value, "unit": unit},
    }


def _new(resource_type: str, status: str) -> Json:
    return {"resourceType": resource_type, "id": str(uuid4()), "status": status}


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")
