import pytest

from tests.faults.ordeal import Ordeal


@pytest.mark.parametrize(("deployment", "options"), [("embedded", {}), ("redis", {"workplaces": 1})])
def test_nothing_is_lost_or_done_twice_whatever_fails(deployment, options, tmp_path, sandbox):
    ordeal = Ordeal(tmp_path, deployment, messages=300, rounds=1, seed=1, longest_outage=1, **options)
    assert ordeal.broken_promises == []
    assert len(ordeal.senders.accepted) == 300
    assert ordeal.model.bodies, "the model was never asked"
    assert ordeal.senders.answers["no answer"], "no sender noticed a fault"
