"""How many processes run, and what the engineers are told about them."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from gateway.settings.sections import Section, Webhook

Count = Annotated[int, Field(ge=1, le=256)]
Minutes = Annotated[float, Field(ge=0, le=366 * 24 * 60)]


def _names_a_broker(url: SecretStr) -> SecretStr:
    address = urlsplit(url.get_secret_value())
    # The driver would take the password's first part for the port, and quote it in the log.
    if "@" in address.path + address.query + address.fragment:
        raise ValueError("in its password, write / as %2F, ? as %3F and # as %23")
    if address.scheme not in ("redis", "rediss", "amqp", "amqps") or not address.hostname:
        raise ValueError("not a redis://, rediss://, amqp:// or amqps:// URL")
    return url


def key_from_hex(text: str) -> bytes:
    if len(key := bytes.fromhex(text)) != 32:
        raise ValueError("not 64 hexadecimal digits")
    return key


def _is_a_key(key: SecretStr) -> SecretStr:
    key_from_hex(key.get_secret_value())
    return key


BrokerUrl = Annotated[SecretStr, AfterValidator(_names_a_broker)]
AuditKey = Annotated[SecretStr, AfterValidator(_is_a_key)]


class WorkerSettings(Section):
    """How many processes `serve` or `worker` starts for each queue."""

    emergency: Count = 1
    general: Count = 1
    model: Count = 1
    """Started only if a model is set."""


class MonitoringSettings(Section):
    silent_after_minutes: dict[str, Minutes] = {}
    """By the name of a source, or a sender's APPLICATION@FACILITY. Zero expects nothing."""
    webhook: Webhook | None = None
