"""OBX to Observation."""

from dataclasses import dataclass, field

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import (
    concept,
)
from fhir_mapping.v2.datatypes.identifiers import entity_id
from fhir_mapping.v2.datatypes.people import named, organisation, practitioner
from fhir_mapping.v2.datatypes.times import date_time
from fhir_mapping.v2.problems import OddValue
from fhir_mapping.v2.resources.results import add_result, with_result_replaced
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment


def _observed_at(raw: str, context: Context) -> str | None:
    if raw[:4].isdigit() and raw[:4] <= "1900":
        raise OddValue("a placeholder for a time")
    return date_time(raw, context)


OBX_TO_OBSERVATION = Table(
    Rule("OBX-14", "effectiveDateTime", _observed_at),
    Rule("OBX-15", "performer[]", named),
    Rule("OBX-16", "performer[]", practitioner),
    Rule("OBX-17", "method", concept),
    Rule("OBX-18", "device", named),
    Rule("OBX-20", "bodySite", concept),
    Rule("OBX-21", "identifier.0", entity_id()),
    Rule("OBX-23", "performer[]", organisation),
)


@dataclass(slots=True)
class Setting:
    """What a group of observations takes from its order or its message."""

    order_key: str
    """Empty when there is no order number. Observations are then told apart by `unnumbered_key` and their time."""
    as_of: str
    inherited: Patch = field(default_factory=dict)
    category: str = ""
    status: str = ""
    """For observations that state none."""
    unnumbered_key: str = ""


def map_observation(scope: Scope, obx: Segment, setting: Setting) -> Json:
    """Record one observation, and return a reference to it."""
    definition = scope.definitions.of(obx, setting.category, setting.status, scope.context)
    patch = {**setting.inherited, **definition.patch, **OBX_TO_OBSERVATION.read(obx, scope.context)}
    order_key = setting.order_key or f"{setting.unnumbered_key}@{patch.get('effectiveDateTime') or scope.message_key}"
    id = scope.next_id("Observation", order_key, definition.test, obx.field(4))
    add_result(scope, obx, definition, id, patch, setting.as_of)
    if obx in scope.group.notes:
        patch |= scope.annotations(obx)
    defaults = {"status": "unknown", "subject": scope.subject()}
    return scope.add("Observation", id, obx, patch, defaults, with_result_replaced, setting.as_of)


def map_loose_observations(scope: Scope, segments: list[Segment]) -> None:
    """Observations under no order, such as the weight in an admission."""
    if segments:
        setting = Setting("", scope.as_of, inherited_links(scope, scope.sent.instant))
        for obx in segments:
            map_observation(scope, obx, setting)


def inherited_links(scope: Scope, issued: str) -> Patch:
    links = scope.links()
    del links["subject"]
    return {**links, "issued": issued} if issued else links
