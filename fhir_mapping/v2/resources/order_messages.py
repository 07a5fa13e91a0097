"""What each order in a message becomes, which its segments decide: an ORM may carry tests or drugs."""

from fhir_mapping.v2.changes import shortened
from fhir_mapping.v2.groups import Order
from fhir_mapping.v2.resources.immunizations import map_immunizations
from fhir_mapping.v2.resources.medications import (
    map_administrations,
    map_dispenses,
    map_medication_request,
    map_stored_medication_request,
)
from fhir_mapping.v2.resources.orders import map_service_request, map_stored_service_request
from fhir_mapping.v2.resources.reports import map_order_details, order_setting
from fhir_mapping.v2.scope import Scope


def map_orders(scope: Scope) -> None:
    for order in scope.group.orders:
        _map_drugs(scope, order)
        if obr := order.first("OBR"):
            map_service_request(scope, order, obr)
        else:
            _map_observations(scope, order)


def _map_drugs(scope: Scope, order: Order) -> None:
    if order.first("RXD"):
        map_dispenses(scope, order)
    elif order.first("RXA"):
        map_administrations(scope, order)
    elif source := order.first("RXE") or order.first("RXO"):
        map_medication_request(scope, order, source)
    elif (orc := order.first("ORC")) and not order.first("OBR"):
        # A bare ORC, as in a cancellation, does not say which kind of order it is about.
        map_stored_service_request(scope, order, orc)
        map_stored_medication_request(scope, order, orc)


def map_vaccinations(scope: Scope) -> None:
    for order in scope.group.orders:
        map_immunizations(scope, order)
        _map_observations(scope, order)


def map_order_observations(scope: Scope) -> None:
    """For a message that is not about orders, and yet has observations under one."""
    for order in scope.group.orders:
        _map_observations(scope, order)


def _map_observations(scope: Scope, order: Order) -> None:
    if order.all("OBX") or order.specimens:
        setting = order_setting(scope, order)
        if event := order.first("RXA") or order.first("RXD"):
            # One order has many doses, each with observations of its own.
            setting.order_key = setting.order_key and shortened(
                f"{setting.order_key} {event.value(3)} {event.value(5)}"
            )
        map_order_details(scope, order, setting)
