"""How many HL7 v2 messages one core turns into FHIR JSON in a second of CPU time.

    python benchmarks/conversion.py

Every message has its own patient, times and values, and none is converted twice. If `hl7v2-fhir-bridge` is
installed, it takes turns on the same messages.
"""

import random
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from fhir_mapping.exact_json import encode
from fhir_mapping.v2 import convert

ROUNDS = 9
MESSAGES_PER_ROUND = 1000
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
    return f"PID|1||{number()}^^^FERNHILL^MR||{name}||{born}|{chance.choice('FM')}|||{address}||(413){number()}"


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


def twelve_results() -> bytes:
    collected, sent = times()
    segments = (
        f"MSH|^~\\&|LAB|FERNHILL|GATEWAY|CLINIC|{sent}||ORU^R01^ORU_R01|{number()}|P|2.5.1",
        patient(),
        f"OBR|1|{number()}^EHR|{number()}^LAB|24323-8^Metabolic panel^LN|||{collected}{'|' * 15}{sent}|||F",
        *(result(position, *analyte) for position, analyte in enumerate(chance.sample(ANALYTES, 12), 1)),
    )
    return "\r".join(segments).encode()


def converters() -> dict[str, Callable[[bytes], bytes]]:
    ours: dict[str, Callable[[bytes], bytes]] = {"chartgate": lambda raw: encode(convert(raw).bundle())}
    try:
        from v2fhir.config import Config
        from v2fhir.convert import convert as bridge
        from v2fhir.hl7.parser import parse_bytes
    except ImportError:
        return ours
    config = Config()
    return ours | {"hl7v2-fhir-bridge": lambda raw: encode(bridge(parse_bytes(raw), config).bundle)}


def rate(converter: Callable[[bytes], bytes], messages: list[bytes]) -> float:
    started = time.process_time()
    for raw in messages:
        converter(raw)
    return len(messages) / (time.process_time() - started)


def main() -> None:
    contenders = converters()
    for label, generate in (("ADT^A01, 8 segments", admission), ("ORU^R01, 12 results", twelve_results)):
        rates: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            messages = [generate() for _ in range(MESSAGES_PER_ROUND)]
            for name, converter in contenders.items():
                rates[name].append(rate(converter, messages))
        for name, each in rates.items():
            print(f"{label}  {name:18} {statistics.median(each):6,.0f}/s  ({min(each):,.0f} to {max(each):,.0f})")


if __name__ == "__main__":
    main()
