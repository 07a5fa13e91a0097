"""The same pulls against a plain server and against Epic's and Oracle's documented rules."""

import json
import re
import time
from base64 import b64encode

import pytest

from fhir_mapping.errors import ChartgateError
from gateway.store.audit import Audit
from gateway.store.tables import Event, Run
from gateway.sync.exporting import export_shared
from gateway.sync.pull import passes
from gateway.sync.pull.following import Follower
from gateway.sync.pull.landing import Observer
from tests.ehrs import only
from tests.memory.test_tree import crawl
from tests.samples import OPERATOR, charts, import_paths, oru, patient, potassium, receive, rows, text, values

ORDER = {
    "resourceType": "MedicationRequest",
    "id": "o1",
    "status": "active",
    "intent": "order",
    "subject": {"reference": "Patient/ada"},
    "medicationReference": {"reference": "Medication/m1"},
}
DRUG = {"resourceType": "Medication", "id": "m1", "code": {"text": "Warfarin"}}
NOTE = {
    "resourceType": "DocumentReference",
    "id": "n1",
    "status": "current",
    "subject": {"reference": "Patient/ada"},
    "date": "2020-01-01T08:00:00Z",
    "type": {"text": "Progress note"},
    "content": [{"attachment": {"contentType": "text/plain", "data": b64encode(b"Walks a mile daily.").decode()}}],
}
GROUP = {"resourceType": "Group", "id": "ward", "type": "person", "actual": True}
GROUP["member"] = [{"entity": {"reference": f"Patient/{id}"}} for id in ("ada", "bob")]


def bob(**elements):
    return patient("bob", "1002", "Other", **elements)


def whole_chart(store):
    return "\n".join(map(str, crawl(store, "/patients/ada/manifest.md")))


def test_a_pull_follows_pages_medications_and_notes_and_a_second_writes_nothing(site):
    site.ehr.put(DRUG, ORDER, NOTE, bob(), *(potassium(f"k{number}", "4.10") for number in range(450)))
    assert site.pull().problems == site.notices == []
    assert (values(site.store, "ada"), len(charts(site.store))) == (["4.10"] * 450, 1)
    assert all(words in whole_chart(site.store) for words in ("Warfarin", "Walks a mile daily."))
    events = len(rows(site.store, Event))
    site.ehr.requests.clear()
    assert (site.pull().changed, site.pull(is_poll=True).changed) == (0, 0)
    assert (len(rows(site.store, Event)), rows(site.store, Run)) == (events, [])
    assert not any("Binary" in path for _, path, _ in site.ehr.requests)


def test_updates_retractions_and_deletions_reach_the_chart(site):
    site.ehr.put(potassium("k1"), potassium("k2", "4.2"), potassium("k3", "4.3"))
    site.pull()
    site.ehr.put(potassium("k1", "5.1"), potassium("k2", "4.2", status="entered-in-error"))
    site.ehr.delete("Observation/k3")
    assert site.pull().changed == 3
    assert (values(site.store, "ada"), site.charted("Observation").keys()) == (["5.1"], {"k1", "k2"})
    assert "deleted at the source `Observation/k3`" in text(site.store, "/patients/ada/labs/retracted.md")
    assert site.pull().changed == 0
    site.ehr.put(potassium("k3", "4.3"))
    site.pull()
    assert (values(site.store, "ada"), list(Audit(site.store).problems())) == (["4.3", "5.1"], [])


def test_a_poll_asks_only_for_changes_where_the_server_can_tell(site):
    site.pull()
    site.ehr.put(potassium(value="6.9", at=site.store.clock().isoformat()))
    site.ehr.requests.clear()
    assert site.pull(is_poll=True).changed == len(rows(site.store, Run)) == 1
    asked = any("/Observation?" in path and "_lastUpdated=ge" in path for _, path, _ in site.ehr.requests)
    assert asked == (site.behaviour != "epic")


def test_absence_from_a_partial_answer_deletes_nothing_and_the_chart_says_so(site):
    site.ehr.put(*(potassium(f"k{number}") for number in range(4)))
    site.pull()
    site.ehr.faults.withhold("Observation")
    assert site.pull().problems == []
    assert len(values(site.store, "ada")) == 4
    assert "Observation may be incomplete" in text(site.store, "/patients/ada/summary.md")
    site.ehr.faults.clear()
    site.pull(is_poll=True)
    assert "incomplete" not in text(site.store, "/patients/ada/summary.md")


@only("epic", "oracle")
def test_a_forbidden_type_does_not_stop_the_rest(site):
    site.ehr.put(DRUG, ORDER, potassium())
    site.register(scopes=["system/Patient.read", "system/Observation.read"])
    assert (site.pull().problems, values(site.store, "ada")) == ([], ["4.1"])
    assert re.search("MedicationRequest.*: this client may not", whole_chart(site.store))
    assert any("MedicationRequest" in notice for notice in site.notices)


def test_a_merge_at_the_source_joins_the_charts(site):
    site.ehr.put(bob(), potassium(), potassium("k2", "4.2", of="Patient/bob"))
    site.pull(patients=["ada", "bob"])
    site.ehr.merge("bob", "ada")
    assert site.pull(patients=["bob"]).problems == []
    assert ([chart.name for chart in charts(site.store)], values(site.store, "1002")) == (["Ada Quill"], ["4.1", "4.2"])
    assert site.pull(patients=["ada", "bob"]).changed == 0


