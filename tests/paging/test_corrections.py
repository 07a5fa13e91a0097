"""A correction tells whoever was paged, once."""

import json

import pytest

from gateway.agents.last_resort import raise_overdue
from gateway.review.approving import close
from gateway.review.authored import list_authored
from gateway.review.paging.acknowledging import acknowledge
from tests.paging.happenings import admit
from tests.samples import CLINICIAN, alerts, oru, receive, run_agents


@pytest.fixture
def store(site):
    return admit(site.configure("acknowledge_within_seconds = 3000", icu='locations = ["ICU"]'))


@pytest.fixture
def send(site, store, clock):
    """Sends a potassium, and gives the kinds of page that follow."""

    def send(value, order="F1", status="F"):
        receive(site.store, oru(clock.now, value, order=order, status=status))
        clock.advance(seconds=30)
        raise_overdue(site.store)
        return [page["kind"] for page in (*site.pages(), *site.pages(seconds=30))]

    return send


def resolve(store):
    close(store, CLINICIAN, "alerts", alerts(store)[0].page.id)


def statuses(store):
    return sorted((each.page.status, each.writing.title[-10:]) for each in list_authored(store, CLINICIAN, "alerts"))


@pytest.mark.parametrize(("value", "status"), [("4.0", "C"), ("6.5", "C"), ("9.0", "W")])
def test_a_correction_that_leaves_the_alert_open_says_so(site, store, send, receiver, value, status):
    assert [send("6.8"), send("9.0", "F2"), send(value, "F2", status)] == [["alert"], ["alert"], ["correction"]]
    page = json.loads(body := receiver.requests[-1][1])
    assert ("still stands" in page["text"], page["alert"]) == (True, alerts(store)[0].page.id)
    assert not [word for word in (b"Quill", b"potassium", b"acknowledge_url") if word in body]
    acknowledge(store, CLINICIAN, page["alert"])
    assert site.paged(hours=1) == []


def test_each_correction_is_told_and_resolving_does_not_repeat_it(site, store, send):
    assert [send("9.0"), send("7.0", status="C"), send("6.5", status="C")] == [["alert"], *[["correction"]] * 2]
    resolve(store)
    assert site.paged(seconds=1) == []


def test_a_resolved_alert_whose_result_is_corrected_is_withdrawn(site, store, send, clock, sandbox):
    send("6.8")
    resolve(store)
    receive(store, oru(clock.now, "4.1", status="C"))
    run_agents(store, sandbox)
    assert ([page["kind"] for page in site.pages()], send("4.2", status="C")) == (["withdrawal"], [])
    assert statuses(store) == [("withdrawn", "6.8 mmol/L")]


def test_correcting_a_resolved_alert_neither_reopens_it_nor_touches_a_later_one(store, send):
    send("6.8")
    send("9.0", "F2")
    resolve(store)
    assert [send("7.0", "F3"), send("4.0", "F2", "C")] == [["alert"], ["correction"]]
    assert statuses(store) == [("open", "7.0 mmol/L"), ("resolved", "6.8 mmol/L")]
    assert send("4.0", "F1", "C") == ["withdrawal"]
    assert statuses(store) == [("open", "7.0 mmol/L"), ("withdrawn", "6.8 mmol/L")]


def test_a_resolved_result_corrected_to_the_opposite_limit_is_raised_afresh(store, send):
    send("6.8")
    resolve(store)
    assert sorted(send("2.0", status="C")) == ["alert", "withdrawal"]
    assert statuses(store) == [("open", "2.0 mmol/L"), ("withdrawn", "6.8 mmol/L")]


@pytest.mark.parametrize("is_resolved", [False, True])
def test_a_result_that_only_becomes_final_tells_nobody(store, send, is_resolved):
    assert send("6.8", status="P") == ["alert"]
    if is_resolved:
        resolve(store)
    assert send("6.8") == []


def test_a_corrections_details_say_what_stands_and_what_does_not(site, send, receiver):
    site.configure(icu='locations = ["ICU"]\ninclude_details = true')
    assert [send("6.8"), send("9.0", "F2"), send("4.0", "F2", "C")][-1] == ["correction"]
    details = json.loads(receiver.requests[-1][1])["details"]
    assert details["title"] == "Critical potassium: 6.8 mmol/L"
    assert '9.0 mmol/L" was corrected to' in details["lines"][-1]
