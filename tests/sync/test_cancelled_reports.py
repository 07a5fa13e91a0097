"""OBR-25 `X` takes a report's results with it."""

from datetime import timedelta

import pytest

from gateway.agents.last_resort import raise_if_unattended
from gateway.review.authored import list_authored
from gateway.store.audit import Audit
from gateway.store.tables import Version
from gateway.sync.hl7v2.message_log import replay
from tests.samples import CLINICIAN, OPERATOR, hl7, pid, receive, resources, rows

POTASSIUM = "OBX|1|NM|2823-3^Potassium^LN||6.8|mmol/L|||||"
SODIUM = "OBX|2|NM|2951-2^Sodium^LN||140|mmol/L|||||"


@pytest.fixture
def report(clock):
    def report(minute, status, *results, order="F1", panel="CHEM"):
        collected, at = clock.now - timedelta(hours=1), clock.now - timedelta(minutes=30 - minute)
        obr = f"OBR|1||{order}^LAB|{panel}|||{collected:%Y%m%d%H%M%z}{'|' * 15}{at:%Y%m%d%H%M%z}|||{status}"
        return hl7("ORU^R01", at, pid(), obr, *results)

    return report


def results(store):
    found = resources(store, "1001", "Observation")
    return sorted((str(each["valueQuantity"]["value"]), each["status"]) for each in found)


def test_a_bare_cancellation_cancels_the_results_and_withdraws_their_alert(store, report):
    receive(store, report(0, "F", POTASSIUM + "F", SODIUM + "F"))
    raise_if_unattended(store)
    (receipt,) = receive(store, report(1, "X"))
    raise_if_unattended(store)
    replay(store, OPERATOR, receipt.message, None, None)
    assert results(store) == [("140", "cancelled"), ("6.8", "cancelled")]
    assert [alert.page.status for alert in list_authored(store, CLINICIAN, "alerts")] == ["withdrawn"]
    assert (len(rows(store, Version, type="Observation")), list(Audit(store).problems())) == (4, [])


def test_a_result_that_the_cancellation_carries_keeps_its_own_status(store, report):
    receive(store, report(0, "F", POTASSIUM + "F", SODIUM + "F"), report(1, "X", POTASSIUM + "F"))
    assert results(store) == [("140", "cancelled"), ("6.8", "final")]


@pytest.mark.parametrize("other", [{"order": "F2"}, {"panel": "LYTES"}])
def test_another_reports_results_are_left_alone(store, report, other):
    receive(store, report(0, "F", POTASSIUM + "F", **other), report(0, "F", SODIUM + "F"), report(1, "X"))
    assert results(store) == [("140", "cancelled"), ("6.8", "final")]


def test_a_retracted_result_stays_retracted(store, report):
    receive(store, report(0, "F", POTASSIUM + "W"), report(1, "X"))
    assert results(store) == [("6.8", "entered-in-error")]


@pytest.mark.parametrize("is_late", [False, True])
def test_a_later_report_outranks_the_cancellation(store, report, is_late):
    messages = report(1, "X"), report(2, "F", POTASSIUM + "F")
    receive(store, report(0, "P", POTASSIUM + "P"), *(reversed(messages) if is_late else messages))
    assert results(store) == [("6.8", "final")]
