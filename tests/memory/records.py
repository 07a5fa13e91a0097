"""Small invented resources of Ada's, and one chart made of them that questions are asked of."""

from base64 import b64encode
from decimal import Decimal

from tests.samples import patient, potassium

ADA = {"reference": "Patient/ada"}


def loinc(code, display):
    return {"coding": [{"system": "http://loinc.org", "code": code, "display": display}]}


def quantity(value, unit):
    return {"value": Decimal(value), "unit": unit}


def result(id, code, name, value, unit, day, **elements):
    measured = {"code": loinc(code, name), "valueQuantity": quantity(value, unit)}
    return potassium(id, at=f"{day}T08:00:00Z") | measured | elements


def pressure(id, systolic, diastolic, day):
    parts = [("8462-4", "Diastolic Blood Pressure", diastolic), ("8480-6", "Systolic Blood Pressure", systolic)]
    reading = potassium(id, at=f"{day}T08:00:00Z", code=loinc("85354-9", "Blood pressure panel"))
    del reading["valueQuantity"]
    components = [
        {"code": loinc(code, name), "valueQuantity": quantity(value, "mm[Hg]")} for code, name, value in parts
    ]
    return reading | {"category": [{"coding": [{"code": "vital-signs"}]}], "component": components}


def resource(type, id, /, **elements):
    return {"resourceType": type, "id": id, "subject": ADA, **elements}


def problem(id, name, day, ended=None):
    status = {"coding": [{"code": "resolved" if ended else "active"}]}
    ending = {"abatementDateTime": ended} if ended else {}
    return resource("Condition", id, code={"text": name}, onsetDateTime=day, clinicalStatus=status, **ending)


def order(id, drug, day, status="active", reason=None):
    purpose = {"reasonCode": [{"text": reason}]} if reason else {}
    return resource(
        "MedicationRequest", id, medicationCodeableConcept={"text": drug}, authoredOn=day, status=status, **purpose
    )


def visit(id, setting, start, end, kind="Encounter for problem", **elements):
    period = {"start": f"{start}T07:00:00Z", "end": f"{end}T17:00:00Z"}
    return resource("Encounter", id, type=[{"text": kind}], period=period, **{"class": {"code": setting}}, **elements)


def procedure(id, name, day, status="completed"):
    return resource("Procedure", id, code={"text": name}, performedDateTime=day, status=status)


def vaccine(id, name, day, status="completed"):
    return resource("Immunization", id, vaccineCode={"text": name}, occurrenceDateTime=day, status=status)


def allergy(id, name, category):
    return resource("AllergyIntolerance", id, code={"text": name}, category=[category])


def attachment(text, content_type="text/plain"):
    return {"contentType": content_type, "data": b64encode(text.encode()).decode()}


def note(id, text, day="2024-05-01", **elements):
    content = [{"attachment": attachment(text)}]
    kind = loinc("34117-2", "History and physical note")
    return resource("DocumentReference", id, type=kind, date=f"{day}T09:00:00Z", content=content) | elements


def not_pulled(*gaps):
    extensions = [{"url": "urn:example:gap", "valueString": gap} for gap in gaps]
    return resource("Basic", "gaps", code={"text": "Not pulled"}, extension=extensions)


