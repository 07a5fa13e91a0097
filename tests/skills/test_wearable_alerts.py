from datetime import timedelta

import pytest

from gateway.agents.last_resort import raise_if_unattended
from gateway.review.approving import close
from gateway.store.tables import AuthoredPage
from skills.tables import Tables
from tests.samples import CLINICIAN, alerts, load, patient, rows, run_agents
from tests.skills.charts import NOW, ago
from tests.wearables.devices import measured, wear


def lasting(value, minutes, metric="oxygen_saturation", until=NOW, **more):
    """A reading every half minute."""
    return [measured(value, -half / 2, metric, since=until, **more) for half in range(int(minutes * 2) + 1)]


def raised(store):
    return [(alert.page.key, alert.page.priority) for alert in alerts(store)]


LOW, LOW_URGENT = [("low oxygen saturation", "emergency")], [("low oxygen saturation", "urgent")]
FAST = lasting(131, 30, "heart_rate")


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        (lasting(91, 60), LOW_URGENT),
        (lasting(91, 59.5), []),
        (lasting(92, 60), []),
        (lasting(87, 10), LOW),
        (lasting(87, 9.5), []),
        (lasting(88, 10), []),
        (lasting(84, 5), LOW),
        (lasting(84, 4.5), []),
        (lasting(85, 5), []),
        (lasting(79, 1), LOW),
        (lasting(79, 0.5), []),
        (lasting(80, 1), []),
        (lasting(79, 10, poor=True), []),
        (lasting(40, 10), []),
        ([*lasting(84, 3), *lasting(97, 0, until=ago(minutes=3.5)), *lasting(84, 3, until=ago(minutes=4))], []),
        ([*lasting(84, 1), *lasting(84, 1, until=ago(minutes=12))], []),
        ([*lasting(84, 5, until=ago(hours=1)), *lasting(97, 5)], LOW_URGENT),
        ([*lasting(84, 5, until=ago(minutes=241)), *lasting(97, 5)], []),
        (FAST, [("fast pulse", "urgent")]),
        (lasting(130, 30, "heart_rate"), []),
        ([*FAST, *lasting(60, 30, "steps")], []),
        (lasting(40, 30, "heart_rate"), [("slow pulse", "urgent")]),
        (lasting(41, 30, "heart_rate"), []),
    ],
)
def test_a_reading_must_be_good_fresh_and_lasting(ward, readings, expected):
    load(ward, patient())
    wear(ward, *readings)
    raise_if_unattended(ward)
    assert raised(ward) == expected


def test_the_sites_own_setting_says_how_late_a_reading_still_wakes_the_agent(ward):
    ward.tables = Tables({"alerting": {"fresh_vital_hours": 8}})
    load(ward, patient())
    wear(ward, *lasting(84, 5, until=ago(hours=5)))
    raise_if_unattended(ward)
    assert raised(ward) == LOW


def test_a_childs_pulse_is_not_judged_as_an_adults(ward, sandbox):
    load(ward, patient(born="2024-01-01"))
    wear(ward, *FAST, *lasting(84, 5))
    run_agents(ward, sandbox)
    assert raised(ward) == LOW


def test_a_stretch_that_goes_on_is_raised_again_only_when_it_deepens(ward, clock, sandbox):
    def go_on(value):
        clock.advance(minutes=10)
        wear(ward, *lasting(value, 10, until=clock.now)[: 20 + (value == 87)])
        run_agents(ward, sandbox)
        return len(rows(ward, AuthoredPage, document="escalations"))

    load(ward, patient())
    clock.advance(hours=-1)
    assert [go_on(87), go_on(86), go_on(84)] == [1, 1, 2]
    close(ward, CLINICIAN, "alerts", alerts(ward)[0].page.id)
    assert [go_on(84), go_on(78)] == [2, 3]


@pytest.mark.parametrize(("between", "then", "count"), [(30, 78, 2), (29, 78, 1), (5, 65, 2)])
def test_a_relapse_after_half_an_hour_or_a_deeper_fall_is_raised_again(ward, clock, sandbox, between, then, count):
    load(ward, patient())
    clock.advance(hours=-2)
    for value, minutes in ((78, 5), (97, between), (then, 5), (then, 5)):
        clock.advance(minutes=minutes + 1)
        wear(ward, *lasting(value, minutes, until=clock.now))
        run_agents(ward, sandbox)
    assert len(rows(ward, AuthoredPage, document="escalations")) == count


@pytest.mark.parametrize(("minutes", "hours", "is_silent"), [(12, 13, True), (12, 11, False), (1, 13, False)])
def test_a_regular_sensors_silence_is_one_routine_alert(ward, clock, run, minutes, hours, is_silent):
    load(ward, patient())
    wear(ward, *lasting(70, minutes, "heart_rate", until=ago(hours=hours)))
    for _ in range(2):
        run("watch_wearables")
        clock.advance(minutes=5)
    assert raised(ward) == [("sensor silence: heart rate", "routine")] * is_silent
    assert len(rows(ward, AuthoredPage)) == is_silent


def test_five_days_of_rising_pressure_are_a_trend_and_a_day_is_summarised(ward, run):
    load(ward, patient())
    assert run("monitor_vitals").reason == "nothing was measured or reported on 2026-03-02"
    days = enumerate((156, 147, 141, 134, 128))
    wear(ward, *(measured(value, 0, "systolic_pressure", since=NOW - timedelta(days=day)) for day, value in days))
    trend = run("analyse_longitudinal_trend", measure="systolic_pressure", origin="wearables", days=7)
    assert (trend.direction, len(trend.inputs)) == ("rising", 5)
    assert "Systolic pressure: 147 mm[Hg]" in run("monitor_vitals", days_ago=1).pages[0]
