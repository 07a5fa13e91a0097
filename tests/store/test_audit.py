import gzip

import pytest
from sqlalchemy import text

from gateway.agents.last_resort import raise_if_unattended
from gateway.store.audit import Audit
from gateway.store.sealing import witness
from gateway.store.tables import Version
from tests.samples import load, oru, patient, potassium, receive, rows

LAST = "(SELECT max(position) FROM events)"
TAMPERING = {
    "an edited event": (["UPDATE events SET actor = 'someone else' WHERE position = 2"], "edited or forged"),
    "a removed event": (["DELETE FROM events WHERE position = 2"], "missing from the chain"),
    "reordered events": (
        [f"UPDATE events SET position = {new} WHERE position = {old}" for old, new in ((1, 99), (2, 1), (99, 2))],
        "does not belong at position",
    ),
    "a cut-off tail": ([f"DELETE FROM events WHERE position = {LAST}"], "tail is cut off"),
    "an edited resource": (["UPDATE versions SET content = digest WHERE id = 'k1'"], "content of versions row k1"),
    "an edited message": (["UPDATE messages SET content = digest"], "content of messages"),
    "an edited page": (["UPDATE pages SET status = 'resolved'"], "was edited, removed or added to"),
    "a removed resource": (["DELETE FROM versions WHERE id = 'k1'"], "was edited, removed or added to"),
    "a moved resource": (["UPDATE versions SET record = 'x' WHERE id = 'k1'"], "was edited, removed or added to"),
    "a hidden resource": (["UPDATE versions SET section = 'retracted' WHERE id = 'k1'"], "is filed where"),
    "an old version made current": (["UPDATE versions SET current = NOT current WHERE id = 'k1'"], "marked current"),
    "an unsigned row": (["UPDATE versions SET event = 'none' WHERE id = 'k1'"], "belong to no event"),
    "a moved head": (["UPDATE chain_head SET position = 1"], "not where its head says"),
    "a record moved to a chart": (["UPDATE records SET chart = 'x' WHERE source = 'files'"], "no signed link"),
}


@pytest.fixture
def used_store(store, clock):
    load(store, patient(), potassium())
    load(store, potassium(value="4.4"))
    receive(store, oru(clock.now))
    raise_if_unattended(store)
    store.seal()
    assert list(Audit(store).problems()) == []
    return store


def tamper(store, *statements):
    store.write(lambda transaction: [transaction.execute(text(statement)) for statement in statements])


@pytest.mark.parametrize(("statements", "finding"), TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_found(used_store, statements, finding):
    tamper(used_store, *statements)
    assert finding in "\n".join(Audit(used_store).problems())


def test_a_cut_off_tail_stays_visible_after_the_chain_grows_again(used_store):
    tamper(
        used_store,
        f"DELETE FROM events WHERE position = {LAST}",
        f"UPDATE chain_head SET position = {LAST}, chain = (SELECT chain FROM events WHERE position = {LAST})",
    )
    load(used_store, potassium("k2"))
    used_store.seal()
    assert "not the one in the checkpoint file" in "\n".join(Audit(used_store).problems())


def test_a_resource_cannot_be_hidden_by_calling_it_a_copy(used_store):
    load(used_store, patient(), potassium(value="4.4", meta={"versionId": "7"}), source="copy")
    load(used_store, patient(), potassium(value="6.9"), source="other")
    assert len({version.likeness for version in rows(used_store, Version, id="k1", current=True)}) == 2
    assert list(Audit(used_store).problems()) == []
    copied = "(SELECT likeness FROM versions WHERE id = 'k1' AND source = 'copy')"
    tamper(used_store, f"UPDATE versions SET likeness = {copied} WHERE id = 'k1' AND source = 'other'")
    assert "Observation/k1 is marked as a copy" in "\n".join(Audit(used_store).problems())


def test_another_machines_checkpoints_show_a_tail_that_was_cut_off_here_too(used_store, tmp_path):
    witness(used_store.database, elsewhere := tmp_path / "elsewhere.log")
    tamper(used_store, f"DELETE FROM events WHERE position = {LAST}")
    used_store.home.checkpoint_file.unlink()
    assert "tail is cut off" in "\n".join(Audit(used_store, [elsewhere]).problems())


def test_another_machines_file_that_holds_no_checkpoint_proves_nothing(used_store, tmp_path):
    (packed := tmp_path / "checkpoints.log.gz").write_bytes(gzip.compress(used_store.home.checkpoint_file.read_bytes()))
    assert [f"{packed} holds no checkpoint" in problem for problem in Audit(used_store, [packed]).problems()] == [True]


def test_half_a_checkpoint_left_by_a_full_disk_is_no_tampering(used_store):
    with used_store.home.checkpoint_file.open("a") as checkpoints:
        checkpoints.write("12")
    load(used_store, potassium("k2"))
    used_store.seal()
    assert list(Audit(used_store).problems()) == []


def test_the_command_fails_when_the_checkpoints_are_gone(used_store, chartgate):
    assert "verifies" in chartgate("audit", "verify").stdout
    used_store.home.checkpoint_file.unlink()
    assert "checkpoint file is missing" in chartgate("audit", "verify", status=1).stderr
