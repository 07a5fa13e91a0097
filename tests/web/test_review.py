import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.contracts import Citation, Line
from gateway.review.editing import editable_text, edited_lines
from gateway.store.tables import AuthoredPage, PagerMessage, TechnicalAlert
from tests.paging.happenings import write
from tests.samples import load, potassium, rows
from tests.web.hospital import CITED, LINES, titles


@pytest.fixture
def clinician(ward):
    return ward.person("clinician")


def test_the_board_puts_the_urgent_then_the_unseen_then_the_oldest_first(database, ward, clinician, clock):
    for title, priority in (("routine", "routine"), ("urgent", "urgent"), ("newer", "emergency")):
        clock.advance(seconds=1)
        ward.write("alerts", title, priority, key=title)
    assert titles(clinician.get("/api/alerts")) == ["Critical potassium", "newer", "urgent", "routine"]
    clinician.post(f"/api/alerts/{ward.pages['alerts']}/acknowledge", json={"version": 1}).raise_for_status()
    first = clinician.get("/api/alerts?limit=3")
    rest = clinician.get("/api/alerts", params={"limit": 3, "cursor": first.json()["next"]})
    assert [*titles(first), *titles(rest)] == ["newer", "Critical potassium", "urgent", "routine"]
    assert rest.json()["next"] is None
    assert titles(clinician.get("/api/alerts?patient=bea")) == []


@pytest.mark.parametrize("document", ["alerts", "triage"])
def test_an_acknowledgement_and_a_resolution_are_of_the_version_that_was_seen(ward, clinician, document):
    url = f"/api/{document}/{ward.pages[document]}"
    assert clinician.post(f"{url}/acknowledge", json={"version": 1}).status_code == 204
    seen = clinician.get(url).json()["item"]
    assert (seen["status"], seen["acknowledgement"]["by"]) == ("open", "The clinician")
    ward.write(document, "Worse")
    assert not clinician.get(url).json()["item"]["acknowledgement"]["is_current"]
    assert [clinician.post(f"{url}/{act}", json={"version": 1}).status_code for act in ("acknowledge", "resolve")] == [
        409
    ] * 2
    assert clinician.post(f"{url}/resolve", json={"version": 2}).status_code == 204
    assert (titles(clinician.get(f"/api/{document}")), titles(clinician.get(f"/api/{document}?status=resolved"))) == (
        [],
        ["Worse"],
    )


def test_a_page_leads_to_its_alert_and_acknowledging_there_answers_it(opened):
    recipient = f'url = "https://pager.invalid"\nsecret = "{"s" * 16}"'
    ward = opened(
        f'[paging]\npublic_url = "https://chartgate.invalid"\n[paging.recipients.desk]\n{recipient}'
    ).with_a_case()
    clinician, alert = ward.person("clinician"), ward.pages["alerts"]
    write(ward.store, "escalations", "k")
    clinician.post(f"/api/alerts/{alert}/acknowledge", json={"version": 1}).raise_for_status()
    (message,) = rows(ward.store, PagerMessage)
    assert (message.state, message.acknowledged_by) == ("acknowledged", "The clinician")
    assert clinician.get(f"/paging/{message.id}").headers["Location"] == f"/review/alerts/{alert}"


def test_an_edit_is_a_new_version_that_keeps_its_citations_and_approval_names_it(ward, clinician):
    url = f"/api/notes/{ward.pages['drafts']}"
    text = clinician.get(url).json()["editable_text"]
    assert text == "- Potassium 6.8 mmol/L [1]\n\n# Plan\nRepeat it"
    edit = {"version": 1, "title": "Hyperkalaemia", "text": text.replace("[1]", "[1], not haemolysed")}
    assert [clinician.post(f"{url}/edit", json=edit).status_code for _ in range(2)] == [204, 409]
    item = clinician.get(url).json()["item"]
    assert (item["version"], item["by"], item["priority"]) == (2, "The clinician", "emergency")
    assert item["lines"][0]["text"] == "Potassium 6.8 mmol/L, not haemolysed"
    assert [Citation(**cite) for cite in item["lines"][0]["cites"]] == [CITED]
    assert [clinician.post(f"{url}/approve", json={"version": n}).status_code for n in (1, 2)] == [409, 204]
    assert clinician.post(f"{url}/edit", json=edit | {"version": 3}).status_code == 409


@pytest.mark.parametrize(("version", "status"), [(1, 400), (9, 409)])
def test_an_edit_that_cannot_be_saved_comes_back_to_its_author(ward, clinician, version, status):
    form = {"csrf": clinician.csrf, "version": version, "title": "t", "text": "A long thought [7]"}
    answer = clinician.post(f"/review/drafts/{ward.pages['drafts']}/edit", data=form)
    assert (answer.status_code, "A long thought [7]" in answer.text) == (status, True)
    assert len(rows(ward.store, AuthoredPage, document="drafts")) == 1


