"""What a vendor asks of a DocumentReference that a client files, and how much of it the vendor keeps."""

from fhir_mapping.exact_json import Json
from fhir_mapping.wording import LOINC
from gateway.demo.practice_ehr.behaviours import NoteRules
from gateway.demo.practice_ehr.records import Records, now
from gateway.demo.practice_ehr.refusals import InvalidNote
from gateway.demo.practice_ehr.tokens import elements_at

DATE_PATHS = ("context.period.start", "context.period.end", "content.attachment.creation")
OPEN_OR_FINISHED = ("arrived", "triaged", "in-progress", "onleave", "finished")
# Oracle ignores what it does not document, and the same is assumed of Epic. So `identifier` is lost.
KEPT = ("resourceType", "id", "status", "docStatus", "type", "subject", "author", "authenticator", "content", "context")


def filed_note(note: Json, rules: NoteRules, records: Records) -> Json:
    """The note, which has already passed FHIR's model, as the vendor would keep it."""
    for check in (_check_statuses, _check_type, _check_content, _check_period):
        check(note, rules)
    _check_people(note, records)
    _check_encounter(note, rules, records)
    defaults = {"author": [{"display": rules.default_author}]} if rules.default_author else {}
    kept = {name: note[name] for name in KEPT if name in note}
    return defaults | kept | {"content": note["content"][:1], "date": now()}


def _check_statuses(note: Json, rules: NoteRules) -> None:
    if note.get("status") != "current":
        raise InvalidNote("status", "must be current")
    if note.get("docStatus") not in rules.doc_statuses:
        raise InvalidNote("docStatus", f"must be {' or '.join(rules.doc_statuses)}")


def _check_type(note: Json, rules: NoteRules) -> None:
    systems, suffix = elements_at(note, "type.coding.system"), rules.own_type_system_suffix
    own = [system for system in systems if suffix and str(system).endswith(suffix)]
    if (LOINC in systems) + len(own) != 1:
        raise InvalidNote("type", "must be coded in LOINC" + (f" or once in {suffix}, never both" if suffix else ""))


def _check_content(note: Json, rules: NoteRules) -> None:
    attachments = elements_at(note, "content.attachment")
    if len(attachments) > 1 and not rules.drops_extra_content:
        raise InvalidNote("content", "must have exactly one attachment")
    match attachments:
        case [{"contentType": str(content_type), "data": str(data)}, *_] if data:
            if content_type.lower().replace(" ", "") not in rules.content_types:
                raise InvalidNote("content.attachment.contentType", f"must be {' or '.join(rules.content_types)}")
        case _:
            raise InvalidNote("content.attachment", "must have a contentType and inline data")


def _check_period(note: Json, rules: NoteRules) -> None:
    if rules.needs_period_end and not elements_at(note, "context.period.end"):
        raise InvalidNote("context.period.end", "is required")
    # Oracle's rule, assumed of Epic too.
    for path in DATE_PATHS:
        if any("T" not in str(date) for date in elements_at(note, path)):
            raise InvalidNote(path, "must have a time")


def _check_people(note: Json, records: Records) -> None:
    _target(records, "subject", note.get("subject"), "Patient")
    # Oracle's rule, assumed of Epic too.
    for path in ("author", "authenticator"):
        for person in elements_at(note, path):
            _target(records, path, person, "Practitioner")


def _check_encounter(note: Json, rules: NoteRules, records: Records) -> None:
    links = elements_at(note, "context.encounter")
    if len(links) > 1 or (rules.needs_encounter and not links):
        raise InvalidNote("context.encounter", f"must name {'exactly' if rules.needs_encounter else 'at most'} one")
    # Epic's rule, assumed of Oracle too.
    for encounter in (_target(records, "context.encounter", link, "Encounter") for link in links):
        if elements_at(encounter, "subject.reference") != elements_at(note, "subject.reference"):
            raise InvalidNote("context.encounter", "belongs to another patient")
        if encounter.get("status") not in OPEN_OR_FINISHED:
            raise InvalidNote("context.encounter", "is neither open nor finished")


def _target(records: Records, path: str, link: object, resource_type: str) -> Json:
    match link:
        case {"reference": str(reference)} if reference.startswith(f"{resource_type}/") and reference in records:
            return records.read(reference).resource
    raise InvalidNote(path, f"must refer to one of this server's {resource_type}s")
