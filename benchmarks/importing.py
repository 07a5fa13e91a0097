"""Importing Synthea bundles, beside fhir.resources merely parsing them: `python -m benchmarks.importing FOLDER`.

Both are timed as whole processes.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PARSE = """
import gzip, pathlib, sys
from fhir.resources.R4B.bundle import Bundle
for file in pathlib.Path(sys.argv[1]).rglob("*.json.gz"):
    Bundle.model_validate_json(gzip.decompress(file.read_bytes()))
"""


def timed(*command: str | Path, home: str) -> tuple[float, str]:
    started = time.perf_counter()
    environment = {"PATH": os.environ["PATH"], "CHARTGATE_HOME": home}
    output = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - started, output


def main(folder: str) -> None:
    chartgate = Path(sys.executable).with_name("chartgate")
    with TemporaryDirectory() as home:
        importing, counts = timed(chartgate, "import", folder, "--json", home=home)
        print(f"import: {sum(json.loads(counts).values()):,} resources in {importing:.1f} s")
        print(f"import again: {timed(chartgate, 'import', folder, home=home)[0]:.1f} s")
        print(f"audit verify: {timed(chartgate, 'audit', 'verify', home=home)[0]:.1f} s")
        parsing = timed(sys.executable, "-c", PARSE, folder, home=home)[0]
        print(f"fhir.resources: {parsing:.1f} s, {parsing / importing:.1f} times as long")


if __name__ == "__main__":
    main(sys.argv[1])
