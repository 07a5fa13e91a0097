"""Bearer tokens for programs. Only a hash is kept, so the database cannot give one away."""

import secrets
from datetime import timedelta
from hashlib import sha256

from sqlmodel import select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.store import Store
from gateway.store.tables import Record, Token
from gateway.store.transaction import Transaction


def issue_token(store: Store, principal: Principal, name: str, role: str, lifetime: timedelta, record: str = "") -> str:
    secret, name = "cg_" + secrets.token_urlsafe(32), one_line(name)

    def issue(transaction: Transaction) -> None:
        transaction.write(
            principal, "administer", "tokens", page=f"{name} issued as {role}" + (record and f" of {record}")
        )
        expires_at = stamp(transaction.moment + lifetime)
        transaction.session.add(
            Token(digest=_digest(secret), name=name, role=role, record=record, expires_at=expires_at)
        )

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
        token = session.get(Token, _digest(secret))
        if not token or token.expires_at <= stamp(store.clock()):
            return None
        chart = session.get_one(Record, token.record).chart if token.record else None
    return Principal(f"token {token.name}", token.role, chart)


def _digest(secret: str) -> bytes:
    return sha256(secret.encode()).digest()
