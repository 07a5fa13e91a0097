"""From a message or a file to an alert, through the store and the sandbox."""

from datetime import timedelta
from decimal import Decimal

import pytest

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, Refused
from gateway.access.roles import Role
from gateway.agents.last_resort import raise_if_unattended
from gateway.agents.runs import carry_out, take_deliveries
from gateway.review.approving import Approval, approve, close
from gateway.review.authored import list_authored
from gateway.review.exemptions import exempt, list_exemptions
from gateway.store.directory import find_chart
from gateway.store.pages import append_page
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Run
from gateway.sync.hl7v2.inbox import Inbox
from gateway.sync.push.outbox import file_what_is_due
from skills.contract import Writing
from tests.agents.test_runs import Interrupted
from tests.ehrs import only
from tests.samples import (
    CLINICIAN,
    OPERATOR,
    alerts,
    hl7,
    load,
    notes,
    oru,
    patient,
    pid,
    receive,
    rows,
    run_agents,
    values,
)
from tests.skills.charts import VITALS, ago, observation, pressure, problem, resource, vitals

SEVEN = {"breaths": 25, "pulse": 115, "systolic": 95}


def observed(at, order="V1", status="F", patient_segment=None, **signs):
    obr = f"OBR|1||{order}^WARD|VS^Vitals^L|||{at:%Y%m%d%H%M%S%z}"
    results = (f"OBX|1|NM|{VITALS[name][0]}^^LN||{v}|{VITALS[name][1]}|||||{status}" for name, v in signs.items())
    return hl7("ORU^R01", at, patient_segment or pid(), obr, *results)


def titles(store):
    return [alert.writing.title for alert in alerts(store)]


def escalations(store):
    return len(rows(store, AuthoredPage, document="escalations"))


def text_of(page):
    return "\n".join(line.text for line in page.writing.lines)


@pytest.fixture
def send(ward, clock, sandbox):
    """Sends a potassium a minute after the last, lets the agents run, and gives the count of escalations so far."""

    def send(value, order="F1", hours_later=0, **fields):
        clock.advance(hours=hours_later, minutes=1)
        receive(ward, oru(clock.now, value, order=order, **fields))
        run_agents(ward, sandbox)
        return escalations(ward)

    return send


def test_vitals_in_separate_messages_add_up_and_only_the_seventh_point_starts_a_run(store, clock, sandbox):
    for number, signs in enumerate(({"breaths": 25}, {"celsius": 37}, {"pulse": 115}, {"systolic": 105})):
        receive(store, observed(clock.now, f"V{number}", **signs))
    assert rows(store, Run) == []
    receive(store, observed(clock.now, "V9", saturation=95))
    run_agents(store, sandbox)
    ((alert,), (note,)) = alerts(store), notes(store)
    assert (alert.writing.title, alert.page.priority, escalations(store)) == ("NEWS2 at least 7", "emergency", 1)
    assert "Not measured: air or oxygen, consciousness." in text_of(alert)
    assert ("full set of observations" in text_of(note), "Kidney" in text_of(note)) == (True, False)
    assert list_authored(store, CLINICIAN, "proposals") == []


@pytest.mark.parametrize(
    ("chart", "expected"),
    [
        ([patient(), *vitals(ago(hours=4), **SEVEN)], ["NEWS2 at least 7"]),
        ([patient(), *vitals(ago(minutes=241), breaths=25), *vitals(pulse=115, systolic=95)], []),
        ([patient(born="2010-03-02"), *vitals(**SEVEN)], ["NEWS2 at least 7"]),
        ([patient(born="2010-03-03"), *vitals(**SEVEN)], []),
        ([patient(deceasedBoolean=True), *vitals(**SEVEN)], []),
        ([patient(), problem("Normal pregnancy"), *vitals(**SEVEN)], []),
        ([patient(), problem("Normal pregnancy", days=400), *vitals(**SEVEN)], ["NEWS2 at least 7"]),
        ([patient(), problem("Past pregnancy history of miscarriage"), *vitals(**SEVEN)], ["NEWS2 at least 7"]),
        ([patient(), *vitals(breaths=25, pulse=115, saturation=0)], []),
        (
            [patient(), pressure(88, 50), *vitals(breaths=16, pulse=95, saturation=97, flow=0, celsius=37, avpu="V")],
            ["NEWS2 7"],
        ),
    ],
)
def test_news2_respects_freshness_age_death_pregnancy_and_artefacts(ward, sandbox, chart, expected):
    load(ward, *chart)
    run_agents(ward, sandbox)
    assert titles(ward) == expected


