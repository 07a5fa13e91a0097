import time
from xml.etree import ElementTree

import pytest
from fhir.resources.R4B.capabilitystatement import CapabilityStatement

from fhir_mapping.errors import ChartgateError
from gateway.demo.practice_ehr import running_ehr
from tests.demo.rehearsal import VENDORS, entries, ids, link, next_url, refusal, resource, result, warnings

LABS = "Observation?patient=ann&category=laboratory"
SINCE = "_lastUpdated=ge2020-01-01T00:00:00Z"


def declared(http):
    statement = CapabilityStatement.model_validate(http.get("metadata").json())
    return statement, {each.type: {it.name for it in each.searchParam or ()} for each in statement.rest[0].resource}


def test_an_unknown_behaviour_is_refused():
    with pytest.raises(ChartgateError, match="use plain, epic, oracle"), running_ehr("meditech"):
        pass


def test_epic_is_recognisable_and_shows_no_versions(connect):
    _, http = connect("epic")
    statement, parameters = declared(http)
    assert (statement.software.name, statement.rest[0].interaction) == ("Epic", None)
    assert not any("_lastUpdated" in names for names in parameters.values())
    patient = http.get("Patient/ann")
    assert ("meta" in patient.json(), "ETag" in patient.headers) == (False, False)


def test_oracle_is_recognisable_and_has_last_updated_just_where_it_says(connect):
    _, http = connect("oracle")
    statement, parameters = declared(http)
    working = {name for name in parameters if http.get(f"{name}?_id=x&{SINCE}").is_success}
    assert (statement.publisher, len(working)) == ("Oracle Health", 12)
    assert working == {name for name, names in parameters.items() if "_lastUpdated" in names}


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize(
    "line",
    [
        "GET _history",
        "GET Patient/_history",
        "GET Patient/ann/_history/1",
        "GET Patient/ann/$everything",
        "POST /",
        "POST Subscription",
        "POST Flag",
        "POST Task",
        "POST Encounter",
        "PUT Patient/ann",
        "DELETE Patient/ann",
    ],
)
def test_what_the_vendors_lack_is_refused(connect, vendor, line):
    _, http = connect(vendor)
    assert http.request(*line.split(), json={}).status_code in (404, 405)


def test_unless_json_is_asked_for_epic_sends_xml_and_oracle_refuses(connect):
    _, http = connect("epic")
    bundle = ElementTree.fromstring(http.get("Patient?_id=ann", headers={"Accept": "*/*"}).text)
    assert bundle.find("{*}entry/{*}resource/{*}Patient/{*}id").get("value") == "ann"
    _, http = connect("oracle")
    assert http.get("Patient?_id=ann", headers={"Accept": "*/*"}).status_code == 406


@pytest.mark.parametrize(
    ("vendor", "url", "expected"),
    [
        ("epic", "Observation?patient=ann", "400 59108"),
        ("epic", "Observation?category=laboratory", "400 59108"),
        ("epic", "Observation?patient=ann&category=laboratory,unheard", "400 59022"),
        ("epic", "CarePlan?patient=ann", "400 59159"),
        ("epic", "EpisodeOfCare?patient=ann", "400 59108"),
        ("epic", "RelatedPerson?patient=ann", "400 59108"),
        ("epic", "Patient", "400 59108"),
        ("epic", "Patient?family=Lee", "400 59108"),
        ("oracle", "Patient", "400 required"),
        ("oracle", f"Condition?{SINCE}", "400 required"),
        ("oracle", "Condition?patient=ann&colour=red", "400 invalid"),
        ("oracle", f"{LABS}&{SINCE}&date=ge2020", "400 invalid"),
        ("oracle", f"DocumentReference?patient=ann&{SINCE}&period=ge2020", "400 invalid"),
        ("oracle", "MedicationRequest?patient=ann&_lastUpdated=gt2020-01-01T00:00:00Z", "400 invalid"),
        ("oracle", "MedicationRequest?patient=ann&_lastUpdated=ge2020-01-01", "400 invalid"),
    ],
)
def test_a_search_that_breaks_a_vendors_rule_is_refused(connect, vendor, url, expected):
    _, http = connect(vendor)
    assert refusal(http.get(url)) == expected


@pytest.mark.parametrize(
    ("vendor", "most", "expected"), [("epic", 100, "400 4127"), ("oracle", 1000, "422 too-costly")]
)
def test_a_patient_search_may_match_only_so_many(connect, vendor, most, expected):
    ehr, http = connect(vendor)
    ann, url = ehr.resources("Patient")[0], "Patient?given=Ann&family=Lee&birthdate=1960-05-01"
    ehr.put(*(ann | {"id": str(number)} for number in range(most - 1)))
    assert http.get(url).is_success
    ehr.put(ann | {"id": "one-more"})
    assert refusal(http.get(url)) == expected


