import hmac
import json
import socket
from datetime import timedelta

import pytest

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Refused
from gateway.agents.last_resort import raise_overdue
from gateway.review.approving import close
from gateway.review.paging import sending
from gateway.review.paging.acknowledging import acknowledge
from gateway.review.paging.watching import switch_off
from gateway.store.audit import Audit
from gateway.store.tables import Event, PagerMessage
from tests.paging.conftest import PUBLIC_URL, SECRET
from tests.paging.happenings import AGENT, TITLE, admit, escalate, states, withdraw, write
from tests.samples import CLINICIAN, oru, receive, rows

ICU = 'locations = ["ICU"]'


@pytest.fixture
def store(site):
    return admit(site.configure(icu=ICU))


def test_an_escalation_is_paged_once_signed_and_says_nothing_of_the_patient(site, store, receiver, clock):
    alert = escalate(store)
    escalate(store, "trend", "routine")
    (page,) = site.pages()
    assert (page["recipient"], page["priority"], page["alert"]) == ("icu", "emergency", alert)
    ((headers, body),) = receiver.requests
    assert not [word for word in (b"Quill", b"potassium", b"ICU") if word in body]
    assert (headers["Chartgate-Id"], int(headers["Chartgate-Timestamp"])) == (page["id"], clock.now.timestamp())
    signature = hmac.digest(SECRET.encode(), f"{headers['Chartgate-Timestamp']}.".encode() + body, "sha256")
    assert headers["Chartgate-Signature"] == f"sha256={signature.hex()}"

    events = len(rows(store, Event))
    assert (site.pages(seconds=299), len(rows(store, Event))) == ([], events)
    steps = [event.page.partition(": ")[2] for event in sorted(rows(store, Event, action="page"), key=lambda e: e.id)]
    assert steps == ["waiting", "attempt 1", "sent"]
    store.seal()
    assert list(Audit(store).problems()) == []


def test_what_nobody_acknowledges_goes_to_the_fallback_once(site, store):
    escalate(store)
    assert site.paged() == ["icu"]
    (page,) = site.pages(seconds=300)
    assert (page["recipient"], page["fallback_reason"]) == ("desk", "unacknowledged")
    assert site.paged(hours=3) == []
    assert states(store) == [("desk", "alert", "unanswered"), ("icu", "alert", "unanswered")]


def test_acknowledging_or_resolving_keeps_the_fallback_quiet_until_it_worsens(site, store):
    seen, resolved = escalate(store, priority="urgent"), escalate(store, "sodium")
    assert site.paged() == ["icu", "icu"]
    with pytest.raises(Refused):
        acknowledge(store, AGENT, seen)
    acknowledge(store, CLINICIAN, seen)
    close(store, CLINICIAN, "alerts", resolved)
    assert site.paged(hours=3) == []
    assert [message.acknowledged_by for message in rows(store, PagerMessage)] == [CLINICIAN.name] * 2
    with pytest.raises(ChartgateError, match="awaits acknowledgement"):
        acknowledge(store, CLINICIAN, seen)
    escalate(store)
    assert [(page["alert"], page["priority"]) for page in site.pages()] == [(seen, "emergency")]


def test_the_secret_url_works_once_even_before_the_webhook_has_answered(site, store, receiver):
    web, answers = site.web(), []

    def answer(page):
        url = page["acknowledge_url"]
        tries = [("POST", url[:-1] + "é"), ("GET", url), ("POST", url), ("POST", url)]
        answers.extend(web(*each).status_code for each in tries)

    receiver.on_page = answer
    escalate(store)
    (page,) = site.pages()
    assert answers == [404, 405, 204, 404]
    assert (site.paged(hours=1), states(store)) == ([], [("icu", "alert", "acknowledged")])
    for link in (page["link"], page["link"] + "0"):
        assert web("GET", link).headers["Location"] == f"/sign-in?next={link.removeprefix(PUBLIC_URL)}"


@pytest.mark.parametrize("status", [503, 307])
def test_a_failed_page_is_repeated_with_backoff_and_goes_to_the_fallback_too(site, store, receiver, status):
    receiver.statuses["icu"] = status
    escalate(store)
    assert [site.paged(seconds=wait) for wait in (0, 0.9, 0.1, 1.9, 0.1)] == [["icu"], [], ["icu"], [], ["icu"]]
    assert [(page["recipient"], page["fallback_reason"]) for page in site.pages()] == [("desk", "undeliverable")]
    receiver.statuses.clear()
    assert site.paged(seconds=4) == ["icu"]
    assert len({body for _, body in receiver.requests if json.loads(body)["recipient"] == "icu"}) == 1
    assert states(store) == [("desk", "alert", "sent"), ("icu", "alert", "sent")]