@pytest.mark.parametrize(("target", "expected"), [("SpO2 88-92%", []), ("Walk daily", ["NEWS2 at least 7"])])
def test_scale_2_needs_a_prescribed_target(ward, sandbox, target, expected):
    goal = resource("Goal", lifecycleStatus="active", description={"text": target})
    load(ward, patient(), problem("Hypercapnic respiratory failure"), goal, *vitals(saturation=89, flow=2, breaths=22))
    run_agents(ward, sandbox)
    assert titles(ward) == expected


@pytest.mark.parametrize(("diagnosis", "expected"), [("Hypercapnic failure", ["NEWS2 at least 7"]), ("COPD", [])])
def test_on_scale_2_a_normal_saturation_can_be_the_last_straw(store, sandbox, diagnosis, expected):
    load(store, patient(), problem(f"{diagnosis}, target 88-92%"), *vitals(flow=2, breaths=22))
    load(store, *vitals(saturation=98))
    run_agents(store, sandbox)
    assert (titles(store), bool(rows(store, Run))) == (expected, bool(expected))


def test_news2_is_raised_again_only_when_it_rises_and_is_withdrawn_when_corrected(ward, clock, sandbox):
    counts = []
    for order, status, pulse in (("V1", "F", 115), ("V2", "F", 120), ("V3", "F", 135), ("V3", "C", 53)):
        clock.advance(minutes=5)
        receive(ward, observed(clock.now, order, status, **SEVEN | {"pulse": pulse}))
        run_agents(ward, sandbox)
        counts.append((escalations(ward), *titles(ward)))
    assert counts == [(n, f"NEWS2 at least {score}") for n, score in ((1, 7), (1, 7), (2, 8), (2, 7))]
    clock.advance(minutes=5)
    receive(ward, observed(clock.now, "V1", "W", **SEVEN), observed(clock.now, "V2", "W", **SEVEN))
    run_agents(ward, sandbox)
    assert (titles(ward), escalations(ward)) == ([], 2)


def test_a_reading_dated_years_ahead_does_not_hide_the_real_ones(ward, sandbox):
    load(ward, patient(), *vitals(ago(days=-3650), pulse=70))
    load(ward, *vitals(**SEVEN))
    run_agents(ward, sandbox)
    assert titles(ward) == ["NEWS2 at least 7"]


def test_a_resolved_score_is_not_raised_again_by_a_normal_reading_or_a_change_of_status(ward, clock, sandbox):
    load(ward, patient(), *(signs := vitals(**SEVEN)))
    run_agents(ward, sandbox)
    close(ward, CLINICIAN, "alerts", alerts(ward)[0].page.id)
    clock.advance(minutes=5)
    load(ward, *vitals(clock.now, celsius=37), signs[0] | {"status": "amended"})
    run_agents(ward, sandbox)
    assert (titles(ward), escalations(ward)) == ([], 1)


@pytest.mark.parametrize(
    "flaw",
    [{"component": 7}, {"valueQuantity": {"value": Decimal("1e9999999")}}, {"valueRatio": {"coding": 1, "low": []}}],
)
def test_a_malformed_result_does_not_cost_its_neighbour_an_alert(ward, sandbox, flaw):
    load(ward, patient(), observation("2345-7", 90, "mg/dL") | flaw, observation("2823-3", 7, "mmol/L"))
    run_agents(ward, sandbox)
    assert titles(ward) == ["Critical potassium: 7 mmol/L"]


