"""Numbers and chains committed events. Done apart from the writers, it keeps them off a global lock."""

from pathlib import Path

from sqlalchemy import bindparam, select, update

from gateway.store.checkpoints import append_checkpoint, read_checkpoints
from gateway.store.database import Database, execute_many
from gateway.store.signing import Signer
from gateway.store.tables import ChainHead, Event, table_of

# Few, since on SQLite an ACK may be waiting for its turn.
_AT_ONCE = 250
_FIRST_BYTES = 4096
_events, _head = table_of(Event), table_of(ChainHead)
_UNSEALED = select(_events.c.id, _events.c.signature).where(_events.c.position.is_(None)).order_by(_events.c.id)
_ANY_UNSEALED, _SOME_UNSEALED = _UNSEALED.limit(1), _UNSEALED.limit(_AT_ONCE)
_SEAL = update(_events).where(_events.c.id == bindparam("event"))
_HEAD = select(_head.c.position, _head.c.chain)
_LOCKED_HEAD, _ADVANCE = _HEAD.with_for_update(), update(_head)


def seal(database: Database, signer: Signer, checkpoint_file: Path) -> None:
    if _has_unsealed(database):
        while _seal_some(database, signer) == _AT_ONCE:
            pass
        witness(database, checkpoint_file)


def witness(database: Database, checkpoint_file: Path) -> None:
    """Checkpoint what others have sealed too, so that each machine's file covers the whole chain."""
    with database.snapshot() as session:
        head = session.connection().execute(_HEAD).one()
    if head.position:
        append_checkpoint(checkpoint_file, head.position, head.chain)


def has_first_checkpoint(database: Database, checkpoint_file: Path) -> bool:
    """Not the last, since a store that has lost its tail in a failover must go on taking emergencies."""
    first = next(read_checkpoints(checkpoint_file, _FIRST_BYTES), None) if checkpoint_file.exists() else None
    with database.snapshot() as session:
        return not first or session.scalar(select(_events.c.chain).filter_by(position=first[0])) == first[1]


def _has_unsealed(database: Database) -> bool:
    with database.snapshot() as session:
        return session.connection().execute(_ANY_UNSEALED).first() is not None


def _seal_some(database: Database, signer: Signer) -> int:
    with database.writing("READ COMMITTED") as session:
        connection, seals = session.connection(), []
        position, chain = connection.execute(_LOCKED_HEAD).one()
        for event, signature in connection.execute(_SOME_UNSEALED).all():
            position += 1
            chain = signer.chain(chain, position, signature)
            seals.append({"event": event, "position": position, "chain": chain})
        if seals:
            execute_many(connection, _SEAL, seals)
            connection.execute(_ADVANCE, {"position": position, "chain": chain})
    return len(seals)
