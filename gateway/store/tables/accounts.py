"""People's accounts and sessions. Of each secret, only a hash is kept."""

from sqlmodel import Field

from gateway.store.tables.base import Stored


class Account(Stored, table=True):
    """For a site without an identity provider."""

    __tablename__ = "accounts"

    username: str = Field(primary_key=True)
    name: str
    roles: str
    record: str
    password_hash: str


class SignIn(Stored, table=True):
    """A browser's session, or a one-time link that has yet to become one."""

    __tablename__ = "sign_ins"

    digest: bytes = Field(primary_key=True)
    is_link: bool
    username: str
    name: str
    roles: str
    record: str
    active_at: str
    expires_at: str


class SignInAttempt(Stored, table=True):
    """A password that was wrong, or is being checked."""

    __tablename__ = "sign_in_attempts"

    id: str = Field(primary_key=True)
    username: str
    """Hashed under the store's key, since people type passwords in the wrong box."""
    address: str
    at: str


class SpentToken(Stored, table=True):
    """An EHR's signed token, remembered until it expires so that it works once."""

    __tablename__ = "spent_tokens"

    digest: bytes = Field(primary_key=True)
    expires_at: str = Field(index=True)