def test_epic_warns_inside_a_successful_bundle(connect):
    ehr, http = connect("epic")
    assert warnings(http.get(LABS)) == ["4101"]
    ehr.put(result("k"))
    ignoring = http.get(f"{LABS}&_lastUpdated=gt2999")
    assert (ids(ignoring), warnings(ignoring)) == (["k"], ["59100"])


def test_epic_counts_each_page_alone_and_wants_its_next_link_unchanged(connect):
    ehr, http = connect("epic")
    ehr.put(*map(result, "abc"))
    first = http.get(f"{LABS}&_count=2")
    assert "sessionID=" in next_url(first)
    assert (first.json()["total"], http.get(next_url(first)).json()["total"]) == (2, 1)
    assert refusal(http.get(next_url(first) + "&_count=9")) == "400 invalid"


def test_oracle_limits_its_pages(connect):
    ehr, http = connect("oracle")
    ehr.put(*(each for n in range(201) for each in (result(n), resource(f"DiagnosticReport/{n}", "ann"))))
    urls = [url + count for url in (LABS, "DiagnosticReport?patient=ann") for count in ("", "&_count=999")]
    assert [len(ids(http.get(url))) for url in urls] == [50, 200, 10, 100]


def test_oracle_puts_the_newest_result_and_all_social_history_on_page_one(connect):
    ehr, http = connect("oracle")
    ehr.put(result("old", effectiveDateTime="2020"), result("new", effectiveDateTime="2021"))
    ehr.put(result("smoking", category="social-history"))
    first = http.get("Observation?patient=ann&_count=1")
    assert (ids(first), ids(http.get(next_url(first)))) == (["new", "smoking"], ["old"])


@pytest.mark.parametrize(("behaviour", "edited"), [("plain", ["major", "minor"]), ("oracle", ["major"])])
def test_last_updated_finds_edits_but_on_oracle_not_minor_ones(connect, behaviour, edited):
    ehr, http = connect(behaviour)
    ehr.put(result("major"), result("minor"), result("same"))
    latest = ehr.resources("Observation")[-1]["meta"]["lastUpdated"]
    time.sleep(0.002)
    ehr.put(result("major", status="corrected"), result("minor", note=[{"text": "haemolysed"}]), result("same"))
    assert ids(http.get("Observation", params={"patient": "ann", "_lastUpdated": f"gt{latest}"})) == edited
    assert "same" in ids(http.get("Observation", params={"patient": "ann", "_lastUpdated": f"ge{latest}"}))


@pytest.mark.parametrize(("behaviour", "expected"), [("plain", "410 deleted"), ("epic", "400 4103")])
def test_a_deleted_resource_leaves_searches_and_says_so_when_read(connect, behaviour, expected):
    ehr, http = connect(behaviour)
    ehr.put(result("k"))
    ehr.delete("Observation/k")
    assert (ids(http.get(LABS)), refusal(http.get("Observation/k"))) == ([], expected)


def test_epic_shows_a_merge_as_a_redirect(connect):
    ehr, http = connect("epic")
    ehr.merge("bob", "ann")
    moved = http.get("Patient/bob")
    assert (refusal(moved), moved.headers["Location"]) == ("301 4107", f"{ehr.url}/Patient/ann")
    assert "bob-visit" in ids(http.get("Encounter?patient=ann"))


def test_oracle_shows_a_merge_as_links(connect):
    ehr, http = connect("oracle")
    ehr.merge("bob", "ann")
    ann, bob = entries(http.get("Patient?_id=ann,bob"))
    assert ann["link"] == [{"other": link("Patient/bob"), "type": "replaces"}]
    assert (bob["active"], bob["link"]) == (False, [{"other": link("Patient/ann"), "type": "replaced-by"}])
    assert ids(http.get("Encounter?patient=bob")) == []


def test_the_fixtures_come_grouped_with_open_visits_and_in_categories_that_epic_accepts(connect):
    ehr, http = connect("epic")
    patients = [patient.resource["id"] for patient in ehr.load_fixtures()]
    members = [member["entity"] for member in http.get("Group/practice").json()["member"]]
    assert members == [link(f"Patient/{patient}") for patient in patients]
    assert [len(ids(http.get(f"Encounter?patient={patient}&status=in-progress"))) for patient in patients] == [1] * 6
    for name in ("Observation", "CarePlan"):
        used = {category["coding"][0]["code"] for each in ehr.resources(name) for category in each["category"]}
        assert ids(http.get(name, params={"patient": ",".join(patients), "category": ",".join(used)}))
