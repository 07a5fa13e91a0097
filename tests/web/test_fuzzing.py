"""Schemathesis sends what the OpenAPI description allows, and what it forbids."""

import subprocess
import sys
from pathlib import Path

from tests.samples import oru, receive

CHECKS = "not_a_server_error,response_schema_conformance,content_type_conformance,status_code_conformance"


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_description(ward, tmp_path):
    receive(ward.store, oru(ward.store.clock()))
    person = ward.person("clinician", "engineer")
    real = {
        f"/api/{name.replace('drafts', 'notes')}/": id for name, id in (ward.pages | {"messages": ward.held}).items()
    }
    # Left to itself it would seldom name a page or a patient that exists, and a stream would never end.
    settings = '[parameters]\n"query.follow" = "false"\n"path.patient" = "ada"\n' + "".join(
        f'[[operations]]\ninclude-path-regex = "^{prefix}"\nparameters = {{ "path.id" = "{id}" }}\n'
        for prefix, id in real.items()
    )
    (tmp_path / "schemathesis.toml").write_text(settings)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{ward.url}/openapi.json", "--checks", CHECKS]
    command += ["--seed", "1", "--max-examples", "10", "--phases", "fuzzing", "--no-color"]
    command += ["-H", f"Cookie: chartgate_session={person.cookies['chartgate_session']}"]
    command += ["-H", f"X-CSRF-Token: {person.csrf}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert person.get("/api/notes").status_code == 200
