import pytest

from fhir_mapping.v2.succession import is_another


def order(filler):
    number = {"type": {"coding": [{"code": "FILL"}]}, "value": filler}
    return {"resourceType": "MedicationRequest", "identifier": [number] if filler else []}


@pytest.mark.parametrize(
    ("stored", "sent", "expected"), [("F1", "F2", True), ("F1", "F12", True), ("F1", "F1", False), ("", "F1", False)]
)
def test_orders_differ_when_both_have_filler_numbers_that_are_not_equal(stored, sent, expected):
    assert is_another(order(stored), order(sent)) == expected
