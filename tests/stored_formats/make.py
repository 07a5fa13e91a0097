"""Keeps a small home of today's format, for later releases to open: `python -m tests.stored_formats.make`.

Its patient is invented and its keys are thrown away. Name another release's `chartgate` to keep that one's format.
"""

import json
import os
import sqlite3
import sys
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from connectors.mllp.client import MllpClient
from fhir_mapping.exact_json import encode
from gateway.demo.practice_ehr import running_ehr
from tests import fixtures
from tests.samples import bundle, eventually, oru, patient, pid, potassium

KEPT = ("chartgate.db", "audit.key", "checkpoints.log", "expected.json")


def use(chartgate, home, ehr):
    """A pull, a copy from a file, a held message, an alert, a filed note and a token."""
    ehr.put(patient(), potassium(value="4.10"))
    (home / "copy.json").write_bytes(encode(bundle(patient(), potassium(value="4.10"))))
    os.environ["CHARTGATE_SOURCES__EHR__URL"] = ehr.url
    chartgate("sync")
    chartgate("import", home / "copy.json")
    chartgate("tokens", "create", "engine")
    with chartgate.serving() as server, closing(MllpClient("127.0.0.1", server.mllp_port)) as lab:
        lab.send(oru(datetime.now(UTC)))
        lab.send(oru(datetime.now(UTC), "4.0", order="F2", patient_segment=pid(born="19990101")))
        note = eventually(lambda: chartgate.json("notes"))[0]["id"]
        chartgate("notes", "approve", note, "--clinician", "Dr Tester")
        eventually(lambda: ehr.resources("DocumentReference"))


def describe(chartgate, home):
    listed = {name: [each["id"] for each in chartgate.json(name)] for name in ("patients", "alerts", "notes")}
    resources = chartgate("export", "1001").stdout.splitlines()
    chartgate("audit", "verify")
    with closing(sqlite3.connect(home / "chartgate.db")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        counts = {name: database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables}
        (format,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
    return {"format": format, "rows": counts, "resources": resources, **listed}


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    fixtures.COMMAND = sys.argv[1] if sys.argv[1:] else fixtures.COMMAND
    for name in [name for name in os.environ if name.startswith("CHARTGATE_")]:
        del os.environ[name]
    with TemporaryDirectory() as folder, running_ehr() as ehr:
        os.environ["CHARTGATE_HOME"], home, chartgate = folder, Path(folder), fixtures.Chartgate()
        use(chartgate, home, ehr)
        expected = describe(chartgate, home)
        (home / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(Path(__file__).with_name(f"{expected['format']}.tar.gz"), "w:gz") as archive:
            for name in KEPT:
                archive.add(home / name, name, filter=anonymous)
        print(archive.name)


if __name__ == "__main__":
    main()
