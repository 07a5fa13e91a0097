"""The keys that Chartgate signs in to EHRs with. The private halves never leave the home."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Literal

from joserfc.jwk import ECKey, KeyParameters, RSAKey

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json
from gateway.home import Home, private

Algorithm = Literal["RS384", "ES384"]

# EHRs cache a JWKS, so a new key is published for a while before it signs.
PUBLISHED_BEFORE_USE = timedelta(days=1)


@dataclass(frozen=True)
class ClientKey:
    key: RSAKey | ECKey
    signs_from: datetime


def create_key(home: Home, algorithm: Algorithm, signs_from: datetime) -> ClientKey:
    parameters: KeyParameters = {"alg": algorithm, "use": "sig"}
    key = RSAKey.generate_key(3072, parameters) if algorithm == "RS384" else ECKey.generate_key("P-384", parameters)
    key.ensure_kid()
    file = home.folder("keys") / f"{key.kid}.json"
    with open(draft := file.with_suffix(".new"), "w", encoding="ascii", opener=private) as out:
        json.dump({"signs_from": signs_from.isoformat(), "jwk": key.as_dict(private=True)}, out)
    draft.rename(file)
    return ClientKey(key, signs_from)


def create_first_key(home: Home, now: datetime) -> ClientKey | None:
    return None if client_keys(home) else create_key(home, "RS384", now)


def client_keys(home: Home) -> list[ClientKey]:
    """Newest first."""
    keys = (_loaded(file.read_bytes()) for file in home.client_key_files())
    return sorted(keys, key=lambda key: key.signs_from, reverse=True)


def signing_key(home: Home, now: datetime) -> RSAKey | ECKey:
    keys = client_keys(home)
    if not keys:
        raise ChartgateError(str(home.path), "there is no key to sign in with", "run `chartgate keys create`")
    return next((key for key in keys if key.signs_from <= now), keys[-1]).key


def retire_key(home: Home, kid: str, now: datetime) -> None:
    if kid not in (key.key.kid for key in client_keys(home)):
        raise ChartgateError(kid, "there is no such key")
    if kid == signing_key(home, now).kid:
        raise ChartgateError(kid, "this key is signing", "replace it first, with `chartgate keys create --now`")
    (home.folder("keys") / f"{kid}.json").unlink()


def retire_waiting_keys(home: Home, now: datetime) -> list[str]:
    """Their ids. After a leak, a key that was waiting its turn must not take over from the new one."""
    waiting = [str(each.key.kid) for each in client_keys(home) if each.signs_from > now]
    for kid in waiting:
        retire_key(home, kid, now)
    return waiting


def jwks(home: Home) -> Json:
    return {"keys": [key.key.as_dict(private=False) for key in client_keys(home)]}


@cache
def _loaded(content: bytes) -> ClientKey:
    """Checking an RSA key takes a good part of a second."""
    stored = json.loads(content)
    key = (RSAKey if stored["jwk"]["kty"] == "RSA" else ECKey).import_key(stored["jwk"])
    return ClientKey(key, datetime.fromisoformat(stored["signs_from"]))