def test_a_webhook_that_hangs_is_given_up_on_without_logging_its_url(site, home, receiver, monkeypatch, capfd):
    monkeypatch.setattr("connectors.webhooks.TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(sending, "MAX_ATTEMPTS", 1)
    site.configure(icu=ICU, outreach=ICU)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/?key=hunter2"
        home.settings_file.write_text(home.settings_file.read_text().replace(f"{receiver.url}/icu", url))
        escalate(store := admit(site.restart()))
        site.pages()
    (message,) = rows(store, PagerMessage, recipient="icu")
    assert (message.state, message.problem) == ("undeliverable", "the webhook: it did not answer (ReadTimeout)")
    assert [json.loads(body)["recipient"] for _, body in receiver.requests] == ["outreach"]
    assert "hunter2" not in capfd.readouterr().err


def test_a_page_whose_sender_died_is_sent_again(site, store, monkeypatch):
    escalate(store)
    with monkeypatch.context() as patch:
        patch.setattr(sending, "post_webhook", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.pages()
    assert (site.paged(seconds=29), site.paged(seconds=1)) == ([], ["icu"])


def test_a_withdrawal_reaches_all_who_were_paged_and_nobody_else(site):
    store = admit(site.configure(icu=ICU, ward='locations = ["4W"]'))
    alert = escalate(store, priority="urgent")
    escalate(store)
    assert (site.paged(), site.paged(seconds=300)) == (["icu", "icu"], ["desk", "desk"])
    acknowledge(store, CLINICIAN, alert)
    withdraw(store, alert)
    withdraw(store, escalate(store, "never paged"))
    told = [(page["recipient"], page["kind"], page["alert"]) for page in site.pages()]
    assert told == [("desk", "withdrawal", alert), ("icu", "withdrawal", alert)]
    assert site.paged(hours=1) == []


def test_a_corrected_result_is_withdrawn_from_the_pager_with_no_worker_running(site, store, clock):
    receive(store, oru(clock.now))
    clock.advance(seconds=30)
    raise_overdue(store)
    (page,) = site.pages()
    receive(store, oru(clock.now - timedelta(seconds=30), "4.1", status="C"))
    clock.advance(seconds=30)
    raise_overdue(store)
    assert [(each["kind"], each["alert"]) for each in site.pages()] == [("withdrawal", page["alert"])]


def test_a_storm_becomes_one_summary_a_window_and_loses_nothing(site):
    store = admit(site.configure("storm_limit = 2", icu=ICU))
    first = [escalate(store, f"rule {number}", "urgent" if number < 3 else "emergency") for number in range(5)]
    *singles, summary = sorted(site.pages(), key=lambda page: page["kind"])
    assert [page["alert"] for page in singles] == first[3:]
    assert (summary["count"], [item["alert"] for item in summary["items"]]) == (3, first[:3])
    site.web()("POST", summary["acknowledge_url"]).raise_for_status()

    later = [escalate(store, "late", "urgent"), escalate(store, "later")]
    write(store, "codes", "code blue")
    assert [page["kind"] for page in site.pages(seconds=1)] == ["code"]
    (summary,) = site.pages(seconds=59)
    assert (summary["priority"], [item["alert"] for item in summary["items"]]) == ("emergency", later[::-1])

    pages = site.pages(seconds=300)
    unanswered = {item["alert"] for page in pages for item in page.get("items", [page])}
    assert ({page["recipient"] for page in pages}, unanswered) == ({"desk"}, {*first[3:], *later, None})


def test_only_what_happens_while_paging_is_on_is_paged(site, home, clock):
    escalate(store := admit(site.restart()), "before")
    write(store, "alerts", "message 1", of="")
    assert (site.paged(seconds=1), states(store)) == ([], [])

    store = site.configure()
    close(store, CLINICIAN, "alerts", escalate(store, "dealt with already"))
    held = write(store, "alerts", "message 2", of="")
    assert [page["alert"] for page in site.pages(seconds=1)] == [held]
    acknowledge(store, CLINICIAN, held)
    during_an_outage = escalate(store, "sodium")
    clock.advance(days=2)
    store = site.restart()
    assert [page["alert"] for page in site.pages()] == [during_an_outage]

    switch_off(store)
    escalate(store, "while off")
    clock.advance(seconds=1)
    site.restart()
    assert site.paged(hours=1) == []


def test_details_go_only_to_a_recipient_that_has_opted_in(site):
    escalate(admit(site.configure(icu=f"{ICU}\ninclude_details = true", outreach=ICU)))
    icu, outreach = site.pages()
    assert [icu["details"][key] for key in ("patient", "title", "locations")] == ["Ada Quill", TITLE, ["ICU"]]
    assert "details" not in outreach
