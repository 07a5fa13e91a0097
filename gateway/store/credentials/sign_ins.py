"""Who is signed in. Sessions and one-time links are rows, so any gateway on the database honours them."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, update
from sqlmodel import col

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Principal, holder_of
from gateway.store.credentials.tokens import check_binding, digest_of
from gateway.store.pages import chart_of
from gateway.store.store import Store
from gateway.store.tables.accounts import SignIn
from gateway.store.transaction import Transaction

LINK_PATH = "/sign-in/link"
LINK_LIFETIME = timedelta(minutes=15)
# Activity is written down no more often than this, so a session may end this much early.
_ACTIVITY_STEP = timedelta(seconds=10)


@dataclass(frozen=True)
class Person:
    name: str
    roles: tuple[str, ...]
    record: str = ""
    """A patient's. Their chart is whichever this record is in."""
    username: str = ""

    def __post_init__(self) -> None:
        if not one_line(self.name):
            raise ChartgateError("the name", "it is empty")
        check_binding(self.roles, self.record)

    @property
    def signature(self) -> str:
        """As the audit trail and a filed note name them. Two people may share a name, but not a username."""
        name, username = (clip(one_line(text), 100) for text in (self.name, self.username))
        return name if username in ("", name) else f"{name} ({username})"


def sign_in_link(
    store: Store, by: Principal, base_url: str, person: Person, lifetime: timedelta = LINK_LIFETIME
) -> str:
    def issue(transaction: Transaction) -> str:
        page = f"link for {person.signature} as {'+'.join(person.roles)}"
        transaction.write(by, "administer", "accounts", page=page)
        return _add(transaction, person, lifetime, is_link=True)

    return f"{base_url}{LINK_PATH}/{store.write(issue)}"


def follow_link(store: Store, secret: str) -> str | None:
    """The new session's secret, unless the link has been used or has expired."""

    def redeem(transaction: Transaction) -> str | None:
        link = transaction.session.get(SignIn, digest_of(secret))
        if not (link and link.is_link and link.expires_at > transaction.now):
            return None
        transaction.session.delete(link)
        return begin_session(store, transaction, _person(link), "one-time link")

    return store.write(redeem)


def begin_session(store: Store, transaction: Transaction, person: Person, means: str) -> str:
    """Returns its secret."""
    transaction.execute(delete(SignIn).where(col(SignIn.expires_at) <= transaction.now))
    transaction.note(holder_of(person.signature, person.roles, None), "sign in", "", "accounts", means)
    return _add(transaction, person, timedelta(hours=store.settings.http.session_hours), is_link=False)


def signed_in(store: Store, secret: str, is_active: bool) -> Principal | None:
    """What a page asks for by itself is not activity, and puts off no time-out."""
    now, idle = store.clock(), timedelta(minutes=store.settings.http.idle_minutes)
    with store.database.snapshot() as session:
        found = session.get(SignIn, digest_of(secret))
        if not found or found.is_link or found.expires_at <= stamp(now) or found.active_at <= stamp(now - idle):
            return None
        chart = chart_of(session, found.record) or None
    if is_active and found.active_at <= stamp(now - _ACTIVITY_STEP):
        touch = update(SignIn).where(col(SignIn.digest) == found.digest).values(active_at=stamp(now))
        store.write(lambda transaction: transaction.execute(touch))
    person = _person(found)
    return holder_of(person.signature, person.roles, chart)


def end_session(store: Store, principal: Principal, secret: str) -> None:
    def end(transaction: Transaction) -> None:
        transaction.execute(delete(SignIn).where(col(SignIn.digest) == digest_of(secret)))
        transaction.note(principal, "sign out", "", "accounts", "")

    store.write(end)


def end_sessions_of(transaction: Transaction, username: str) -> int:
    """Unused links too. Returns how many there were."""
    theirs = delete(SignIn).where(col(SignIn.username) == username)
    return len(transaction.execute(theirs.returning(col(SignIn.digest))).all())


def _add(transaction: Transaction, person: Person, lifetime: timedelta, is_link: bool) -> str:
    secret = secrets.token_urlsafe(32)
    row = SignIn(
        digest=digest_of(secret),
        is_link=is_link,
        username=one_line(person.username or person.name),
        name=one_line(person.name),
        roles=" ".join(person.roles),
        record=person.record,
        active_at=transaction.now,
        expires_at=stamp(transaction.moment + lifetime),
    )
    transaction.session.add(row)
    return secret


def _person(row: SignIn) -> Person:
    return Person(row.name, tuple(row.roles.split()), row.record, row.username)
