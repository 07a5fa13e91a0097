"""hl7v2-fhir-bridge, and LinuxForHealth's converter."""

import subprocess
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from v2fhir.config import Config
from v2fhir.convert import convert
from v2fhir.hl7.parser import parse_bytes

from fhir_mapping.exact_json import encode

_HERE, _CONFIG = Path(__file__).parent, Config()


def bridge(raw: bytes) -> bytes:
    return encode(convert(parse_bytes(raw), _CONFIG).bundle)


def linuxforhealth_rate(messages: list[bytes]) -> float:
    """The first two thirds warm the JVM, and its compiler's and collector's threads are not charged."""
    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(b"\n".join(messages))
        command = ["java", "-cp", _classpath(), _HERE / "Convert.java", file.name]
        return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])


@cache
def _classpath() -> str:
    with NamedTemporaryFile() as file:
        goal = ["dependency:build-classpath", f"-Dmdep.outputFile={file.name}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", *goal], cwd=_HERE, check=True, capture_output=True)
        return Path(file.name).read_text()
