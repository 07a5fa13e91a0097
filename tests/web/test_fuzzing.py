"""Schemathesis sends what the OpenAPI description allows, and what it forbids."""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

import pytest

from gateway.store.tables import Event
from gateway.web.app import FOR_PEOPLE
from tests.samples import oru, receive, rows

AWKWARD = ("a\0'%/\u202e\r\n\U0001f9ea", "9" * 30)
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
    settings += '[[operations]]\ninclude-path-regex = "/monitoring$"\nparameters = { "body.is_on" = true }\n'
    (tmp_path / "schemathesis.toml").write_text(settings)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{ward.url}/openapi.json", "--checks", CHECKS]
    command += ["--seed", "1", "--max-examples", "10", "--phases", "fuzzing", "--no-color"]
    command += ["-H", f"Cookie: chartgate_session={person.cookies['chartgate_session']}"]
    command += ["-H", f"X-CSRF-Token: {person.csrf}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert rows(ward.store, Event, action="administer", document="enrolments"), "it never got past the door"


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_no_page_of_the_console_fails_on_awkward_text(database, ward):
    """PostgreSQL is the stricter about what text may hold."""
    person = ward.person("clinician", "engineer")
    usual = {
        "patient": "ada",
        "document": "drafts",
        "act": "approve",
        "type": "Observation",
        "id": ward.pages["drafts"],
    }
    for route in (route for module in FOR_PEOPLE for route in module.router.routes if route.path != "/sign-out"):
        (method,), wanted = route.methods, route.dependant
        path = re.sub(r":path}", "}", route.path)
        for field in (*wanted.path_params, *wanted.query_params, *wanted.body_params):
            for text in AWKWARD:
                given = {"version": 1, "csrf": person.csrf, field.name: text}
                url = path.format_map(defaultdict(str, usual | {field.name: quote(text, "")}))
                options = {"params" if method == "GET" else "data": given}
                assert person.request(method, url, headers={"Accept": "text/html"}, **options).status_code < 500, (
                    url,
                    given,
                )
