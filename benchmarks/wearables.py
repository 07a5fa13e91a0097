"""Generated Apple Health exports."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

END = datetime(2026, 1, 1, tzinfo=UTC)
PATIENT = {"resourceType": "Patient", "id": "wearer"}

_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE HealthData [
<!ELEMENT HealthData (ExportDate,Me,(Record|Correlation|Workout)*)>
]>
<HealthData locale="en_US">
"""
_DEVICE = (
    "&lt;&lt;HKDevice: 0x283a1c0f0&gt;, name:Apple Watch, manufacturer:Apple Inc., model:Watch, "
    "hardware:Watch6,2, software:10.1&gt;"
)
_METADATA = '>\n  <MetadataEntry key="HKMetadataKeyHeartRateMotionContext" value="1"/>\n </Record>'
# Type, source, unit, records a day, seconds that each lasts, and the range of its values.
_SERIES = (
    ("HeartRate", "Watch", "count/min", 720, 0, (50, 140)),
    ("OxygenSaturation", "Watch", "%", 16, 0, (0.92, 1.0)),
    ("RespiratoryRate", "Watch", "count/min", 48, 0, (12, 20)),
    ("StepCount", "Watch", "count", 96, 600, (1, 300)),
    ("StepCount", "iPhone", "count", 48, 900, (1, 400)),
    ("BodyMass", "Scale", "lb", 1, 0, (170.0, 175.0)),
    ("ActiveEnergyBurned", "Watch", "Cal", 360, 60, (0.1, 5.0)),
)
BYTES_PER_DAY = 539_000


def export_lines(days: int) -> Iterator[str]:
    """One type after another, as in a real export. Nearly three records in four are of types that are charted."""
    chance = random.Random(1)
    yield _HEAD
    for type, source, unit, daily, seconds, (low, high) in _SERIES:
        for number in range(days * daily):
            start = END - timedelta(days=days - number / daily)
            value = chance.randint(low, high) if isinstance(low, int) else round(chance.uniform(low, high), 2)
            first, last = (f"{moment:%Y-%m-%d %H:%M:%S %z}" for moment in (start, start + timedelta(seconds=seconds)))
            yield (
                f' <Record type="HKQuantityTypeIdentifier{type}" sourceName="{source}" sourceVersion="10.1" '
                f'device="{_DEVICE}" unit="{unit}" creationDate="{last}" startDate="{first}" endDate="{last}" '
                f'value="{value}"{_METADATA if type == "HeartRate" else "/>"}\n'
            )
    yield "</HealthData>\n"


def write_export(file: Path, days: int) -> Path:
    with file.open("w") as stream:
        stream.writelines(export_lines(days))
    return file
