"""Allergies (AL1, IAM), diagnoses (DG1) and procedures (PR1), which may ride along in any message."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import concept, from_table, key_of, standard
from fhir_mapping.v2.datatypes.identifiers import entity_id, entity_key
from fhir_mapping.v2.datatypes.people import inside, practitioner
from fhir_mapping.v2.datatypes.text import prose, text
from fhir_mapping.v2.datatypes.times import date_time
from fhir_mapping.v2.rules import Converter, Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

# HL7 tables 0127, 0128, 0436, 0438 and 0052.
ALLERGEN_CATEGORIES = {"DA": "medication", "FA": "food", "AA": "biologic", "MA": None, "MC": None}
ALLERGEN_CATEGORIES |= dict.fromkeys(("EA", "PA", "LA"), "environment")
CRITICALITIES = {"SV": "high", "MI": "low", "MO": None, "U": None}
SEVERITIES = {"SV": "severe", "MO": "moderate", "MI": "mild"}
SENSITIVITIES = {"AL": "allergy", "IN": "intolerance", "AD": None, "CT": None, "SE": None}
ALLERGY_VERIFICATIONS = {"C": "confirmed", "E": "entered-in-error", **dict.fromkeys("UPSD", "unconfirmed")}
DIAGNOSIS_VERIFICATIONS = {"A": "provisional", "W": "provisional", "F": "confirmed"}
# HL7 table 0206.
DELETE = "D"


def _status(system: str, table: dict[str, str]) -> Converter:
    translate = from_table(table)
    return lambda raw, context: standard(system, code) if (code := translate(raw, context)) else None


def _manifestation(raw: str, context: Context) -> Json | None:
    """A string by the standard, though many senders code it."""
    return concept(raw, context) if "^" in raw else {"text": words} if (words := prose(raw)) else None


def _allergy_rules(segment: str) -> tuple[Rule, ...]:
    return (
        Rule(f"{segment}-2", "category.0", from_table(ALLERGEN_CATEGORIES)),
        Rule(f"{segment}-3", "code", concept),
        Rule(f"{segment}-4", "criticality", from_table(CRITICALITIES)),
        Rule(f"{segment}-5", "reaction.0.manifestation", _manifestation, repeats=True),
    )


AL1_TO_ALLERGY = Table(*_allergy_rules("AL1"), Rule("AL1-6", "onsetDateTime", date_time))
IAM_TO_ALLERGY = Table(
    *_allergy_rules("IAM"),
    Rule("IAM-7", "identifier.0", entity_id()),
    Rule("IAM-9", "type", from_table(SENSITIVITIES)),
    Rule("IAM-11", "onsetDateTime", date_time),
    Rule("IAM-13", "recordedDate", date_time),
    Rule("IAM-18", "recorder", practitioner),
)
DG1_TO_CONDITION = Table(
    Rule("DG1-3", "code", concept),
    Rule("DG1-4", "code.text", text),
    Rule("DG1-5", "onsetDateTime", date_time),
    Rule("DG1-6", "verificationStatus", _status("condition-ver-status", DIAGNOSIS_VERIFICATIONS)),
    Rule("DG1-16", "asserter", practitioner),
    Rule("DG1-19", "recordedDate", date_time),
    Rule("DG1-20", "identifier.0", entity_id()),
)
PR1_TO_PROCEDURE = Table(
    Rule("PR1-3", "code", concept),
    Rule("PR1-4", "code.text", text),
    Rule("PR1-5", "performedDateTime", date_time),
    Rule("PR1-6", "category", concept),
    Rule("PR1-8", "performer[]", inside("actor", practitioner, lambda: {"function": {"text": "Anesthesiologist"}})),
    Rule("PR1-11", "performer[]", inside("actor", practitioner, lambda: {"function": {"text": "Surgeon"}})),
    Rule("PR1-12", "performer[]", inside("actor", practitioner)),
    Rule("PR1-15", "reasonCode.0", concept),
    Rule("PR1-19", "identifier.0", entity_id()),
)


def map_history(scope: Scope) -> None:
    for name, segments in scope.group.segments.items():
        if map_segment := _MAPPERS.get(name):
            for segment in segments:
                map_segment(scope, segment)


def _map_al1(scope: Scope, al1: Segment) -> None:
    if key := key_of(al1.field(3)):
        _add_allergy(scope, al1, key, AL1_TO_ALLERGY.read(al1, scope.context) | _allergy_status("active"))
    else:
        scope.report(al1, 3, "no allergen is named")


def _map_iam(scope: Scope, iam: Segment) -> None:
    # The allergen is the key, so that an IAM can withdraw what an AL1 recorded.
    if key := key_of(iam.field(3)) or entity_key(iam.field(7)):
        state = "E" if iam.value(6) == DELETE else iam.value(17)
        status = _allergy_status("inactive" if state == "I" else "active", ALLERGY_VERIFICATIONS.get(state))
        _add_allergy(scope, iam, key, IAM_TO_ALLERGY.read(iam, scope.context) | status | scope.annotations(iam))
    else:
        scope.report(iam, 3, "no allergen is named")


def _allergy_status(clinical: str, verification: str | None = None) -> Patch:
    """FHIR gives no clinical status to what was entered in error."""
    withdrawn = verification == "entered-in-error"
    return {
        "clinicalStatus": None if withdrawn else standard("allergyintolerance-clinical", clinical),
        "verificationStatus": verification and standard("allergyintolerance-verification", verification),
    }


def _add_allergy(scope: Scope, segment: Segment, key: str, patch: Patch) -> None:
    if reactions := patch.pop("reaction.0.manifestation", None):
        severity = SEVERITIES.get(segment.value(4))
        patch["reaction"] = [{"manifestation": reactions, **({"severity": severity} if severity else {})}]
    elif segment.field(5):
        patch["reaction"] = None
    id = scope.next_id("AllergyIntolerance", key)
    scope.add("AllergyIntolerance", id, segment, patch, {"patient": scope.subject()})


def _map_dg1(scope: Scope, dg1: Segment) -> None:
    if key := entity_key(dg1.field(20)) or key_of(dg1.field(3)) or dg1.value(4):
        patch = DG1_TO_CONDITION.read(dg1, scope.context)
        if dg1.value(21) == DELETE:
            patch["verificationStatus"] = standard("condition-ver-status", "entered-in-error")
        defaults = {"category": [standard("condition-category", "encounter-diagnosis")], **scope.links()}
        scope.add("Condition", scope.next_id("Condition", scope.encounter_id, key), dg1, patch, defaults)
    else:
        scope.report(dg1, 3, "no diagnosis is named")


def _map_pr1(scope: Scope, pr1: Segment) -> None:
    if name := entity_key(pr1.field(19)) or key_of(pr1.field(3)) or pr1.value(4):
        patch = PR1_TO_PROCEDURE.read(pr1, scope.context)
        # PR1 does not say whether the procedure was done or is only planned.
        patch["status"] = "entered-in-error" if pr1.value(20) == DELETE else "unknown"
        day = "" if pr1.value(19) else pr1.value(5)[:8]
        scope.add("Procedure", scope.next_id("Procedure", scope.encounter_id, name, day), pr1, patch, scope.links())
    else:
        scope.report(pr1, 3, "no procedure is named")


_MAPPERS = {"AL1": _map_al1, "IAM": _map_iam, "DG1": _map_dg1, "PR1": _map_pr1}
