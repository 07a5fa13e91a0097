"""Bearer tokens for programs. Only a hash is kept, so the database cannot give one away."""

import secrets
from collections.abc import Sequence
from datetime import timedelta
from hashlib import sha256
from typing import get_args

from sqlmodel import select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal, holder_of
from gateway.access.roles import Action
from gateway.store.pages import chart_of
from gateway.store.store import Store
from gateway.store.tables import Token
from gateway.store.transaction import Transaction

_BOUND_ROLES = ("patient", "device")


def issue_token(
    store: Store,
    principal: Principal,
    name: str,
    role: str,
    lifetime: timedelta,
    record: str = "",
    is_read_only: bool = False,
) -> str:
    check_binding([role], record)
    secret, name = "cg_" + secrets.token_urlsafe(32), one_line(name)
    if not name:
        raise ChartgateError("the token", "the name is empty", "the audit trail needs one")

    def issue(transaction: Transaction) -> None:
        transaction.write(
            principal, "administer", "tokens", page=f"{name} issued as {role}" + (record and f" of {record}")
        )
        expires_at = stamp(transaction.moment + lifetime)
        token = Token(digest=digest_of(secret), name=name, role=role, record=record, expires_at=expires_at)
        token.is_read_only = is_read_only
        transaction.session.add(token)

    store.write(issue)
    return secret


def revoke_tokens(store: Store, principal: Principal, name: str) -> None:
    def revoke(transaction: Transaction) -> None:
        transaction.write(principal, "administer", "tokens", page=f"{one_line(name)} revoked")
        if not (tokens := transaction.session.exec(select(Token).filter_by(name=one_line(name))).all()):
            raise ChartgateError(name, "no token has this name")
        for token in tokens:
            transaction.session.delete(token)

    store.write(revoke)


def list_tokens(store: Store, principal: Principal) -> list[Token]:
    with store.read(principal, "tokens") as session:
        return list(session.exec(select(Token).order_by(Token.name)))


def bearer_of(store: Store, secret: str) -> Principal | None:
    with store.database.snapshot() as session:
        token = session.get(Token, digest_of(secret))
        if not token or token.expires_at <= stamp(store.clock()):
            return None
        chart = chart_of(session, token.record) or None
    # What goes to an EHR is approved by a person who has signed in, and never by a program.
    withheld: set[Action] = set(get_args(Action)) - {"read"} if token.is_read_only else {"approve"}
    return holder_of(f"token {token.name}", [token.role], chart, withheld)


def check_binding(roles: Sequence[str], record: str) -> None:
    """A patient's role without a chart would be for everyone's."""
    if any(role in _BOUND_ROLES for role in roles) and not (record and len(roles) == 1):
        raise ChartgateError(" and ".join(roles), "a patient or a device has one chart and no other role", "name it")
    if record and roles[0] not in _BOUND_ROLES:
        raise ChartgateError(" and ".join(roles), "only a patient or a device is bound to one chart")


def digest_of(secret: str) -> bytes:
    return sha256(secret.encode()).digest()