def test_with_no_worker_news2_is_raised_and_so_is_a_held_messages(ward, clock):
    load(ward, patient())
    stranger = pid(born="19990101")
    receive(ward, observed(clock.now, "V0", patient_segment=stranger, breaths=25, pulse=115))
    assert alerts(ward) == []
    receive(ward, observed(clock.now, **SEVEN), observed(clock.now, "V2", patient_segment=stranger, **SEVEN))
    raise_if_unattended(ward)
    assert sorted((a.chart is None, a.writing.title[:16], a.page.writer) for a in alerts(ward)) == [
        (False, "NEWS2 at least 7", "gateway"),
        (True, "NEWS2 at least 7", "gateway"),
    ]


def test_a_childs_limit_raises_what_an_adults_does_not(ward, sandbox):
    bea = {"subject": {"reference": "Patient/bea"}}
    people = patient(), patient("bea", "1002", born="2020-01-01")
    load(ward, *people, observation("2951-2", 158, "mmol/L"), observation("2951-2", 158, "mmol/L", **bea))
    run_agents(ward, sandbox)
    assert [alert.chart for alert in alerts(ward)] == [find_chart(ward, "bea")]


def test_an_episode_is_raised_again_only_when_it_worsens(ward, send):
    series = "6.8", "6.5", "6.8", "6.9", "2.5", "2.7"
    assert [send(value, f"F{number}") for number, value in enumerate(series)] == [1, 1, 1, 2, 3, 3]
    ((alert,), (note,)) = alerts(ward), notes(ward)
    assert (alert.writing.title, len(alert.writing.lines)) == ("Critical potassium: 2.5 mmol/L", 6)
    assert "2.7 mmol/L" in note.writing.lines[0].text


def test_a_rise_in_priority_is_raised(ward, clock, send):
    receive(ward, oru(clock.now - timedelta(days=2), "7.5", order="F0"))
    assert (send("4.0", "F1", status="X"), alerts(ward)[0].page.priority) == (1, "urgent")
    assert (send("6.5", "F2"), alerts(ward)[0].page.priority) == (2, "emergency")


@pytest.mark.parametrize(("between", "hours", "count"), [("6.2", 1, 1), ("4.5", 1, 2), ("6.2", 73, 2)])
def test_an_alert_left_open_does_not_silence_a_relapse(send, between, hours, count):
    send("7.0")
    send(between, "F2")
    assert send("6.5", "F3", hours_later=hours) == count


def test_a_flagged_result_worsens_in_the_direction_of_its_flag(send):
    assert [send(value, f"F{n}", flag="HH") for n, value in enumerate(("5.9", "5.8", "5.8", "6.0"))] == [1, 1, 1, 2]


@pytest.mark.parametrize(("final", "count"), [("6.8", 1), ("6.6", 1), ("7.4", 2)])
def test_a_resolved_result_is_raised_again_only_if_it_is_corrected_for_the_worse(ward, send, final, count):
    send("6.8", status="P")
    close(ward, CLINICIAN, "alerts", alerts(ward)[0].page.id)
    assert (send(final), len(alerts(ward))) == (count, count - 1)


def test_a_result_that_becomes_final_leaves_its_note_and_proposal_approvable(ward, send):
    assert (send("6.8", status="P"), send("6.8")) == (1, 1)
    pages = (*alerts(ward), *notes(ward), *list_authored(ward, CLINICIAN, "proposals"))
    assert [(page.page.number, page.changed_evidence) for page in pages] == [(2, [])] * 3


@pytest.mark.parametrize(("value", "status", "reason"), [("4.1", "C", "corrected to"), ("6.8", "W", "retracted")])
def test_with_no_worker_a_correction_withdraws_the_alert(store, clock, sandbox, value, status, reason):
    receive(store, oru(clock.now))
    run_agents(store, sandbox)
    clock.advance(days=3)
    receive(store, oru(clock.now, value, status=status))
    raise_if_unattended(store)
    ((alert,), (note,)) = list_authored(store, CLINICIAN, "alerts"), notes(store)
    assert (alert.page.status, alert.page.number, escalations(store)) == ("withdrawn", 2, 1)
    assert reason in alert.writing.lines[0].text
    with pytest.raises(ChartgateError, match="evidence has changed"):
        approve(store, CLINICIAN, "drafts", note.page.id, Approval())


