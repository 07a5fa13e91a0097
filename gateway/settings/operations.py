"""How many processes run, and what the engineers are told about them."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, SecretStr

from gateway.settings.sections import Section, Webhook

Count = Annotated[int, Field(ge=1, le=256)]


def _names_a_broker(url: SecretStr) -> SecretStr:
    address = urlsplit(url.get_secret_value())
    if address.scheme not in ("redis", "rediss", "amqp", "amqps") or not address.hostname:
        raise ValueError("not a redis://, rediss://, amqp:// or amqps:// URL")
    return url


def _is_a_key(key: SecretStr) -> SecretStr:
    if len(bytes.fromhex(key.get_secret_value())) != 32:
        raise ValueError("not 64 hexadecimal digits")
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
    silent_after_minutes: dict[str, NonNegativeFloat] = {}
    """By the name of a source, or a sender's APPLICATION@FACILITY. Zero expects nothing."""
    webhook: Webhook | None = None
