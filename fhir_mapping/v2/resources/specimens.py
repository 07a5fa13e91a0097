"""SPM, and the older OBR-15, to Specimen."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.datatypes.codes import concept, from_table
from fhir_mapping.v2.datatypes.identifiers import entity_id, entity_key
from fhir_mapping.v2.datatypes.numbers import quantity_with_unit
from fhir_mapping.v2.datatypes.text import annotation
from fhir_mapping.v2.datatypes.times import date_time
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

SPM_TO_SPECIMEN = Table(
    Rule("SPM-2.1", "identifier[]", entity_id("PLAC")),
    Rule("SPM-2.2", "identifier[]", entity_id("FILL")),
    Rule("SPM-4", "type", concept),
    Rule("SPM-6", "container.0.additiveCodeableConcept", concept),
    Rule("SPM-7", "collection.method", concept),
    Rule("SPM-8", "collection.bodySite", concept),
    Rule("SPM-12", "collection.quantity", quantity_with_unit),
    Rule("SPM-14", "note[]", annotation),
    Rule("SPM-17.1", "collection.collectedDateTime", date_time),
    Rule("SPM-18", "receivedTime", date_time),
    Rule("SPM-20", "status", from_table({"Y": "available", "N": "unavailable"})),
    Rule("SPM-21", "condition[]", concept),
    Rule("SPM-24", "condition[]", concept),
    Rule("SPM-27", "container.0.type", concept),
    Rule("SPM-30", "accessionIdentifier", entity_id()),
)
OBR_TO_SPECIMEN = Table(
    Rule("OBR-7", "collection.collectedDateTime", date_time),
    Rule("OBR-14", "receivedTime", date_time),
    Rule("OBR-15.1", "type", concept),
    Rule("OBR-15.3", "note.0", annotation),
    Rule("OBR-15.4", "collection.bodySite", concept),
)


def specimen_key(spm: Segment) -> str:
    """The filler's number for the specimen, else the placer's."""
    placer, _, filler = spm.field(2).partition("^")
    return entity_key(filler.replace("&", "^")) or entity_key(placer.replace("&", "^"))


def map_specimen(scope: Scope, spm: Segment, order_key: str, as_of: str) -> Json:
    patch = SPM_TO_SPECIMEN.read(spm, scope.context)
    patch |= scope.annotations(spm)
    key = specimen_key(spm)
    id = scope.id_for("Specimen", key, spm.value(4)) if key else scope.next_id("Specimen", order_key)
    return scope.add("Specimen", id, spm, patch, {"subject": scope.subject()}, as_of=as_of)


def map_specimen_source(scope: Scope, obr: Segment, order_key: str, as_of: str) -> Json:
    patch = OBR_TO_SPECIMEN.read(obr, scope.context)
    id = scope.next_id("Specimen", order_key)
    return scope.add("Specimen", id, obr, patch, {"subject": scope.subject()}, as_of=as_of)
