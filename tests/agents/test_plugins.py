"""A hospital's own skills and roles, and running a skill on demand from the command line and over MCP."""

import asyncio
import json
import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import GATEWAY
from gateway.agents.site_sandbox import site_sandbox
from gateway.store.directory import find_chart
from gateway.store.pages import append_page
from gateway.store.store import Store
from gateway.store.tables import Event, Run
from skills.contract import Writing
from tests.fixtures import COMMAND
from tests.samples import load, notes, patient, potassium, rows, run_agents

PLUGIN = Path(__file__).with_name("hospital_plugin.py")
ROLE = """
[lister]
skills = ["list_potassium"]
may = { read = ["demographics", "labs"], call = ["labs"], append = ["drafts"] }
subscribes = [{ documents = ["escalations"], priorities = ["routine"], skills = ["list_potassium"] }]
"""


@pytest.fixture
def hospital(home, sandbox):
    shutil.copy(PLUGIN, home.path / "ours.py")
    (home.path / "ours.toml").write_text(ROLE)
    home.settings_file.write_text('[agents]\nplugins = ["ours.py", "ours.toml"]')
    with Store(home) as store:
        load(store, patient(), potassium(), potassium("k2", "4.7", "2021-01-01"), patient("bob", "1002", "Other"))
        yield store


def test_a_skill_is_listed_shown_and_run_and_writes_only_when_told(hospital, chartgate):
    assert "List the latest potassium results." in chartgate("skill", "list").stdout
    assert (
        "Writes: drafts\nCalls: labs\nRoles: lister\nArgument last: integer, default 2"
        in chartgate("skill", "show", "list_potassium").stdout
    )
    assert chartgate.json("skill", "run", "list_potassium", "ada", "last=1")["result"] == {"values": ["4.7 mmol/L"]}
    assert notes(hospital) == []
    assert "values: 4.7 mmol/L, 4.1 mmol/L" in chartgate("skill", "run", "list_potassium", "ada", "--write").stdout
    assert [note.page.writer for note in notes(hospital)] == ["lister"]
    for argument, complaint in (
        ("patient=bob", "no argument named patient"),
        ("last=many", "Expected `int`"),
        ("last=0", "ours.py, line"),
    ):
        assert complaint in chartgate("skill", "run", "list_potassium", "ada", argument, status=1).stderr


def test_routine_events_gather_into_one_run_of_a_sites_role(database, hospital):
    chart = find_chart(hospital, "ada")
    for round_number in (1, 2):
        for number in range(3):
            hospital.write(lambda t, n=number: append_page(t, GATEWAY, chart, Writing("escalations", str(n), ()), ""))
        with closing(site_sandbox(hospital)) as sandbox:
            run_agents(hospital, sandbox)
        assert [run.state for run in rows(hospital, Run)] == ["done"] * round_number
    assert len(notes(hospital)) == 1


def test_a_package_brings_its_skills_and_roles_only_when_it_is_named(home, tmp_path, monkeypatch):
    (package := tmp_path / "site/ward_skills").mkdir(parents=True)
    shutil.copy(PLUGIN, package / "__init__.py")
    (package / "roles.toml").write_text(ROLE)
    monkeypatch.syspath_prepend(package.parent)
    for plugins in ([], ["ward_skills"]):
        home.settings_file.write_text(f"[agents]\nplugins = {json.dumps(plugins)}")
        with Store(home) as store, closing(site_sandbox(store)) as sandbox:
            assert ("lister" in store.roles) == ("list_potassium" in sandbox.skills) == bool(plugins)
    assert "ward_skills" not in sys.modules


@pytest.mark.parametrize("role", ["[clinician-agent]\nmay = {}", '[boss]\nmay = { approve = ["drafts"] }'])
def test_a_site_cannot_redefine_a_role_or_make_an_approver(home, role):
    (home.path / "ours.toml").write_text(role)
    home.settings_file.write_text('[agents]\nplugins = ["ours.toml"]')
    with pytest.raises(ChartgateError, match="must be a new agent"):
        Store(home)


def test_a_broken_plugin_stops_the_gateway_at_the_start(home, chartgate):
    (home.path / "ours.py").write_text("import nothing_like_this")
    home.settings_file.write_text('[agents]\nplugins = ["ours.py"]')
    assert "nothing_like_this" in chartgate("serve", "--http-port", 0, "--mllp-port", 0, status=1).stderr


def over_mcp(options, *calls):
    async def converse():
        server = StdioServerParameters(command=str(COMMAND), args=["mcp", *options], env=dict(os.environ))
        async with Client(server) as client:
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
        return [("error: " if result.is_error else "") + result.content[0].text for result in results]

    return asyncio.run(converse())


def test_an_mcp_client_browses_reads_and_asks_and_is_audited(hospital):
    found, top, page, answer, billing, skill = over_mcp(
        [],
        ("find_patients", {"text": "quill"}),
        ("read", {}),
        ("read", {"path": "/patients/ada/labs/potassium-2823-3.md"}),
        ("ask", {"patient": "1001", "question": "latest potassium"}),
        ("read", {"path": "/patients/ada/billing"}),
        ("run_skill", {"skill": "list_potassium", "patient": "ada"}),
    )
    assert ([chart["name"] for chart in json.loads(found)["charts"]], "patients/" in top, "4.7" in page) == (
        ["Ada Quill"],
        True,
        True,
    )
    assert json.loads(answer)["evidence"] == ["Observation/k2"]
    assert all(reply.startswith("error: ") and "role assistant" in reply for reply in (billing, skill))
    actions = [event.action for event in rows(hospital, Event, role="assistant")]
    assert sorted(actions) == ["read"] * 4 + ["refused call", "refused read"]


def test_an_mcp_client_runs_its_roles_skills_on_its_one_patient(hospital):
    skills, ran, other, crashed = over_mcp(
        ["--role", "lister", "--patient", "ada"],
        ("list_skills", {}),
        ("run_skill", {"skill": "list_potassium", "patient": "ada", "arguments": {"last": 1}}),
        ("run_skill", {"skill": "list_potassium", "patient": "bob"}),
        ("run_skill", {"skill": "list_potassium", "patient": "ada", "arguments": {"last": 0}}),
    )
    assert [each["name"] for each in json.loads(skills)] == ["list_potassium"]
    assert (json.loads(ran)["result"], len(notes(hospital))) == ({"values": ["4.7 mmol/L"]}, 1)
    assert "outside the one chart" in other
    assert (crashed.startswith("error: "), "ZeroDivision" in crashed) == (True, False)