def test_other_critical_evidence_keeps_the_alert_open(ward, send):
    assert (send("6.5"), send("7.5", "F2"), send("4.5", "F2", status="C")) == (1, 2, 2)
    assert titles(ward) == [notes(ward)[0].writing.title] == ["Critical potassium: 6.5 mmol/L"]


def test_correcting_a_result_that_no_alert_cites_starts_no_run(ward, send):
    send("6.8")
    runs = len(rows(ward, Run))
    assert (send("4.0", "F2"), send("4.1", "F2", status="C"), len(rows(ward, Run))) == (1, 1, runs)


def test_a_result_corrected_while_it_is_being_raised_is_not_raised(ward, clock, sandbox):
    receive(ward, oru(clock.now))
    (run,) = take_deliveries(ward)
    clock.advance(seconds=2)
    carry_out(ward, Interrupted(sandbox, lambda: receive(ward, oru(clock.now, "4.1", status="C"))), run.id)
    run_agents(ward, sandbox)
    assert (rows(ward, AuthoredPage), [run.state for run in rows(ward, Run)]) == ([], ["done"])


@only("plain")
def test_a_withdrawn_alerts_flag_is_ended(site, clock, sandbox):
    site.pull()
    statuses = []
    for value, status in (("6.8", "F"), ("4.1", "C")):
        clock.advance(minutes=1)
        receive(site.store, oru(clock.now, value, status=status))
        run_agents(site.store, sandbox)
        for alert in alerts(site.store):
            approve(site.store, CLINICIAN, "alerts", alert.page.id, Approval())
        file_what_is_due(site.store)
        statuses += [flag["status"] for flag in site.ehr.resources("Flag")]
    assert statuses == ["active", "inactive"]


def test_a_role_that_may_raise_alerts_may_not_withdraw_them(ward, send):
    send("6.8")
    theirs = Principal("ours", "ours", site_role=Role(may={"append": frozenset({"alerts"})}))
    withdrawal = Writing("alerts", "Never mind", (), key="critical potassium", is_withdrawn=True)
    (alert,) = alerts(ward)
    with pytest.raises(Refused):
        ward.write(lambda transaction: append_page(transaction, theirs, alert.page.record, withdrawal, ""))


def test_an_exemption_covers_one_rule_until_it_expires_and_hides_nothing(ward, clock, sandbox, send):
    load(ward, patient())
    exempt(ward, CLINICIAN, find_chart(ward, "ada"), "High Potassium", "On dialysis", days=2)
    assert (send("6.8"), values(ward, "ada")) == (0, ["6.8"])
    receive(ward, observed(clock.now, **SEVEN))
    assert (send("6.8", "F2", hours_later=47), titles(ward)) == (1, ["NEWS2 at least 7"])
    assert (send("6.8", "F3", hours_later=1), list_exemptions(ward, OPERATOR)) == (2, [])


@pytest.mark.parametrize(("side", "covered", "other"), [("high", "6.8", "1.9"), ("low", "1.9", "6.8")])
def test_an_exemption_covers_one_side_of_a_test(ward, send, side, covered, other):
    load(ward, patient())
    exempt(ward, CLINICIAN, find_chart(ward, "ada"), f"{side} potassium", "Expected", days=2)
    assert (send(covered), send(other, "F2")) == (0, 1)


def test_an_exemption_does_not_cover_a_senders_flag_and_can_be_ended(ward, send):
    load(ward, patient())
    id = exempt(ward, CLINICIAN, find_chart(ward, "ada"), "high potassium", "On dialysis", days=2)
    assert (send("6.8", flag="HH"), send("7.0", "F2")) == (1, 1)
    close(ward, CLINICIAN, "exemptions", id)
    assert send("7.0", "F3") == 2


