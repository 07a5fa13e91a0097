"""An alert that nobody has closed must not silence the next emergency."""

import pytest

from tests.samples import hl7, load, patient, pid, receive, run_agents
from tests.skills.charts import ago, vitals
from tests.skills.test_alerts import SEVEN, escalations, observed, titles

NORMAL = {"breaths": 16, "pulse": 70, "systolic": 120}


@pytest.mark.parametrize(
    ("between", "hours", "count"),
    [(NORMAL, 1, 2), ({"pulse": 70}, 1, 1), ({"pulse": 70, "systolic": 105}, 1, 2), ({"celsius": 37}, 5, 1)],
)
def test_news2_is_raised_again_after_it_has_been_seen_to_fall_under_five(ward, clock, sandbox, between, hours, count):
    for number, signs in enumerate((SEVEN, between, SEVEN, SEVEN)):
        clock.advance(hours=hours)
        receive(ward, observed(clock.now, f"V{number}", **signs))
        run_agents(ward, sandbox)
    assert escalations(ward) == count


def test_normal_signs_from_a_clock_hours_ahead_do_not_hide_the_real_ones(ward, sandbox):
    load(ward, patient(), *vitals(ago(hours=-5), **NORMAL))
    load(ward, *vitals(ago(minutes=1), **SEVEN))
    run_agents(ward, sandbox)
    assert titles(ward) == ["NEWS2 at least 7"]


@pytest.mark.parametrize(
    ("type", "first", "second", "order", "count"),
    [
        ("ST", "Gram positive cocci", "Gram negative rods", "F2", 2),
        ("ST", "Gram positive cocci", "MRSA", "F1", 2),
        ("ST", "Gram positive cocci", "GRAM POSITIVE COCCI", "F2", 1),
        ("NM", "90", "9000", "F2", 2),
    ],
)
def test_a_different_answer_flagged_aa_is_raised_again(ward, clock, sandbox, type, first, second, order, count):
    collected = clock.now
    for filler, answer, status in (("F1", first, "P"), (order, second, "F")):
        clock.advance(minutes=1)
        obr = f"OBR|1||{filler}|LAB|||{collected:%Y%m%d%H%M%z}"
        receive(ward, hl7("ORU^R01", clock.now, pid(), obr, f"OBX|1|{type}|T^Test^L||{answer}|||AA|||{status}"))
        run_agents(ward, sandbox)
    assert escalations(ward) == count
