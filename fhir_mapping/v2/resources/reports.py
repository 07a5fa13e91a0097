"""An order's observations and specimens, and the DiagnosticReport that gathers them."""

from dataclasses import replace

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch, patched, shortened
from fhir_mapping.v2.datatypes.codes import concept_from, from_table, key_of, test_code, unchanged
from fhir_mapping.v2.datatypes.people import practitioner
from fhir_mapping.v2.datatypes.times import UNKNOWN, date_time, instant, moment
from fhir_mapping.v2.groups import Order, SpecimenGroup
from fhir_mapping.v2.resources.observations import Setting, inherited_links, map_loose_observations, map_observation
from fhir_mapping.v2.resources.order_numbers import based_on, result_key
from fhir_mapping.v2.resources.specimens import map_specimen, map_specimen_source, specimen_key
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope

# HL7 table 0123.
STATUSES = {
    **dict.fromkeys("OISN", "registered"),
    **dict.fromkeys("AR", "partial"),
    **dict.fromkeys("CM", "corrected"),
    **dict.fromkeys("YZ", "unknown"),
    "P": "preliminary",
    "F": "final",
    "X": "cancelled",
}
# HL7 table 0074: the sections whose observations are not laboratory results, and then all of them.
CATEGORIES = {
    **dict.fromkeys(("CT", "CUS", "NMR", "NMS", "OUS", "RAD", "RUS", "RX", "VUS", "XRC"), "imaging"),
    **dict.fromkeys(("AU", "CTH", "EC", "EN", "PF"), "procedure"),
}
SECTIONS = unchanged("BG BLB CH CP HM ICU IMM LAB MB MCB MYC NRS OSL OT OTH PHR PHY PT RC RT SP SR TX VR")
SECTIONS |= unchanged(" ".join(CATEGORIES))

OBR_TO_REPORT = Table(
    Rule("OBR-4", "code", test_code),
    Rule("OBR-7", "effectiveDateTime", date_time),
    Rule("OBR-22", "issued", instant),
    Rule("OBR-24", "category.0", concept_from("v2-0074", SECTIONS)),
    Rule("OBR-25", "status", from_table(STATUSES)),
    Rule("OBR-32.1", "resultsInterpreter.0", practitioner),
)


def map_reports(scope: Scope) -> None:
    """ORU and OUL."""
    for order in scope.group.orders:
        _map_report(scope, order)


def _map_report(scope: Scope, order: Order) -> None:
    obr = order.first("OBR")
    patch = OBR_TO_REPORT.read(obr, scope.context)
    setting = order_setting(scope, order, CATEGORIES.get(order.field("OBR", 24), "laboratory"))
    if patch.get("status") in ("final", "preliminary", "corrected", "cancelled"):
        setting.status = patch["status"]
    results, specimens = map_order_details(scope, order, setting)
    if obr is None:
        return
    patch = patch | setting.inherited | {"result": results}
    if requests := patch.get("basedOn"):
        patch["identifier"] = [request["identifier"] for request in requests]
    if specimens:
        patch["specimen"] = specimens
    if notes := scope.notes(order.first("ORC"), obr):
        patch["conclusion"] = "\n".join(notes)
    id = scope.next_id("DiagnosticReport", _key_or_time(scope, setting), setting.unnumbered_key)
    defaults = {"status": "unknown", "code": {"text": "Unnamed report"}, "subject": scope.subject()}
    scope.add("DiagnosticReport", id, obr, patch, defaults, _keeping_results, setting.as_of)


def order_setting(scope: Scope, order: Order, category: str = "") -> Setting:
    zone = scope.context.zone
    reported, sent = moment(order.field("OBR", 22), zone), scope.sent
    # A bare date would rank a report before all that was sent earlier that day.
    issued = (
        sent if reported is UNKNOWN or ("T" not in reported.fhir and sent.fhir.startswith(reported.fhir)) else reported
    )
    sampled = order.specimens[0].spm.field(17).partition("&")[0] if order.specimens else ""
    collected = moment(order.field("OBR", 7), zone).fhir or moment(sampled, zone).fhir
    # When a message was sent says nothing of a result's age: a back-load sends old ones today.
    inherited = inherited_links(scope, "" if reported is UNKNOWN and collected else issued.instant)
    if collected:
        inherited["effectiveDateTime"] = collected
    if requests := based_on(order, scope.context):
        inherited["basedOn"] = requests
    return Setting(
        result_key(order),
        f"{issued.utc} {sent.utc}".strip(),
        inherited,
        category,
        unnumbered_key=shortened(key_of(order.field("OBR", 4))),
    )


def _key_or_time(scope: Scope, setting: Setting) -> str:
    collected = setting.inherited.get("effectiveDateTime")
    return setting.order_key or f"{setting.unnumbered_key}@{collected or scope.message_key}"


def map_order_details(scope: Scope, order: Order, setting: Setting) -> tuple[list[Json], list[Json]]:
    """Record an order's observations and specimens, and return references to each."""
    key = _key_or_time(scope, setting)
    specimens = [map_specimen(scope, group.spm, key, setting.as_of) for group in order.specimens]
    if not specimens and (obr := order.first("OBR")) and obr.value(15):
        specimens = [map_specimen_source(scope, obr, key, setting.as_of)]
    own = _of_specimen(setting, specimens[0]) if len(specimens) == 1 else setting
    results = [map_observation(scope, obx, own) for obx in order.all("OBX")]
    # An order with no results above its specimens has put them below, as OUL^R24 always does.
    results_follow = not results and scope.event not in ("R22", "R23")
    for group, specimen in zip(order.specimens, specimens, strict=False):
        if results_follow:
            results += [map_observation(scope, obx, _of_specimen(setting, specimen)) for obx in group.observations]
        else:
            _map_specimen_observations(scope, group, specimen, setting)
    return results, specimens


def _of_specimen(setting: Setting, specimen: Json) -> Setting:
    return replace(setting, inherited=setting.inherited | {"specimen": specimen})


def _map_specimen_observations(scope: Scope, group: SpecimenGroup, specimen: Json, setting: Setting) -> None:
    """Observations about the specimen itself, such as its volume. Orders may share it, and only the first maps them."""
    if group.observations:
        about_specimen = replace(setting, inherited=setting.inherited | {"specimen": specimen, "focus": [specimen]})
        about_specimen.order_key = f"{_key_or_time(scope, setting)} specimen {shortened(specimen_key(group.spm))}"
        observations, group.observations = group.observations, []
        for obx in observations:
            map_observation(scope, obx, about_specimen)


def map_unordered(scope: Scope) -> None:
    """Observations and specimens that stand under no order."""
    map_loose_observations(scope, scope.group.all("OBX"))
    for group in scope.group.specimens:
        setting = Setting("", scope.as_of, inherited_links(scope, scope.sent.instant), "laboratory")
        specimen = map_specimen(scope, group.spm, scope.message_key, scope.as_of)
        _map_specimen_observations(scope, group, specimen, setting)


def _keeping_results(stored: Json, patch: Patch) -> Json:
    """A later message may send only what changed."""
    results = {result["reference"]: result for result in (*stored.get("result", ()), *patch["result"])}
    return patched(stored, patch | {"result": list(results.values()) or None})
