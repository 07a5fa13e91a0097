import json
import time

import pytest

from gateway.demo.practice_ehr.records import now
from tests.demo.rehearsal import VENDORS, refusal, result, sign_in


def kick_off(http, query=""):
    return http.get(f"Group/ward/$export?{query}", headers={"Prefer": "respond-async"})


def manifest_of(http, kickoff):
    waiting, done = (http.get(kickoff.headers["Content-Location"]) for _ in range(2))
    assert (kickoff.status_code, waiting.status_code, waiting.headers["Retry-After"]) == (202, 202, "1")
    return done.json()


def exported(http, query):
    files = manifest_of(http, kick_off(http, query))["output"]
    return [json.loads(line)["id"] for file in files for line in http.get(file["url"]).text.splitlines()]


def test_epic_exports_the_groups_filtered_records_once_a_day(connect):
    ehr, http = connect("epic")
    ehr.put(result("k"), result("pulse", category="vital-signs"), result("outside", "bob"))
    assert exported(http, "_type=Patient,Observation&_typeFilter=Observation?category=laboratory") == ["ann", "k"]
    assert refusal(kick_off(http)) == "400 invalid"


def test_oracle_exports_what_changed_and_repeats_rows(connect):
    ehr, http = connect("oracle")
    time.sleep(0.002)
    since = now().replace("+00:00", "Z")
    ehr.put(result("k"), result("na"))
    assert exported(http, f"_since={since}") == ["k", "na", "k"]


def test_oracle_runs_one_job_for_a_client_at_a_time(connect):
    _, http = connect("oracle")
    first = kick_off(http)
    assert refusal(kick_off(http)) == "429 throttled"
    manifest_of(http, first)
    assert kick_off(http).status_code == 202


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_job_is_for_its_own_client_until_deleted(connect, vendor):
    ehr, http = connect(vendor)
    kickoff = kick_off(http)
    manifest, job = manifest_of(http, kickoff), kickoff.headers["Content-Location"]
    file = manifest["output"][0]["url"]
    assert (manifest["requiresAccessToken"], http.get(file, headers={"Authorization": ""}).status_code) == (True, 401)
    sign_in(ehr, http, client_id="other")
    assert http.get(file).status_code == 404
    sign_in(ehr, http)
    assert [http.delete(job).status_code, http.get(job).status_code, http.get(file).status_code] == [202, 404, 404]


@pytest.mark.parametrize(
    ("vendor", "query", "status"),
    [
        ("epic", "_since=2020-01-01T00:00:00Z", 400),
        ("epic", "_typeFilter=Patient?colour=red", 400),
        ("oracle", "_type=Patient&_type=Encounter", 400),
        ("oracle", "_type=Claim", 400),
        ("oracle", "_type=Patient,Encounter", 403),
    ],
)
def test_a_kickoff_that_breaks_a_vendors_rule_is_refused(connect, vendor, query, status):
    _, http = connect(vendor, scopes=["system/Group.read", "system/Patient.read"])
    assert kick_off(http, query).status_code == status


@pytest.mark.parametrize(("url", "status"), [("Group/ward/$export", 400), ("Patient/$export", 404), ("$export", 404)])
def test_only_a_group_is_exported_and_only_asynchronously(connect, url, status):
    _, http = connect("epic")
    assert http.get(url).status_code == status
