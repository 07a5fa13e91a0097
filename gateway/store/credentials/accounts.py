"""Local accounts, and the throttle on guessing their passwords."""

import re
from datetime import timedelta
from functools import cache, partial
from threading import Semaphore

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import delete
from sqlmodel import col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.credentials.sign_ins import Person, begin_session, end_sessions_of
from gateway.store.store import Store
from gateway.store.tables import new_id
from gateway.store.tables.accounts import Account, SignInAttempt
from gateway.store.transaction import Transaction

PASSWORD_LENGTHS = range(12, 1025)
THROTTLE_MINUTES = 15
# The first is the lowest, so that a stranger elsewhere cannot easily lock a clinician out.
FAILURES_OF_NAME_AT_ADDRESS, FAILURES_OF_NAME, FAILURES_AT_ADDRESS = 5, 25, 100

_USERNAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")
_HASHER = PasswordHasher()
# Each hash takes 64 MiB.
_HASHING = Semaphore(2)


class WrongPassword(ChartgateError):
    def __init__(self) -> None:
        super().__init__("sign-in", "the username or the password is wrong")


class Throttled(ChartgateError):
    def __init__(self) -> None:
        super().__init__("sign-in", f"there have been too many failed attempts, so wait {THROTTLE_MINUTES} minutes")


def add_account(store: Store, by: Principal, person: Person, password: str) -> None:
    if not _USERNAME.fullmatch(person.username):
        raise ChartgateError(person.username, "a username has up to 64 small letters, digits and the marks . _ @ -")
    facts = {"name": one_line(person.name), "roles": " ".join(person.roles), "record": person.record}
    password_hash = _hashed(password)

    def add(transaction: Transaction) -> None:
        transaction.write(by, "administer", "accounts", page=f"{person.username} added as {'+'.join(person.roles)}")
        if transaction.session.get(Account, person.username):
            raise ChartgateError(person.username, "there is already such an account", "remove it first")
        transaction.session.add(Account(username=person.username, password_hash=password_hash, **facts))

    store.write(add)


def set_password(store: Store, by: Principal, username: str, password: str) -> None:
    """It also signs them out everywhere, and lifts the throttle on their name."""
    password_hash = _hashed(password)

    def change(transaction: Transaction) -> None:
        _changing(transaction, by, username, "given a new password").password_hash = password_hash
        transaction.execute(delete(SignInAttempt).where(col(SignInAttempt.username) == _disguised(store, username)))

    store.write(change)


def remove_account(store: Store, by: Principal, username: str) -> None:
    store.write(lambda transaction: transaction.session.delete(_changing(transaction, by, username, "removed")))


def sign_out_everywhere(store: Store, by: Principal, username: str) -> int:
    """However they signed in. Returns how many sessions and links that ended."""

    def end(transaction: Transaction) -> int:
        transaction.write(by, "administer", "accounts", page=f"{one_line(username)} signed out")
        return end_sessions_of(transaction, one_line(username))

    return store.write(end)


def list_accounts(store: Store, principal: Principal) -> list[Person]:
    with store.read(principal, "accounts") as session:
        return list(map(_person, session.exec(select(Account).order_by(Account.username))))


def has_accounts(store: Store) -> bool:
    with store.database.snapshot() as session:
        return session.exec(select(Account.username).limit(1)).first() is not None


def sign_in_with_password(store: Store, username: str, password: str, address: str) -> str:
    """The new session's secret. An unknown name is treated as a known one is, and takes as long."""
    username = one_line(username).lower()
    attempt = {"username": _disguised(store, username), "address": one_line(address)}
    # Counted before it is checked, so that guesses made side by side count too.
    account = store.write(partial(_count_attempt, username, attempt))
    is_right = _matches(account.password_hash if account else _decoy(), password)

    def conclude(transaction: Transaction) -> str | None:
        now = transaction.session.get(Account, username)
        if not (is_right and account and now and now.password_hash == account.password_hash):
            claimant = Principal(username if account else "unknown username", "")
            transaction.note(claimant, "refused sign in", "", "accounts", f"from {attempt['address']}")
            return None
        transaction.execute(delete(SignInAttempt).filter_by(**attempt))
        return begin_session(store, transaction, _person(now), f"password, from {attempt['address']}")

    if secret := store.write(conclude):
        return secret
    raise WrongPassword


def _count_attempt(username: str, attempt: dict[str, str], transaction: Transaction) -> Account | None:
    lapsed = stamp(transaction.moment - timedelta(minutes=THROTTLE_MINUTES))
    transaction.execute(delete(SignInAttempt).where(col(SignInAttempt.at) <= lapsed))
    of_name = transaction.session.exec(select(SignInAttempt.address).filter_by(username=attempt["username"])).all()
    at_address = transaction.session.exec(select(SignInAttempt.id).filter_by(address=attempt["address"])).all()
    if (
        of_name.count(attempt["address"]) >= FAILURES_OF_NAME_AT_ADDRESS
        or len(of_name) >= FAILURES_OF_NAME
        or len(at_address) >= FAILURES_AT_ADDRESS
    ):
        raise Throttled
    transaction.session.add(SignInAttempt(id=new_id(), at=transaction.now, **attempt))
    return transaction.session.get(Account, username)


def _changing(transaction: Transaction, by: Principal, username: str, change: str) -> Account:
    transaction.write(by, "administer", "accounts", page=f"{one_line(username)} {change}")
    if not (account := transaction.session.get(Account, one_line(username))):
        raise ChartgateError(username, "there is no such account", "`chartgate accounts list` lists them")
    end_sessions_of(transaction, account.username)
    return account


def _person(account: Account) -> Person:
    return Person(account.name, tuple(account.roles.split()), account.record, account.username)


def _disguised(store: Store, username: str) -> str:
    return store.signer.secret_for(f" username {username}")


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise ChartgateError(
            "the password", f"it must have {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]:,} characters"
        )
    return _HASHER.hash(password)


def _matches(password_hash: str, password: str) -> bool:
    try:
        with _HASHING:
            return _HASHER.verify(password_hash, password)
    except VerificationError, InvalidHashError:
        return False


@cache
def _decoy() -> str:
    return _HASHER.hash(new_id())
