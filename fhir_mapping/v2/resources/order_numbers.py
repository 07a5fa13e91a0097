"""The placer's and the filler's numbers for an order, which key it and all that comes of it."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import shortened
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import key_of
from fhir_mapping.v2.datatypes.identifiers import entity_id, entity_key
from fhir_mapping.v2.groups import Order
from fhir_mapping.v2.scope import Scope

# OBR and ORC both carry the numbers, in the same two fields.
_PLACER, _FILLER = 2, 3
_CONVERTERS = {_PLACER: entity_id("PLAC"), _FILLER: entity_id("FILL")}
# Every result repeats its order's numbers. The standard allows 427 characters.
_LONGEST_NUMBER = 1000
_WHAT_IS_ORDERED = (("OBR", 4), ("RXO", 1), ("RXE", 2))


def order_numbers(order: Order, context: Context) -> list[Json]:
    return [found for field, convert in _CONVERTERS.items() if (found := convert(_number(order, field), context))]


def based_on(order: Order, context: Context) -> list[Json]:
    return [{"identifier": number} for number in order_numbers(order, context)]


def result_key(order: Order) -> str:
    """The filler's number, else the placer's, else empty."""
    return _key(order, _FILLER) or _key(order, _PLACER)


def request_key(scope: Scope, order: Order) -> str:
    """The placer's number comes first, since a new order has no other."""
    if key := _key(order, _PLACER) or _key(order, _FILLER):
        return key
    return shortened("".join(key_of(order.field(*place)) for place in _WHAT_IS_ORDERED) + "@" + scope.message_key)


def number_keys(order: Order) -> list[str]:
    return [_key(order, _FILLER), _key(order, _PLACER)]


def _key(order: Order, field: int) -> str:
    key = entity_key(_number(order, field))
    # Some senders fill the field with zeros.
    return f"{field}:{key}" if key.partition("^")[0].strip("0") else ""


def _number(order: Order, field: int) -> str:
    in_obr, in_orc = order.field("OBR", field)[:_LONGEST_NUMBER], order.field("ORC", field)[:_LONGEST_NUMBER]
    return in_obr if not in_orc or entity_key(in_obr) else in_orc
