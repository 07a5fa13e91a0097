import time

from gateway import read_ahead


def large_items(taken):
    """Each with how many have been made before it and not yet taken."""
    for number in range(8):
        yield number - taken.stat().st_size, bytes(read_ahead.BYTES_AHEAD)


def test_a_process_is_not_far_ahead_with_large_items(tmp_path):
    (taken := tmp_path / "taken").touch()
    leads = []
    for lead, _ in read_ahead.in_a_process(large_items, taken):
        leads.append(lead)
        time.sleep(0.1)
        taken.write_bytes(bytes(len(leads)))
    assert len(leads) == 8
    assert max(leads) <= 3