A1C = "Hemoglobin A1c/Hemoglobin.total in Blood"
CHART = [
    patient(gender="female", address=[{"line": ["4 Fern Row"], "city": "Tarn"}], telecom=[{"value": "555-0142"}]),
    result("a1c-18", "4548-4", A1C, "8.9", "%", "2018-02-01"),
    result("a1c-19", "4548-4", A1C, "7.4", "%", "2019-03-05"),
    result("a1c-23", "4548-4", A1C, "6.6", "%", "2023-06-01"),
    result("a1c-25", "4548-4", A1C, "6.9", "%", "2025-11-20"),
    result("a1c-wrong", "4548-4", A1C, "14", "%", "2026-01-01", status="entered-in-error"),
    result("hb", "718-7", "Hemoglobin [Mass/volume] in Blood", "12.1", "g/dL", "2025-11-20"),
    result("cr-19", "38483-4", "Creatinine [Mass/volume] in Blood", "1.0", "mg/dL", "2019-03-05"),
    result("cr-22", "2160-0", "Creatinine [Mass/volume] in Serum or Plasma", "2.4", "mg/dL", "2022-08-03"),
    result("cr-25", "2160-0", "Creatinine [Mass/volume] in Serum or Plasma", "1.5", "mg/dL", "2025-11-20"),
    result("gfr", "33914-3", "Glomerular filtration rate/1.73 sq M.predicted", "41", "mL/min", "2025-11-20"),
    result("glucose", "2345-7", "Glucose", "131", "mg/dL", "2025-11-20"),
    result("urine-glucose", "2350-7", "Glucose", "15", "mg/dL", "2026-02-01"),
    result("k", "2823-3", "KAL", "5.6", "mmol/L", "2025-11-20", interpretation=[{"coding": [{"code": "H"}]}]),
    result("ldl", "18262-6", "Low Density Lipoprotein Cholesterol", "88", "mg/dL", "2025-11-20"),
    result("chol", "2093-3", "Total Cholesterol", "170", "mg/dL", "2025-11-20"),
    result("acr", "14959-1", "Microalbumin Creatinine Ratio", "12", "mg/g", "2023-06-01"),
    result("b12", "2132-9", "Vitamin B12", "410", "pg/mL", "2023-06-01"),
    result("odd", "99999-9", "Zorbulin index", "3", "U/L", "2023-06-01"),
    pressure("bp-19", "152", "84", "2019-03-05"),
    pressure("bp-22", "138", "96", "2022-08-03"),
    pressure("bp-25", "128", "78", "2025-11-20"),
    problem("dm", "Diabetes mellitus type 2 (disorder)", "2018-02-01"),
    problem("htn", "Essential hypertension (disorder)", "2019-03-05"),
    problem("neuropathy", "Neuropathy due to type 2 diabetes mellitus (disorder)", "2024-01-09"),
    problem("ankle", "Fracture of ankle", "2020-06-01", ended="2021-01-10"),
    problem("burn", "First degree burn", "2023-02-01", ended="2023-03-01"),
    resource("FamilyMemberHistory", "mother", condition=[{"code": {"text": "Stroke"}}]),
    order("metformin-18", "Metformin 500 MG Oral Tablet", "2018-06-01", "stopped"),
    order("metformin-24", "Metformin 500 MG Oral Tablet", "2024-06-01", reason="Diabetes mellitus type 2"),
    order("lisinopril", "lisinopril 10 MG Oral Tablet", "2019-04-01", reason="Essential hypertension"),
    order("losartan", "losartan potassium 50 MG Oral Tablet", "2017-01-01", "stopped"),
    order(
        "oxycodone", "Acetaminophen 325 MG / Oxycodone 5 MG Oral Tablet", "2020-06-01", "stopped", "Fracture of ankle"
    ),
    visit("stay-20", "IMP", "2020-06-01", "2020-06-04"),
    visit("stay-22", "IMP", "2022-08-02", "2022-08-06", reasonCode=[{"text": "Pneumonia"}]),
    visit("er", "EMER", "2023-02-01", "2023-02-01"),
    visit("clinic", "AMB", "2025-11-20", "2025-11-20", "General examination of patient"),
    procedure("colonoscopy", "Colonoscopy (procedure)", "2021-09-09"),
    procedure("colonoscopy-missed", "Colonoscopy (procedure)", "2025-09-09", "not-done"),
    procedure("referral", "Referral for echocardiography (procedure)", "2025-01-01"),
    procedure("needs", "Assessment of health and social care needs (procedure)", "2025-11-20"),
    vaccine("flu-24", "Influenza, seasonal, injectable, preservative free", "2024-10-01"),
    vaccine("flu-25", "Influenza, seasonal, injectable, preservative free", "2025-10-01"),
    vaccine("td", "Td (adult) preservative free", "2019-03-05"),
    allergy("penicillin", "Penicillin V", "medication"),
    allergy("shellfish", "Shellfish (substance)", "food"),
    resource("Device", "cpap", type={"text": "Home continuous positive airway pressure unit"}),
    note("note-22", "Admitted short of breath. No rash, but dizziness.", "2022-08-02"),
    note("note-25", "Ada Quill of 4 Fern Row feels well. Walks 3 miles a day. No dizziness.", "2025-11-20"),
]
