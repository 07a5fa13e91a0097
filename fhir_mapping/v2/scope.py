"""One patient's part of a message while it is being mapped."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Change, Patch, Update, patched, resource_id
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.text import prose
from fhir_mapping.v2.datatypes.times import Moment
from fhir_mapping.v2.groups import PatientGroup
from fhir_mapping.v2.problems import Notice
from fhir_mapping.v2.resources.definitions import Definitions
from fhir_mapping.v2.wire.reader import Segment


@dataclass(slots=True)
class Scope:
    context: Context
    event: str
    """The trigger event, such as A01."""
    message_key: str
    """Tells this message from the sender's others, for what has no number or time of its own."""
    sent: Moment
    as_of: str
    group: PatientGroup
    patient_id: str
    occurrences: dict[tuple[str, ...], int]
    """Shared by the whole message, since one patient's PID may be repeated in it."""
    ids: Mapping[str, str]
    """The ids that the caller wants in place of those made here."""
    definitions: Definitions
    encounter_id: str = ""
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    changes: dict[str, Change] = field(default_factory=dict)

    def id_for(self, *key: str) -> str:
        """The id of what this sender calls by this key."""
        return resource_id(self.patient_id, self.context.sender, *key)

    def next_id(self, *key: str) -> str:
        """An id that also counts occurrences, so that two things in one message never overwrite each other."""
        key = (self.patient_id, self.context.sender, *key)
        self.occurrences[key] = occurrence = self.occurrences.get(key, 0) + 1
        id = resource_id(*key, str(occurrence))
        id = self.ids.get(id, id)
        self.keys[id] = key
        return id

    def name_order(self, id: str, numbers: Iterable[str]) -> None:
        change = self.changes[id]
        change.order_names = tuple(self.id_for(change.type, "order", number) for number in numbers if number)

    def add(
        self,
        kind: str,
        id: str,
        source: Segment,
        patch: Patch,
        defaults: Json,
        update: Update = patched,
        as_of: str | None = None,
    ) -> Json:
        """Record a change, and return a reference to its resource."""
        if id in self.changes:
            self.changes[id].patch.update(patch)
        else:
            as_of = self.as_of if as_of is None else as_of
            self.changes[id] = Change(kind, id, as_of, patch, defaults, update, source.line, self.keys.get(id, ()))
        return {"reference": f"{kind}/{id}"}

    def report(self, segment: Segment, field: int, detail: str) -> None:
        self.context.notices.append(Notice("value", segment.where(field), detail))

    def subject(self) -> Json:
        return {"reference": f"Patient/{self.patient_id}"}

    def links(self, patient: str = "subject", encounter: str = "encounter") -> Json:
        """The references to the patient and the visit, under the names that a resource type gives them."""
        if not self.encounter_id:
            return {patient: self.subject()}
        return {patient: self.subject(), encounter: {"reference": f"Encounter/{self.encounter_id}"}}

    def notes(self, *segments: Segment | None) -> list[str]:
        """The text of the NTE segments below these."""
        below = [nte for segment in segments if segment for nte in self.group.notes.get(segment, ())]
        return [words for nte in below if (words := prose(nte.field(3)))]

    def annotations(self, *segments: Segment | None) -> Patch:
        notes = self.notes(*segments)
        return {"note[NTE-3]": [{"text": words} for words in notes]} if notes else {}
