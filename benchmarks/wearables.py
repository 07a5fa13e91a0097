"""Time and peak memory of `chartgate wearables import`, on generated Apple Health exports.

python benchmarks/wearables.py 100 1000
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

COMMAND = Path(sys.executable).with_name("chartgate")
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
_BYTES_PER_DAY = 539_000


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


def run(home: Path, *arguments: object) -> str:
    """What the command counted, and what it cost."""
    started, environment = time.monotonic(), {**os.environ, "CHARTGATE_HOME": str(home)}
    with subprocess.Popen(
        [COMMAND, *map(str, arguments)], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        _, _, usage = os.wait4(process.pid, 0)
        seconds, counts = time.monotonic() - started, process.communicate()[0].partition("\n")[0]
    processor, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10
    return f"{seconds:.1f} s, {processor:.1f} s of processor, peak {peak} MiB. {counts}"


def measure(folder: Path, megabytes: int) -> None:
    home, patient = folder / "home", folder / "patient.json"
    export = write_export(folder / "export.xml", megabytes * 10**6 // _BYTES_PER_DAY + 1)
    patient.write_text(json.dumps(PATIENT))
    run(home, "import", patient)
    print(f"An export of {export.stat().st_size / 10**6:,.0f} MB")
    for occasion in ("first", "again"):
        print(f"  {occasion}: {run(home, 'wearables', 'import', PATIENT['id'], export)}", flush=True)
    print(f"  store: {sum(file.stat().st_size for file in home.rglob('*')) / 10**6:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", type=int, nargs="+")
    for megabytes in parser.parse_args().megabytes:
        with TemporaryDirectory() as folder:
            measure(Path(folder), megabytes)


if __name__ == "__main__":
    main()