@pytest.mark.parametrize(
    ("who", "rule", "reason", "days", "complaint"),
    [
        (CLINICIAN, "potasium", "x", 1, "high potassium, low potassium"),
        (CLINICIAN, "critical potassium", "x", 1, "high potassium or low potassium"),
        (CLINICIAN, "low INR", "x", 1, "no such rule"),
        (CLINICIAN, "NEWS2", " ", 1, "no reason"),
        (CLINICIAN, "NEWS2", "x", 366, "must expire"),
        (OPERATOR, "NEWS2", "x", 1, "may not"),
    ],
)
def test_an_exemption_needs_a_clinician_a_rule_a_reason_and_an_end(ward, who, rule, reason, days, complaint):
    load(ward, patient())
    with pytest.raises(ChartgateError, match=complaint):
        exempt(ward, who, find_chart(ward, "ada"), rule, reason, days)


def test_exemptions_at_the_command_line(ward, chartgate):
    load(ward, patient())
    chartgate("exemptions", "add", "ada", "news2", "--reason", "Comfort care", "--days", 7, "--clinician", "Dr A")
    (listed,) = chartgate.json("exemptions", "list")
    assert (listed["rule"], listed["reason"], listed["name"]) == ("NEWS2", "Comfort care", "Ada Quill")
    chartgate("exemptions", "end", listed["id"], "--clinician", "Dr A")
    assert [page.status for page in rows(ward, AuthoredPage, current=True)] == ["ended"]


def test_a_sites_limit_holds_in_the_screen_the_sandbox_and_the_last_resort(home, clock, sandbox):
    home.settings_file.write_text("[tables.critical_limits.potassium]\nabove = 5.5")
    with Store(home, clock) as store:
        receive(store, oru(clock.now, "5.5"), oru(clock.now, "5.6", patient_segment=pid("2")))
        run_agents(store, sandbox)
        receive(store, oru(clock.now, "5.6", patient_segment=pid("3")), oru(clock.now, "5.6", patient_segment="PID|1"))
        raise_if_unattended(store)
        assert ["5.5 mmol/L (this site's own setting)" in text_of(alert) for alert in alerts(store)] == [True] * 3


@pytest.mark.parametrize(("first", "raised"), [("", ["urgent"]), ("4.0", ["urgent"]), ("6.8", [])])
def test_a_day_old_critical_value_is_news_unless_the_chart_already_had_it(store, clock, sandbox, first, raised):
    inbox, then = Inbox(store, OPERATOR, is_live=False), clock.now - timedelta(hours=30)
    inbox.commit([inbox.prepare(oru(then, first, status="P" if first else "I"))])
    receive(store, oru(then + timedelta(minutes=5), "6.8"))
    run_agents(store, sandbox)
    assert [alert.page.priority for alert in alerts(store)] == raised


@pytest.mark.parametrize(
    ("obx", "raised"),
    [
        ("NM|2823-3^K^LN||6,9|mmol/L", ["emergency"]),
        ("NM|2823-3^K^LN||6.9~|mmol/L", ["emergency"]),
        ("ST|2823-3^K^LN||6.9 mmol/L", ["emergency"]),
        ("NM|2823-3^K||6.9|mmol/L", ["emergency"]),
        ("NM|K^K^L||6.9|mmol/L||PANIC", ["emergency"]),
        ("NM|2823-3^K^LN||6.9|mmol/L|||||F|||19000101", ["emergency"]),
        ("NM|2823-3^K^LN||6.9*|mmol/L", ["urgent"]),
        ("CE|2823-3^K^LN||6.9", ["urgent"]),
        ("NM|2823-3^K^LN||4,9|mmol/L", []),
        ("NM|777-3^Platelets^LN||1,200|/uL", []),
        ("ST|2345-7^Glucose^LN||2 tubes were received", []),
    ],
)
def test_a_critical_value_is_seen_however_it_is_written(store, clock, obx, raised):
    receive(store, hl7("ORU^R01", clock.now, pid(), f"OBR|1||F1|CHEM|||{clock.now:%Y%m%d%H%M%z}", f"OBX|1|{obx}"))
    raise_if_unattended(store)
    assert [alert.page.priority for alert in alerts(store)] == raised
