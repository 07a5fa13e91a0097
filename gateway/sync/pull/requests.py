"""Asking for a pull, in the same commit as whatever calls for it."""

from gateway.store.tables import PullRequest, new_id, table_of
from gateway.store.transaction import Transaction


def request_pull(transaction: Transaction, source: str, record: str) -> None:
    """Of one record's patient or, with no record, of all. Requests for the same thing become one."""
    transaction.upsert(table_of(PullRequest), (source, record), {"source": source, "record": record, "id": new_id()})
