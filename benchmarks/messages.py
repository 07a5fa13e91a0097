"""Generated HL7 v2 messages. Each has its own patient, times and values."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice

ANALYTES = (
    ("2951-2^Sodium", "mmol/L", 135, 145),
    ("2823-3^Potassium", "mmol/L", 3.5, 5.1),
    ("2075-0^Chloride", "mmol/L", 98, 107),
    ("2028-9^Carbon dioxide", "mmol/L", 22, 29),
    ("3094-0^Urea nitrogen", "mg/dL", 7, 20),
    ("2160-0^Creatinine", "mg/dL", 0.6, 1.3),
    ("2345-7^Glucose", "mg/dL", 70, 99),
    ("17861-6^Calcium", "mg/dL", 8.6, 10.2),
    ("1751-7^Albumin", "g/dL", 3.5, 5.0),
    ("1975-2^Bilirubin", "mg/dL", 0.1, 1.2),
    ("1742-6^Alanine aminotransferase", "U/L", 7, 56),
    ("1920-8^Aspartate aminotransferase", "U/L", 10, 40),
    ("718-7^Hemoglobin", "g/dL", 12, 17.5),
    ("777-3^Platelets", "10*3/uL", 150, 400),
    ("6690-2^Leukocytes", "10*3/uL", 4.5, 11),
    ("19123-9^Magnesium", "mg/dL", 1.7, 2.2),
)
chance = random.Random(1)
_record_numbers = count(10**6)


def word() -> str:
    return "".join(chance.choices("abcdefghiklmnoprstuvw", k=7)).title()


def number() -> int:
    return chance.randrange(10**6, 10**7)


def times() -> tuple[str, str]:
    """When something happened, and when it was sent."""
    happened = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=number())
    return f"{happened:%Y%m%d%H%M%S}-0500", f"{happened + timedelta(minutes=40):%Y%m%d%H%M%S}-0500"


def patient() -> str:
    born = f"{chance.randrange(1930, 2020)}{chance.randrange(1, 13):02}{chance.randrange(1, 29):02}"
    address = f"{chance.randrange(999)} {word()} Street^^{word()}^MA^0{chance.randrange(1000, 2800)}^USA"
    name = f"{word()}^{word()}^{word()[0]}"
    mrn = f"{next(_record_numbers)}^^^FERNHILL^MR"
    return f"PID|1||{mrn}||{name}||{born}|{chance.choice('FM')}|||{address}||(413){number()}"


def admission() -> bytes:
    admitted, sent = times()
    bed = f"W{chance.randrange(9)}^{chance.randrange(400)}^A^FERNHILL"
    segments = (
        f"MSH|^~\\&|REG|FERNHILL|GATEWAY|CLINIC|{sent}||ADT^A01^ADT_A01|{number()}|P|2.5.1",
        f"EVN|A01|{sent}",
        patient(),
        f"NK1|1|{word()}^{word()}|SPO^Spouse^HL70063||(413){number()}",
        f"PV1|1|I|{bed}||||{number()}^{word()}^{word()}|||MED{'|' * 9}{number()}^^^FERNHILL^VN{'|' * 25}{admitted}",
        f"AL1|1|DA|{chance.randrange(7000, 7200)}^Some drug^RXNORM|MO|Rash",
        f"DG1|1||J{chance.randrange(10, 99)}.{chance.randrange(9)}^Some disease^I10|||A",
        f"IN1|1|PLAN{chance.randrange(20)}|{number()}|{word()} Mutual",
    )
    return "\r".join(segments).encode()


def result(position: int, code: str, unit: str, low: float, high: float) -> str:
    value = chance.uniform(low * 0.9, high * 1.1)
    flag = "L" if value < low else "H" if value > high else "N"
    return f"OBX|{position}|NM|{code}^LN||{value:.2f}|{unit}^{unit}^UCUM|{low}-{high}|{flag}|||F"


def results(how_many: int) -> bytes:
    analytes = islice(cycle(chance.sample(ANALYTES, len(ANALYTES))), how_many)
    return _report(*times(), [result(position, *analyte) for position, analyte in enumerate(analytes, 1)])


def critical_result(now: datetime) -> bytes:
    return _report(f"{now:%Y%m%d%H%M%S%z}", f"{now:%Y%m%d%H%M%S%z}", ["OBX|1|NM|2823-3^Potassium^LN||6.9|mmol/L|||||F"])


def _report(collected: str, sent: str, observations: list[str]) -> bytes:
    segments = (
        f"MSH|^~\\&|LAB|FERNHILL|GATEWAY|CLINIC|{sent}||ORU^R01^ORU_R01|{number()}|P|2.5.1",
        patient(),
        f"OBR|1|{number()}^EHR|{number()}^LAB|24323-8^Metabolic panel^LN|||{collected}{'|' * 15}{sent}|||F",
    )
    return "\r".join([*segments, *observations]).encode()
