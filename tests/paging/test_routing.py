import socket
from datetime import UTC, datetime

import pytest

from connectors.mllp.framing import framed
from fhir_mapping.errors import ChartgateError
from gateway.settings import checked_settings
from tests.paging.conftest import PUBLIC_URL, SECRET
from tests.paging.happenings import admit, escalate, visit, write
from tests.samples import eventually, hl7, load, oru, patient, pid, receive

WARDS = {"icu": 'locations = ["icu"]', "west": 'locations = ["FERNHILL, 4W"]', "house": ""}
RECIPIENT = {"url": "https://pager.invalid", "secret": SECRET}


@pytest.fixture
def database():
    return "sqlite"


def test_a_page_follows_the_patient_through_a_v2_stay(site, clock):
    store, paged = site.configure(**WARDS), []
    for event, place in [("A01", "NICU^1"), ("A02", "ICU^2^A"), ("A02", "4W^7^^FERNHILL"), ("A03", "4W^7^^FERNHILL")]:
        clock.advance(seconds=1)
        receive(store, hl7(f"ADT^{event}", clock.now, pid(), f"PV1|1|I|{place}|||ICU{'|' * 13}V1"))
        escalate(store)
        paged += site.paged()
    assert paged == ["house", "icu", "west", "house"]


@pytest.mark.parametrize(
    ("encounter", "recipient"),
    [
        (visit([{"location": {"reference": "Location/bed"}}]), "icu"),
        (visit([{"location": {"display": "ICU"}}], status="unknown"), "icu"),
        (visit([{"location": {"display": "ICU"}}], status="finished"), "house"),
        (visit([{"location": {"display": "ICU"}, "period": {"end": "2026-03-01"}}]), "house"),
        (visit("not a list"), "house"),
    ],
)
def test_a_fhir_encounter_gives_the_place_only_while_it_lasts(site, encounter, recipient):
    bed = {"resourceType": "Location", "id": "bed", "name": "Bed 2", "partOf": {"reference": "Location/ward"}}
    load(store := site.configure(**WARDS), patient(), encounter, bed, {**bed, "id": "ward", "name": "ICU"})
    escalate(store)
    assert site.paged() == [recipient]


def test_a_code_goes_to_each_of_its_teams_and_each_must_answer(site):
    teams = {"crash": 'codes = ["Code Blue"]', "porters": 'codes = ["code blue"]'}
    store = admit(site.configure(**teams, **WARDS, far='codes = ["*"]\nlocations = ["4W"]'))
    write(store, "codes", "code blue")
    crash, porters = site.pages()
    assert (crash["recipient"], porters["recipient"]) == ("crash", "porters")
    site.web()("POST", crash["acknowledge_url"]).raise_for_status()
    assert site.paged(seconds=300) == ["desk"]
    write(store, "codes", "code stroke")
    assert site.paged() == ["icu"]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"recipients": {"a": RECIPIENT | {"url": "http://pager.invalid"}}}, "must be https"),
        ({"recipients": {"a": RECIPIENT | {"url": "pager"}}}, "URL"),
        ({"recipients": {"a": RECIPIENT | {"secret": "short"}}}, "at least 16"),
        ({"recipients": {"a": RECIPIENT, "b": RECIPIENT}}, "fallback must name"),
        ({"fallback": "nobody"}, "fallback must name"),
        ({"public_url": None}, "set public_url"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(changes, problem):
    paging = {"public_url": PUBLIC_URL, "recipients": {"a": RECIPIENT}} | changes
    with pytest.raises(ChartgateError, match=problem):
        checked_settings({"paging": {name: value for name, value in paging.items() if value}}, "the settings")


def test_a_critical_result_is_paged_by_a_command_and_by_a_serving_gateway(site, receiver, chartgate, tmp_path):
    site.configure()
    (file := tmp_path / "result.hl7").write_bytes(oru(datetime.now(UTC)))
    chartgate("import", file)
    (page,) = chartgate.json("paging")
    assert (page["state"], len(receiver.requests)) == ("sent", 1)
    chartgate("alerts", "acknowledge", page["alert"], "--clinician", "Dr Tester")

    with chartgate.serving() as server, socket.create_connection(("127.0.0.1", server.mllp_port)) as feed:
        feed.sendall(framed(oru(datetime.now(UTC), order="F2", patient_segment=pid("1002"))))
        eventually(lambda: len(receiver.requests) == 2)
    assert "Dr Tester" in chartgate("paging").stdout
