"""From nothing to a synced chart and a filed note, as the vendor guides tell it."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from gateway.demo.practice_ehr import running_ehr
from gateway.sync.doctor.checks import check_source
from gateway.sync.doctor.feed_match import check_feed
from tests.ehrs import VISIT, only
from tests.fixtures import COMMAND
from tests.samples import OPERATOR, eventually, hl7, oru, patient, pid, receive
from tests.services.servers import free_port


def findings(site):
    return {check.step: check for check in check_source(site.store, "ehr", None) if check.verdict != "ok"}


@pytest.mark.parametrize("vendor", ["epic", "oracle"])
def test_connect_doctor_sync_and_file(chartgate, vendor, tmp_path, sandbox):
    with running_ehr(vendor) as ehr:
        ehr.put(patient(), VISIT)
        chartgate("connect", vendor, "--url", ehr.url, "--client-id", "app", "--patient", "ada", "--rate", 500)
        assert "this machine's clock must be right" in chartgate("doctor", status=1).stdout
        ehr.register("app", jwks=json.loads(chartgate("keys", "jwks").stdout))
        assert f"ok     {vendor}: write DocumentReference" in chartgate("doctor").stdout
        assert chartgate.json("sync") == {"changed": 2, "unchanged": 0, "refused": 0}
        (tmp_path / "result.hl7").write_bytes(oru(datetime.now(UTC)))
        with chartgate.serving() as server:
            chartgate("send", tmp_path / "result.hl7", "--port", server.mllp_port)
            (note,) = eventually(lambda: chartgate.json("notes"))
        chartgate("notes", "approve", note["id"], "--clinician", "Dr Tester", "--encounter", "visit")
        (document,) = ehr.resources("DocumentReference")
        assert [filing["reference"] for filing in chartgate.json("outbox")] == [f"DocumentReference/{document['id']}"]


def test_the_practice_ehr_prints_a_command_that_works(chartgate):
    with subprocess.Popen([COMMAND, "practice-ehr", "oracle", "--port", "0"], stdout=subprocess.PIPE, text=True) as ehr:
        try:
            ehr.stdout.readline()
            chartgate(*ehr.stdout.readline().split()[1:])
            assert chartgate.json("sync")["changed"] > 3000
        finally:
            ehr.terminate()
    assert (
        "already has a source"
        in chartgate("connect", "oracle", "--client-id", "x", "--name", "practice-oracle", status=1).stderr
    )


def test_what_is_typed_stays_text_in_the_settings(chartgate, home):
    chartgate("connect", "hapi", "--patient", 'a"\n[agents]\nallow_unconfined = true')
    assert "\n[agents]" not in home.settings_file.read_text()
    chartgate("connect", "hapi", "--name", "x]\n[agents", status=1)


@only("epic")
def test_the_doctor_names_what_is_not_registered(site):
    site.register(scopes=["system/Patient.read", "system/Observation.read"])
    found = findings(site)
    assert "system/Condition.read" in found["scopes"].detail
    assert ("403" in found["search Condition"].detail, "search Observation laboratory" in found) == (True, False)
    assert found["write DocumentReference"].verdict == "failed"
    site.configure(jwks_url=f"{site.ehr.url}/metadata")
    assert "gives no JWKS" in findings(site)["key"].detail
    site.configure(url=f"http://127.0.0.1:{free_port()}")
    assert "cannot connect" in findings(site)["server"].detail
    site.configure(url=site.ehr.url.replace("http:", "https:"))
    assert findings(site)["TLS"].verdict == "failed"


@only("plain")
def test_the_doctor_suggests_the_missing_alias(site, clock):
    site.ehr.put(patient("bob", "1002"), VISIT | {"identifier": [{"value": "V1"}]})
    site.pull(patients=["ada", "bob"])
    receive(site.store, hl7("ADT^A01", clock.now, pid(), f"PV1|1|I{'|' * 17}V1"))
    receive(site.store, hl7("ADT^A01", clock.now, pid(numbers="1002^^^EPI^MR"), f"PV1|1|I{'|' * 17}V2"))
    patients, visits = check_feed(site.store, OPERATOR, "ehr")
    assert (patients.detail[:6], visits.detail[:17]) == ("1 of 2", "1 of the latest 2")
    assert 'authorities = { "EPI" = "urn:oid:2.999.1" }' in patients.advice[0]
