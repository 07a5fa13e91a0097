"""What the demo's laboratory sends."""

from datetime import datetime, timedelta

from fhir_mapping.exact_json import Json
from fhir_mapping.wording import codes

LAB = "LAB@PRACTICE"
AUTHORITY = "PRACTICE"


def record_number(patient: Json) -> Json:
    number: Json = next(identifier for identifier in patient["identifier"] if "MR" in codes(identifier.get("type")))
    return number


def critical_potassium(patient: Json, now: datetime) -> bytes:
    """An ORU^R01 with a potassium of 6.8 mmol/L, reported this minute. The laboratory has not flagged it."""
    reported, collected = (f"{moment:%Y%m%d%H%M%S%z}" for moment in (now, now - timedelta(minutes=40)))
    name, born = patient["name"][0], patient["birthDate"].replace("-", "")
    segments = (
        f"MSH|^~\\&|{LAB.replace('@', '|')}|CHARTGATE||{reported}||ORU^R01^ORU_R01|DEMO{now:%H%M%S}|T|2.5.1",
        f"PID|1||{record_number(patient)['value']}^^^{AUTHORITY}^MR||{name['family']}^{name['given'][0]}||{born}",
        f"OBR|1||K{now:%y%m%d%H%M%S}^LAB|2823-3^Potassium^LN|||{collected}{'|' * 15}{reported}|||F",
        "OBX|1|NM|2823-3^Potassium^LN||6.8|mmol/L^mmol/L^UCUM|3.5-5.1||||F",
    )
    return "".join(f"{segment}\r" for segment in segments).encode()
