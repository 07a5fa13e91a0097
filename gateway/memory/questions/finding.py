"""Finds the facts that one subject of a question rests on."""

from collections import Counter
from dataclasses import dataclass, field, replace

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.catalogue import Catalogue
from gateway.memory.questions.clauses import Clause
from gateway.memory.questions.locating import labels_of, name_groups, pools_to_search, related_names
from gateway.memory.questions.picking import LATEST, Pick, pick_for, picked
from gateway.memory.questions.searching import Item, Search
from gateway.memory.questions.shelves import Pool, document_of, in_force
from gateway.memory.questions.sieve import Sieve
from gateway.memory.questions.subjects import Subject, subjects_in
from gateway.memory.questions.timing import Anchor, Timing, timing_of
from gateway.memory.traversal import Reading


@dataclass(frozen=True, eq=False)
class Finding:
    subject: Subject
    timing: Timing = field(default_factory=Timing)
    pick: Pick = field(default_factory=Pick)
    items: list[Item] = field(default_factory=list)
    caveat: str = ""
    """Why these are not quite what was asked for, or why there are none."""
    related: list[str] = field(default_factory=list)


class Finder:
    def __init__(self, reading: Reading) -> None:
        self.catalogue = Catalogue(reading)
        self._reading = reading

    def find(self, subject: Subject) -> Finding:
        clause = subject.clause
        anchors = [Anchor(relation, self._events(relation, event), clause.reach) for relation, event in clause.anchors]
        if not all(anchor.events for anchor in anchors):
            return Finding(subject, caveat="It does not date the event that the question measures time by.")
        wanted = Finding(subject, timing_of(subject, anchors))
        for pool in pools_to_search(subject, self.catalogue):
            wanted = replace(wanted, pick=pick_for(subject, document_of(pool[0])))
            found = self._filled(wanted, pool)
            if found.items:
                return found
            if subject.terms and (subject.document == "notes" or labels_of(subject, self.catalogue, pool)):
                instead = self._filled(_next_best(wanted) or wanted, pool)
                return instead if instead.items else replace(found, related=_ended_names(found, self.catalogue))
        return replace(wanted, related=related_names(subject, self.catalogue))

    def _events(self, relation: str, event: Clause) -> list[Item]:
        subject = next(subjects_in(event), None)
        if subject is None:
            return []
        clause = replace(event, intents={_which_event(relation, subject)}, typed=["ever"])
        return [item for item in self.find(replace(subject, clause=clause)).items if item.at and item.fact.happened]

    def _filled(self, wanted: Finding, pool: Pool) -> Finding:
        subject, pick, items = wanted.subject, wanted.pick, list[Item]()
        shelves = in_force(pool) if pick.standing == "current" and not wanted.timing.periods else pool
        by_name = labels_of(subject, self.catalogue, pool) if subject.is_by_text and subject.document != "notes" else []
        for timing in wanted.timing.by_period():
            sieve = Sieve(subject, pick, timing, {label.key for label in by_name})
            for names in name_groups(subject, self.catalogue, pool):
                items += _chosen(
                    wanted, Search(shelves, names, sieve, timing.to_read, pick.end, pick.count).run(self._reading)
                )
        is_last_panel = (pick.end, pick.count) == ("latest", 1) and any(term.panel for term in subject.terms)
        return replace(wanted, items=_drawn_together(items) if is_last_panel else list(dict.fromkeys(items)))


def _which_event(relation: str, event: Subject) -> str:
    """Unless the question says which, an illness or a drug is dated from its start, and a visit is the last one."""
    if said := event.clause.intents & {"first", "latest", "ended"}:
        return "first" if said == {"first"} else "latest"
    if relation == "during" and event.document != "problems":
        return "every"
    return "first" if event.document in ("problems", "medications") else "latest"


def _next_best(wanted: Finding) -> Finding | None:
    """What shows that the answer is no, when the chart has the thing but nothing that meets the conditions."""
    clause, pick = wanted.subject.clause, wanted.pick
    if wanted.subject.document == "notes":
        return replace(wanted, pick=replace(pick, counts_denials=True), caveat="It is mentioned only as absent:")
    if pick.standing == "current" and not wanted.timing.periods:
        return _none_current(wanted)
    if wanted.subject.document not in SERIES_DOCUMENTS:
        return None
    if clause.limits and pick.sifts_values:
        nearest = "highest" if ">" in clause.limits[0].comparison else "lowest"
        caveat = f"None {'in that unit ' * bool(clause.limits[0].unit)}passes that limit. The {nearest}:"
        return replace(wanted, pick=Pick(frozenset({nearest})), caveat=caveat)
    if "abnormal" in clause.intents and pick.sifts_values:
        return replace(wanted, pick=Pick(), caveat="None is flagged. A result without a range has not been judged.")
    # The last visit may have been to the dentist, who weighs nobody.
    if any(relation == "during" and _is_last_visit(event) for relation, event in clause.anchors):
        return Finding(wanted.subject, pick=LATEST, caveat="None was recorded at that visit. The last on record:")
    return None


def _none_current(wanted: Finding) -> Finding | None:
    """A drug's last order shows that it was stopped. No one order shows that of a whole class."""
    subject = wanted.subject
    if subject.document != "medications" or not (subject.reason or any(term.members for term in subject.terms)):
        return replace(wanted, pick=LATEST, caveat="None is current. The last on record:")
    is_about_now = "current" in subject.clause.intents or subject.clause.says("is are am on take takes taking")
    return None if is_about_now else replace(wanted, pick=Pick(), caveat="None is current. On record:")


def _ended_names(found: Finding, catalogue: Catalogue) -> list[str]:
    return related_names(found.subject, catalogue) if found.pick.standing == "current" else []


def _is_last_visit(event: Clause) -> bool:
    return event.intents == {"latest"} and [place.title for place in event.places] == ["encounters"]


def _chosen(wanted: Finding, items: list[Item]) -> list[Item]:
    """The latest of "the labs" are all of that day's."""
    chosen = picked(items, wanted.pick, wanted.subject.part)
    if wanted.pick.end and not wanted.subject.terms and wanted.subject.document in SERIES_DOCUMENTS:
        days = {item.at[:10] for item in chosen}
        return [item for item in items if item.at[:10] in days]
    return chosen


def _drawn_together(items: list[Item]) -> list[Item]:
    """Leaves out a test that was last done before the rest of its panel."""
    days = Counter(item.at[:10] for item in items)
    usual = max(days, key=lambda day: (days[day], day), default="")
    return [item for item in items if item.at[:10] >= usual]
