"""One thing wrong at the server must cost only that thing."""

import re
import time
from contextlib import closing

import pytest

from connectors.failures import Declined, NotSent, OutcomeUnknown
from connectors.fhir.outcomes import Forbidden
from connectors.fhir.transport import Transport
from fhir_mapping.exact_json import encode
from gateway.demo.practice_ehr import running_ehr
from gateway.settings.exchange import SourceSettings
from gateway.sync.pull.following import Follower
from tests.ehrs import only, pulled
from tests.samples import charts, patient, potassium, text, values
from tests.services.stub import Stub
from tests.sync.test_pulling import DRUG, GROUP, ORDER, bob


@pytest.fixture
def failing(monkeypatch):
    """Makes every request whose address holds some text fail."""
    real = Transport.open

    def failing(part, error):
        def open_or_fail(transport, method, link, *rest, **options):
            if part in str(link):
                raise error("the server", "no")
            return real(transport, method, link, *rest, **options)

        monkeypatch.setattr(Transport, "open", open_or_fail)

    return failing


@only("plain")
def test_a_failing_patient_stops_no_other_and_the_chart_says_so(site, failing):
    site.ehr.put(bob())
    site.pull(patients=["bob", "ada"])
    failing("Patient/bob", OutcomeUnknown)
    for value in ("4.1", "4.2"):
        site.ehr.put(potassium(value=value))
        assert (site.pull(patients=["bob", "ada"]).refused, values(site.store, "ada")) == (1, [value])
    assert "the last pull failed" in text(site.store, "/patients/bob/summary.md")


@only("plain")
def test_a_failing_medication_does_not_cost_the_orders(site, failing):
    site.ehr.put(DRUG, ORDER)
    failing("Medication/m1", OutcomeUnknown)
    site.pull()
    assert (site.charted("MedicationRequest").keys(), "Medication: no" in site.notices[0]) == ({"o1"}, True)


@only("epic")
def test_a_standing_gap_does_not_hide_a_deletion(site, failing):
    site.ehr.put(potassium(), potassium("k2", "4.2"))
    failing("category=sdoh", Declined)
    site.pull()
    site.ehr.delete("Observation/k2")
    site.pull()
    assert values(site.store, "ada") == ["4.1"]


@only("oracle")
def test_a_withheld_type_alone_is_read_whole_until_it_is_given(site, failing):
    site.ehr.put(potassium(meta={"lastUpdated": "2020-01-01T00:00:00Z"}))
    failing("Observation?", Forbidden)
    site.pull()
    failing("nothing fails now", Forbidden)
    site.ehr.requests.clear()
    site.pull(is_poll=True)
    asked = {path.partition("?")[0].rpartition("/")[2] for _, path, _ in site.ehr.requests if "_lastUpdated" in path}
    assert ("Condition" in asked, "Observation" in asked, values(site.store, "ada")) == (True, False, ["4.1"])


@only("oracle")
def test_a_failed_export_job_is_followed_by_searching(site, failing):
    site.ehr.put(bob(), GROUP)
    failing("/bulk/", OutcomeUnknown)
    site.pull(group="ward")
    assert len(charts(site.store)) == 2


@only("plain")
def test_refused_subscriptions_leave_polling_which_keeps_up_all_who_were_pulled(site, failing, clock):
    site.ehr.put(bob())
    site.pull(patients=["bob"])
    site.configure(callback_url="http://127.0.0.1:1")
    failing("Subscription", Forbidden)
    follower = Follower(site.store, "ehr")
    site.ehr.put(potassium(of="Patient/bob"))
    clock.advance(minutes=6)
    follower.step()
    assert values(site.store, "bob") == ["4.1"]


@only("plain")
def test_another_server_under_the_same_name_is_not_taken_for_the_first(site):
    site.ehr.put(potassium())
    site.pull()
    with running_ehr() as other:
        other.put(patient(number="77", family="Stranger", born="1999-01-01"))
        site.configure(url=other.url, client_id=None)
        with pytest.raises(NotSent, match="moved_from"):
            site.pull()
        site.configure(url=other.url, client_id=None, moved_from=site.ehr.url)
        assert "someone else" in site.pull().problems[0].cause
    assert ([chart.name for chart in charts(site.store)], values(site.store, "ada")) == (["Ada Quill"], ["4.1"])


def test_reading_ahead_adds_nothing_to_the_requests_at_once(store):
    types, waiting, counts = ("MedicationRequest", "Condition", "Procedure", "Immunization"), [], []
    searchable = [
        {"type": type, "interaction": [{"code": "search-type"}], "searchParam": [{"name": "patient"}]} for type in types
    ]
    capabilities = {
        "resourceType": "CapabilityStatement",
        "fhirVersion": "4.0.1",
        "rest": [{"mode": "server", "resource": searchable}],
    }

    def page(type, number):
        order = ORDER | {"id": f"o{number}", "medicationReference": {"reference": f"Medication/m{number}"}}
        following = [{"relation": "next", "url": f"{server.url}/{type}?page={number + 1}"}] if number < 6 else []
        return {"resourceType": "Bundle", "entry": [{"resource": order}], "link": following}

    def answer(path):
        waiting.append(path)
        counts.append(len(waiting))
        time.sleep(0.1)
        waiting.remove(path)
        type, id = re.match(r"/(\w+)/?(\w*)", path).groups()
        known = {"metadata": capabilities, "Patient": patient(), "Medication": DRUG | {"id": id}}
        return 200, encode(known.get(type) or page(type, int(path.partition("?page=")[2] or 1)))

    with closing(Stub(answer)) as server:
        store.settings.sources["ehr"] = SourceSettings(url=server.url, patients=["ada"], requests_per_second=2000)
        assert pulled(store, "ehr").changed == 13
    assert max(counts) <= 4
