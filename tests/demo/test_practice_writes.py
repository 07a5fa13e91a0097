from base64 import b64decode

import pytest

from tests.demo.rehearsal import TEXT, VENDORS, concept, content, link, refusal, resource, sign_in

CONTENT_TYPES = {"epic": "text/plain", "oracle": "text/plain; charset=UTF-8"}
PERIOD = {"end": "2026-01-01T10:00:00Z"}
OWN_TYPE = concept("2820507", "https://fhir.cerner.com/tenant/codeSet/72")


def context(*encounters, period=PERIOD):
    return {"period": period} | ({"encounter": [link(f"Encounter/{it}") for it in encounters]} if encounters else {})


def note(vendor, **changes):
    usual = resource("DocumentReference/new", "ann", status="current", docStatus="final", type=concept("11506-3"))
    changed = usual | {"content": content(CONTENT_TYPES[vendor]), "context": context("ann-visit")} | changes
    return {name: value for name, value in changed.items() if value is not None}


BAD_EVERYWHERE = [
    {"status": "superseded"},
    {"docStatus": None},
    {"type": {"text": "Progress note"}},
    {"subject": None},
    {"subject": link("Group/ward")},
    {"author": [{"display": "Dr Who"}]},
    {"authenticator": link("Practitioner/nobody")},
    {"content": [{"attachment": {"contentType": "text/plain", "url": "Binary/x"}}]},
    {"context": context("bob-visit")},
    {"context": context("ann-cancelled")},
    {"context": context("never")},
    {"context": context("ann-visit", "ann-visit")},
    {"context": context("ann-visit", period=PERIOD | {"start": "2026-01-01"})},
]
BAD_NOTES = [
    *((vendor, change) for vendor in VENDORS for change in BAD_EVERYWHERE),
    ("epic", {"context": None}),
    ("epic", {"docStatus": "amended"}),
    ("epic", {"type": OWN_TYPE}),
    ("epic", {"content": content("text/html")}),
    ("oracle", {"docStatus": "preliminary"}),
    ("oracle", {"type": {"coding": OWN_TYPE["coding"] + concept("11506-3")["coding"]}}),
    ("oracle", {"content": content("text/plain")}),
    ("oracle", {"content": content("application/pdf") * 2}),
    ("oracle", {"content": content("application/pdf", creation="2026-01-01")}),
    ("oracle", {"context": None}),
]


@pytest.mark.parametrize(("vendor", "change"), BAD_NOTES)
def test_a_note_that_breaks_a_vendors_rule_is_refused_by_element(connect, vendor, change):
    ehr, http = connect(vendor)
    answer = http.post("DocumentReference", json=note(vendor, **change))
    assert refusal(answer) == {"epic": "400 business-rule", "oracle": "422 business-rule"}[vendor]
    assert answer.json()["issue"][0]["diagnostics"].startswith(*change)
    assert ehr.resources("DocumentReference") == []


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_repeated_note_is_filed_twice_and_loses_its_identifier(connect, vendor):
    ehr, http = connect(vendor)
    ours, once = note(vendor, identifier=[{"value": "ours"}]), {"If-None-Exist": "identifier=ours"}
    answers = [http.post("DocumentReference", json=ours, headers=once) for _ in range(2)]
    assert [(answer.status_code, answer.content) for answer in answers] == [(201, b"")] * 2
    assert ["identifier" in filed for filed in ehr.resources("DocumentReference")] == [False, False]


def test_a_note_must_be_labelled_as_json(connect):
    _, http = connect("epic")
    assert refusal(http.post("DocumentReference", content=b"{}")) == "415 not-supported"


def test_epic_files_a_draft_under_a_long_id_with_its_first_attachment(connect):
    _, http = connect("epic")
    draft = note("epic", docStatus="preliminary", content=content("text/plain") * 2)
    answer = http.post("DocumentReference", json=draft, headers={"Prefer": "return=representation"})
    filed = answer.json()
    assert (answer.headers["Location"], answer.headers.get("ETag")) == (f"DocumentReference/{filed['id']}", None)
    assert (len(filed["id"]), len(filed["content"]), filed["author"]) == (66, 1, [{"display": "Background user"}])


def test_oracle_updates_a_note_only_from_its_current_version_and_for_a_reader(connect):
    ehr, http = connect("oracle")
    first = note("oracle", type=OWN_TYPE, context=context(), author=[link("Practitioner/doctor")])
    created = http.post("DocumentReference", json=first)
    url, current = created.headers["Location"], {"If-Match": created.headers["ETag"]}
    amended = first | {"id": url.removeprefix(f"{ehr.url}/DocumentReference/"), "docStatus": "amended"}
    assert [http.put(url, json=amended, headers=it).status_code for it in ({}, current, current)] == [412, 200, 409]
    sign_in(ehr, http, ["system/DocumentReference.write"])
    assert http.put(url, json=amended, headers={"If-Match": 'W/"2"'}).status_code == 403


@pytest.mark.parametrize(("vendor", "start", "otherwise"), [("epic", "Binary/", 200), ("oracle", "http://", 406)])
def test_a_notes_text_takes_a_second_read(connect, vendor, start, otherwise):
    ehr, http = connect(vendor)
    ehr.put(note(vendor))
    attachment = http.get("DocumentReference/new").json()["content"][0]["attachment"]
    url = attachment["url"]
    assert (url.startswith(start), "data" in attachment) == (True, False)
    assert http.get(url, headers={"Accept": "text/plain"}).content == b64decode(http.get(url).json()["data"]) == TEXT
    assert http.get(url, headers={"Accept": "*/*"}).status_code == otherwise
    for only in ("Binary", "DocumentReference"):
        sign_in(ehr, http, [f"system/{only}.read"])
        assert http.get(url).status_code == 403


@pytest.mark.parametrize(
    "item",
    [
        resource("Flag/new", "ann", status="active", code={"text": "High potassium"}),
        resource("Task/new", status="requested", intent="proposal") | {"for": link("Patient/ann")},
    ],
)
def test_the_plain_server_creates_updates_and_deletes_flags_and_tasks(connect, item):
    _, http = connect("plain")
    created = http.post(item["resourceType"], json=item).json()
    assert http.get(f"{item['resourceType']}?patient=ann").json()["total"] == 1
    url, retracted = f"{item['resourceType']}/{created['id']}", created | {"status": "entered-in-error"}
    assert [http.put(url, json=retracted, headers={"If-Match": 'W/"1"'}).status_code for _ in range(2)] == [200, 412]
    assert [http.delete(url).status_code, http.get(url).status_code] == [204, 410]
    assert http.put(url, json=created).json()["meta"]["versionId"] == "3"