@given(
    st.lists(
        st.builds(
            Line,
            st.text("ab #->[]12\n\x1c\u2028", min_size=1).map(lambda text: f"{text}x"),
            st.lists(st.sampled_from([CITED, Citation("s", "Condition", "c", 2)]), unique=True).map(tuple),
            st.sampled_from(["item", "heading", "text", "quote", "row"]),
        )
    ).map(tuple)
)
def test_text_that_is_left_alone_is_the_same_note(lines):
    assert edited_lines(lines, editable_text(lines).replace("\n", "\r\n")) == lines


def test_the_review_warns_of_corrected_and_newer_evidence(database, ward, clinician):
    url = f"/drafts/{ward.pages['drafts']}"
    assert "since this was written" not in clinician.get(f"/review{url}").text
    load(ward.store, potassium(value="4.8", status="corrected"), potassium("k2", "5.5", at="2020-01-02T08:00:00Z"))
    api = f"/api{url}".replace("drafts", "notes")
    review, shown = clinician.get(api).json(), clinician.get(f"/review{url}").text
    (evidence,), (newer,) = review["evidence"], review["newer_results"]
    assert evidence["state"] == "changed"
    assert [line["cells"][1] for line in (evidence["as_cited"], evidence["now"], newer)] == [
        f"{n} mmol/L" for n in (6.8, 4.8, 5.5)
    ]
    assert all(warning in shown for warning in ("The evidence has changed", "Newer results have arrived"))
    assert clinician.post(f"{api}/approve", json={"version": 1}).status_code == 409
    assert clinician.post(f"{api}/approve", json={"version": 1, "despite_changes": True}).status_code == 204


def test_the_timeline_says_who_did_what_and_pages_through_it(database, ward, clinician):
    clinician.post(f"/api/alerts/{ward.pages['alerts']}/acknowledge", json={"version": 1})
    clinician.post(f"/api/notes/{ward.pages['drafts']}/reject", json={"version": 1})
    ward.write("plans", lines=LINES[:1])
    first = clinician.get("/api/patients/ada/timeline?limit=3").json()
    assert [(deed["actor"], deed["verb"], deed["document"]) for deed in first["items"]] == [
        ("an agent", "revised", "plans"),
        ("The clinician", "rejected", "drafts"),
        ("The clinician", "acknowledged", "alerts"),
    ]
    rest = clinician.get("/api/patients/ada/timeline", params={"cursor": first["next"]}).json()
    assert [deed["document"] for deed in rest["items"]] == list(ward.pages)[::-1]


def test_a_decision_from_a_stale_page_does_not_touch_what_someone_else_has_approved(ward, clinician):
    url = f"/api/notes/{ward.pages['drafts']}"
    clinician.post(f"{url}/edit", json={"version": 1, "title": "Other", "text": "Other words"})
    clinician.post(f"{url}/approve", json={"version": 2})
    tried = (("approve", 1), ("reject", 1), ("reject", 2), ("approve", 2), ("reject", 4))
    assert [clinician.post(f"{url}/{act}", json={"version": n}).status_code for act, n in tried] == [
        409,
        409,
        409,
        204,
        204,
    ]


def test_a_second_amendment_replaces_none_and_comes_back_to_its_author(ward, clinician):
    note = ward.pages["drafts"]
    clinician.post(f"/api/notes/{note}/approve", json={"version": 1})
    first = clinician.post(f"/api/notes/{note}/amend", json={"text": "Haemolysed"}).json()["id"]
    second = clinician.post(f"/review/drafts/{note}/amend", data={"csrf": clinician.csrf, "text": "A long thought"})
    assert (second.status_code, "A long thought" in second.text) == (409, True)
    assert clinician.get(f"/api/notes/{first}").json()["editable_text"].endswith("Haemolysed")


@pytest.mark.parametrize("document", ["alerts", "triage"])
def test_a_revision_keeps_its_place_in_the_queue(ward, clinician, clock, document):
    for title, who in (("came later", "bea"), ("came first", "ada")):
        clock.advance(seconds=1)
        ward.write(document, title, of=who)
    assert titles(clinician.get(f"/api/{document}")) == ["came first", "came later"]


def test_an_urgent_proposal_is_on_the_board_and_on_its_patients_banner(ward, clinician):
    ward.write("proposals", "Hold lisinopril", "urgent", of="bea")
    ward.write("proposals", "Refer some time", "routine", key="referral")
    board = clinician.get("/board").text
    assert ("Hold lisinopril" in board, "Refer some time" in board) == (True, False)
    assert "Hold lisinopril" in clinician.get("/patients/bea/trends").text
    assert "Hold lisinopril" not in ward.person("patient", record=ward.bea).get("/patients/bea").text


def test_the_frame_counts_unseen_emergencies_and_says_when_alerts_may_be_missing(database, ward, clinician):
    assert "2 emergencies unseen" in clinician.get("/frame").text
    for document in ("alerts", "triage"):
        clinician.post(f"/api/{document}/{ward.pages[document]}/acknowledge", json={"version": 1})
    assert not any(words in clinician.get("/frame").text for words in ('id="alarm"', "may be missing"))
    silence = TechnicalAlert(kind="silence", subject="LAB", text="", since="")
    ward.store.write(lambda transaction: transaction.session.add(silence))
    assert "a feed has gone quiet" in clinician.get("/board").text
