import httpx
import pytest

from tests.demo.rehearsal import ids, next_url, refusal, result, sign_in, warnings

LABS = "Observation?patient=ann&category=laboratory"


def reply_is_lost(http):
    try:
        http.post("Patient", json={"resourceType": "Patient"}).raise_for_status()
    except httpx.RemoteProtocolError:
        return True
    return False


def test_throttling_lasts_for_its_count_and_is_logged(connect):
    ehr, http = connect("oracle")
    ehr.faults.throttle(2, retry_after=7)
    assert [http.get(LABS).headers.get("Retry-After") for _ in range(3)] == ["7", "7", None]
    assert ehr.requests[-3:] == [("GET", f"/fhir/{LABS}", status) for status in (429, 429, 200)]


@pytest.mark.parametrize(("vendor", "expected"), [("epic", "400 4113"), ("oracle", "410 processing")])
def test_an_expired_page_stays_expired_but_a_new_search_works(connect, vendor, expected):
    ehr, http = connect(vendor)
    ehr.put(*map(result, "ab"))
    ehr.faults.expire_pages()
    url = next_url(http.get(f"{LABS}&_count=1"))
    assert [refusal(http.get(url)) for _ in range(2)] == [expected] * 2
    assert ids(http.get(next_url(http.get(f"{LABS}&_count=1")))) == ["b"]


@pytest.mark.parametrize(("vendor", "expected"), [("epic", ["4119", "59204"]), ("oracle", ["incomplete"])])
def test_withheld_results_are_warned_of_until_cleared(connect, vendor, expected):
    ehr, http = connect(vendor)
    ehr.put(*map(result, "abc"))
    ehr.faults.withhold("Observation")
    assert (ids(http.get(LABS)), warnings(http.get(LABS))) == (["b"], expected)
    ehr.faults.clear()
    assert (ids(http.get(LABS)), warnings(http.get(LABS))) == (["a", "b", "c"], [])


def test_only_the_reply_to_a_committed_write_is_lost(connect, caplog):
    ehr, http = connect("plain")
    ehr.faults.lose_replies()
    sign_in(ehr, http)
    assert http.post("Patient", json={}).status_code == 400
    assert [reply_is_lost(http) for _ in range(2)] == [True, False]
    assert len(ehr.resources("Patient")) == 4
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_the_same_seed_loses_the_same_replies(connect):
    ehr, http = connect("plain")
    runs = []
    for _ in range(2):
        ehr.faults.lose_replies(chance=0.3, seed=1)
        runs.append([reply_is_lost(http) for _ in range(10)])
    assert runs[0] == runs[1]
    assert set(runs[0]) == {True, False}
