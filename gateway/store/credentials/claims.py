"""The claims of a token that another system has signed, once it has been checked: whom they name, and their one use."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlalchemy import delete
from sqlmodel import col

from connectors.signed_tokens import CLOCK_SKEW_SECONDS, BadToken
from fhir_mapping.exact_json import Json
from fhir_mapping.times import stamp
from fhir_mapping.wording import clip, one_line
from gateway.settings.http import OidcSettings
from gateway.store.credentials.sign_ins import Person
from gateway.store.credentials.tokens import digest_of
from gateway.store.directory import NoOneChart, find_record
from gateway.store.store import Store
from gateway.store.tables.accounts import SpentToken
from gateway.store.transaction import Transaction

LONGEST_TOKEN_SECONDS = 3600


def person_in(store: Store, oidc: OidcSettings, claims: Json) -> Person | None:
    """Staff who are patients too sign in as staff."""
    held = _claim(claims, oidc.roles_claim)
    roles = {role for value, role in oidc.roles.items() if value in (held if isinstance(held, list) else [held])}
    name = one_line(str(claims.get("name") or "")) or username_in(claims)
    if staff := sorted(roles - {"patient"}):
        return Person(name, tuple(staff), username=username_in(claims))
    try:
        patient = str(_claim(claims, oidc.patient_claim) or "")
        return (
            Person(name, ("patient",), find_record(store, patient).id, username_in(claims))
            if roles and patient
            else None
        )
    except NoOneChart:
        return None


def username_in(claims: Json) -> str:
    return clip(one_line(str(claims.get("preferred_username") or claims.get("email") or claims["sub"])), 100)


def spend_token(store: Store, claims: Json) -> None:
    """An EHR's token is good for one call, to any gateway."""
    store.write(partial(_spend, claims))


def _spend(claims: Json, transaction: Transaction) -> None:
    if not (claims.get("jti") and claims["exp"] <= transaction.moment.timestamp() + LONGEST_TOKEN_SECONDS):
        raise BadToken("it must have a jti, and expire within an hour")
    transaction.execute(delete(SpentToken).where(col(SpentToken.expires_at) < transaction.now))
    if transaction.session.get(SpentToken, digest := digest_of(ascii((claims["iss"], claims["jti"])))):
        raise BadToken("it has been used already")
    lapses = datetime.fromtimestamp(claims["exp"] + 2 * CLOCK_SKEW_SECONDS, UTC)
    transaction.session.add(SpentToken(digest=digest, expires_at=stamp(lapses)))


def _claim(claims: Json, name: str) -> Any:
    """By its name, else by a path such as `realm_access.roles`."""
    nested: Any = claims
    for part in name.split("."):
        nested = nested.get(part) if isinstance(nested, dict) else None
    return claims.get(name, nested)