@only("plain")
def test_a_merge_that_the_source_takes_back_parts_them(site):
    site.ehr.put(bob(link=[{"type": "replaced-by", "other": {"reference": "Patient/ada"}}]))
    site.pull(patients=["bob"])
    assert len(charts(site.store)) == 1
    site.ehr.put(bob())
    site.pull(patients=["bob"])
    assert len(charts(site.store)) == 2


def test_an_expired_token_and_an_expired_page_cost_nothing(site):
    site.ehr.put(*(potassium(f"k{number}") for number in range(450)))
    site.ehr.faults.expire_pages(1)
    expiries = [site.ehr.faults.expire_tokens]
    passes.pull(site.store, OPERATOR, "ehr", passes.Wanted(), Observer(lambda _: expiries and expiries.pop()()))
    statuses = {status for _, _, status in site.ehr.requests}
    assert (len(values(site.store, "ada")), 401 in statuses, bool(statuses & {400, 410})) == (450, True, True)


@only("oracle")
def test_retry_after_is_honoured(site):
    site.ehr.faults.throttle(1, retry_after=1)
    began = time.monotonic()
    assert site.pull().changed == 2
    assert time.monotonic() - began >= 1


def test_a_group_is_pulled_by_export_where_there_is_one(site):
    site.ehr.put(bob(), GROUP, DRUG, ORDER, potassium(), potassium("k2", "4.2", of="Patient/bob"))
    assert site.pull(group="ward").problems == site.notices == []
    assert [values(site.store, who) for who in ("ada", "bob")] == [["4.1"], ["4.2"]]
    assert "Warfarin" in text(site.store, "/patients/ada/medications/current.md")
    site.pull(group="ward")
    kickoffs = sum("export?" in path for _, path, _ in site.ehr.requests)
    assert kickoffs == (site.behaviour != "plain")


@only("epic")
def test_a_refused_export_falls_back_to_searching(site):
    site.ehr.put(bob(), GROUP)
    site.pull(group="ward")
    site.ehr.put(potassium())
    assert site.pull(group="ward", bulk=True).changed == 1
    assert "searching instead" in site.notices[0]


def test_an_interrupted_pull_resumes_where_it_stopped(site, monkeypatch):
    site.ehr.put(bob(), potassium("k2", "4.2", of="Patient/bob"))
    pull_patient = passes.Pass._pull_patient
    with monkeypatch.context() as patch:
        patch.setattr(
            passes.Pass,
            "_pull_patient",
            lambda self, id, **rest: pull_patient(self, id, **rest) if id == "ada" else 1 / 0,
        )
        with pytest.raises(ZeroDivisionError):
            site.pull(patients=["ada", "bob"])
    site.ehr.requests.clear()
    site.pull(patients=["ada", "bob"])
    assert not any(re.search(r"\bada\b", path) for _, path, _ in site.ehr.requests)
    assert (values(site.store, "bob"), "resuming" in site.notices[0]) == (["4.2"], True)


def test_a_whole_server_is_pulled_only_where_it_lists_its_patients(site):
    site.configure(patients=[])
    site.ehr.put(bob(), potassium("k2", "4.2", of="Patient/bob"))
    assert site.pull(is_poll=True).changed == 0
    if site.behaviour != "plain":
        with pytest.raises(ChartgateError, match="--patient or --group"):
            site.pull()
        return
    assert (site.pull().changed, values(site.store, "bob")) == (4, ["4.2"])
    site.ehr.delete("Observation/k2")
    assert (site.pull().changed, values(site.store, "bob")) == (1, [])


def test_a_message_triggers_its_patients_pull_and_the_schedule_the_next(site, clock):
    site.configure(patients=[], pull_on_message=True)
    follower = Follower(site.store, "ehr")
    receive(site.store, oru(clock.now, "4.0"))
    follower.step()
    assert (len(charts(site.store)), site.charted("Encounter").keys()) == (1, {"visit"})
    site.ehr.put(potassium())
    follower.step()
    assert values(site.store, "ada") == ["4.0"]
    clock.advance(minutes=6)
    follower.step()
    assert values(site.store, "ada") == ["4.0", "4.1"]


@only("plain")
def test_an_unknown_patient_is_an_error_that_costs_no_other(site):
    tally = site.pull(patients=["nobody", "..", "ada"])
    assert (tally.changed, tally.refused, "Patient/nobody: HTTP 404" in str(tally.problems[0])) == (2, 2, True)


@only("plain")
def test_pulls_work_on_postgresql_too(database, site):
    site.ehr.put(DRUG, ORDER, NOTE, potassium(), potassium("k2"))
    site.pull()
    site.ehr.delete("Observation/k2")
    assert (site.pull().changed, values(site.store, "ada")) == (1, ["4.1"])


def test_oracles_published_responses_load(store, corpus):
    files = [file for file in sorted((corpus / "vendor/cerner").glob("*.json")) if "smart" not in file.name]
    tally = import_paths(store, *files)
    found = [json.loads(file.read_bytes()) for file in files]
    sent = [e["resource"] for each in found for e in each.get("entry", ())] + [
        each for each in found if "entry" not in each and each["resourceType"] != "Bundle"
    ]
    assert (tally.problems, tally.changed + tally.unchanged) == ([], len(sent))
    assert not any("not valid FHIR" in str(node) for node in crawl(store, "/manifest.md"))


@only("epic")
def test_a_notes_text_is_exported_with_its_chart_and_never_as_shared(site):
    site.ehr.put(NOTE, ORDER, DRUG)
    site.pull()
    (binary,) = site.charted("Binary").values()
    assert binary["data"] == NOTE["content"][0]["attachment"]["data"]
    assert [json.loads(line)["resourceType"] for line in export_shared(site.store, OPERATOR)] == ["Medication"]
