"""Numbers and chains committed events. Done apart from the writers, it keeps them off a global lock."""

from pathlib import Path

from sqlalchemy import bindparam, update
from sqlmodel import col, select

from gateway.store.checkpoints import append_checkpoint, read_checkpoints
from gateway.store.database import Database
from gateway.store.signing import Signer
from gateway.store.tables import ChainHead, Event, table_of

_AT_ONCE = 1000
_FIRST_BYTES = 4096
_UNSEALED = select(Event.id, Event.signature).where(col(Event.position).is_(None)).order_by(col(Event.id))
_SEAL = update(table_of(Event)).where(col(Event.id) == bindparam("event"))


def seal(database: Database, signer: Signer, checkpoint_file: Path) -> None:
    while _has_unsealed(database):
        if _seal_some(database, signer, checkpoint_file) < _AT_ONCE:
            return


def witness(database: Database, checkpoint_file: Path) -> None:
    """Checkpoint what others have sealed too, so that each machine's file covers the whole chain."""
    with database.snapshot() as session:
        head = session.exec(select(ChainHead)).one()
    if head.position:
        append_checkpoint(checkpoint_file, head.position, head.chain)


def has_first_checkpoint(database: Database, checkpoint_file: Path) -> bool:
    """Not the last, since a store that has lost its tail in a failover must go on taking emergencies."""
    first = next(read_checkpoints(checkpoint_file, _FIRST_BYTES), None) if checkpoint_file.exists() else None
    with database.snapshot() as session:
        return not first or session.exec(select(Event.chain).filter_by(position=first[0])).first() == first[1]


def _has_unsealed(database: Database) -> bool:
    with database.snapshot() as session:
        return session.exec(_UNSEALED.limit(1)).first() is not None


def _seal_some(database: Database, signer: Signer, checkpoint_file: Path) -> int:
    with database.writing("READ COMMITTED") as session:
        head = session.exec(select(ChainHead).with_for_update()).one()
        position, chain, seals = head.position, head.chain, []
        for event, signature in session.exec(_UNSEALED.limit(_AT_ONCE)).all():
            position += 1
            chain = signer.chain(chain, position, signature)
            seals.append({"event": event, "position": position, "chain": chain})
        if not seals:
            return 0
        session.connection().execute(_SEAL, seals)
        head.position, head.chain = position, chain
    append_checkpoint(checkpoint_file, position, chain)
    return len(seals)
