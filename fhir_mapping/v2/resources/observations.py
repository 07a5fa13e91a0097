"""OBX to Observation."""

from dataclasses import dataclass, field

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import (
    concept,
    from_table,
    key_of,
    loinc_of,
    standard,
    test_code,
    unchanged,
)
from fhir_mapping.v2.datatypes.identifiers import entity_id
from fhir_mapping.v2.datatypes.people import named, organisation, practitioner
from fhir_mapping.v2.datatypes.text import components
from fhir_mapping.v2.datatypes.times import date_time
from fhir_mapping.v2.problems import LONGEST_DETAIL, Notice, OddValue
from fhir_mapping.v2.resources.results import add_result, with_result_replaced
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

# HL7 table 0085. O marks an answer given with the order.
STATUSES = {
    **dict.fromkeys("FUVO", "final"),
    **dict.fromkeys("PRS", "preliminary"),
    **dict.fromkeys("AB", "amended"),
    **dict.fromkeys("DW", "entered-in-error"),
    **dict.fromkeys("XN", "cancelled"),
    "C": "corrected",
    "I": "registered",
}
# HL7 table 0078.
INTERPRETATIONS = unchanged(
    "< > A AA B CAR D DET E EX EXP H HH HU I IE IND L LL LU MS N NCL ND NEG NR NS POS R RR S SDD SYN-R SYN-S U UNE VS"
    " W WR"
)
# How laboratories spell "critical" outside that table.
INTERPRETATIONS |= {
    **dict.fromkeys(("CH", "HP", "PH", "H*", "*H", "HCRIT"), "HH"),
    **dict.fromkeys(("CL", "LP", "PL", "L*", "*L", "LCRIT"), "LL"),
    **dict.fromkeys(("C", "CC", "CRIT", "CRITICAL", "PANIC"), "AA"),
}
# LOINC codes of FHIR's vital signs profiles, and their everyday variants.
VITAL_SIGNS = frozenset(
    """85353-1 9279-1 8867-4 2708-6 59408-5 8310-5 8331-1 8302-2 8306-3 9843-4 8287-5 29463-7 3141-9 39156-5 85354-9
    55284-4 8480-6 8462-4 8478-0 3150-0 3151-8""".split()  # noqa: SIM905
)


def _interpretation(raw: str, context: Context) -> Json | None:
    code = (
        context.settings.flags.get(raw)
        or INTERPRETATIONS.get(raw)
        or INTERPRETATIONS.get(components(raw, 1)[0].upper())
    )
    if code:
        return standard("v3-ObservationInterpretation", code)
    if found := concept(raw, context):
        context.notices.append(Notice("value", "OBX-8", "a flag outside HL7 table 0078 was kept as sent"))
    return found


def _observed_at(raw: str, context: Context) -> str | None:
    if raw[:4].isdigit() and raw[:4] <= "1900":
        raise OddValue("a placeholder for a time")
    return date_time(raw, context)


OBX_TO_OBSERVATION = Table(
    Rule("OBX-3", "code", test_code),
    Rule("OBX-8", "interpretation", _interpretation, repeats=True),
    Rule("OBX-11", "status", from_table(STATUSES)),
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
    patch = setting.inherited | OBX_TO_OBSERVATION.read(obx, scope.context)
    test = obx.value(3) or key_of(obx.field(3))
    _classify(scope, obx, test, patch, setting)
    order_key = setting.order_key or f"{setting.unnumbered_key}@{patch.get('effectiveDateTime') or scope.message_key}"
    id = scope.next_id("Observation", order_key, test, obx.field(4))
    add_result(scope, obx, id, patch, setting.as_of)
    if obx in scope.group.notes:
        patch |= scope.annotations(obx)
    defaults = {"status": "unknown", "subject": scope.subject()}
    return scope.add("Observation", id, obx, patch, defaults, with_result_replaced, setting.as_of)


def _classify(scope: Scope, obx: Segment, test: str, patch: Patch, setting: Setting) -> None:
    code = patch["code"] = patch.get("code") or {"text": "Unnamed observation"}
    if not (loinc := loinc_of(code)):
        scope.context.notices.append(Notice("code", obx.where(3), test[:LONGEST_DETAIL]))
    if category := "vital-signs" if loinc in VITAL_SIGNS else setting.category:
        patch["category"] = [standard("observation-category", category)]
    if setting.status:
        patch.setdefault("status", setting.status)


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
