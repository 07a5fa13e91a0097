"""Finds the facts that one subject of a question rests on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fhir_mapping.pages.results import is_abnormal
from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.catalogue import Catalogue
from gateway.memory.questions.clauses import Clause
from gateway.memory.questions.matching import Label, coverage, fits, fitting, is_said_in
from gateway.memory.questions.picking import Pick, is_within, measure_of, pick_for, picked, unit_key
from gateway.memory.questions.searching import Item, Search
from gateway.memory.questions.subjects import LITERAL, ORDERS, Pool, Subject, sense_of, subjects_of
from gateway.memory.questions.timing import Anchor, Timing, joined
from gateway.memory.questions.vocabulary import Concept
from gateway.memory.traversal import Reading

_LEAST_COVERAGE = 0.3
_LONG_WORD = 8
_BY_STANDING = ("problems", "allergies")


@dataclass
class Finding:
    subject: Subject
    items: list[Item] = field(default_factory=list)
    pick: Pick = field(default_factory=Pick)
    timing: Timing = field(default_factory=lambda: Timing((), ()))
    caveat: str = ""
    """Why these are not quite what was asked for, or why there are none."""
    related: list[str] = field(default_factory=list)

    @property
    def part(self) -> str:
        return next((term.part for term in self.subject.terms if term.part), "")


class Finder:
    def __init__(self, reading: Reading) -> None:
        self.catalogue = Catalogue(reading)
        self._reading = reading

    def find(self, subject: Subject) -> Finding:
        anchors = [self._anchor(relation, event) for relation, event in subject.clause.anchors]
        if not all(anchor.events for anchor in anchors):
            return Finding(subject, caveat="It does not date the event that the question measures time by.")
        finding = Finding(subject, timing=Timing(joined(subject.clause.periods), anchors, _moment(subject)))
        for pool in self.pools(subject):
            finding.pick = pick_for(subject, pool[0].partition("/")[0])
            self._fill(finding, pool)
            if finding.items or (subject.terms and not _is_by_text(subject) and self._labels(subject, pool)):
                return finding
        finding.related = self._related(subject)
        return finding

    def pools(self, subject: Subject) -> Sequence[Pool]:
        """With nothing to say where to look, the pool whose name the question gave most fully."""
        if not subject.is_guess:
            return subject.pools
        is_telling = any(len(term.title) >= _LONG_WORD for term in subject.terms)
        best, best_coverage = [], 0 if is_telling else _LEAST_COVERAGE
        for pool in subject.pools:
            covered = max((coverage(subject.terms, label) for label in self._labels(subject, pool)), default=0)
            if covered > best_coverage:
                best, best_coverage = [pool], covered
            if covered == 1:
                break
        return best

    def is_named_in_full(self, subject: Subject) -> bool:
        return any(
            coverage(subject.terms, label) == 1 for pool in subject.pools for label in self._labels(subject, pool)
        )

    def _labels(self, subject: Subject, pool: Pool) -> list[Label]:
        return fitting(subject.terms, self.catalogue.labels(pool))

    def _related(self, subject: Subject) -> list[str]:
        known = [term for term in subject.terms if term.table != LITERAL and not term.is_place]
        labels = self.catalogue.labels(subject.pools[0]) if known and not _is_by_text(subject) else []
        return list(dict.fromkeys(each.text for each in labels if fits(known[-1], each, is_alone=False)))[:5]

    def _anchor(self, relation: str, event: Clause) -> Anchor:
        """Unless it says which, an illness or a drug is dated from its start, and a visit is the last one."""
        for subject in subjects_of([event])[:1]:
            intents = event.intents & {"first", "latest"} or ({"latest"} if "ended" in event.intents else set())
            if not intents and (relation != "during" or subject.document == "problems"):
                intents = {"first" if subject.document in ("problems", "medications") else "latest"}
            clause = replace(subject.clause, intents=intents or {"every"}, typed=["ever"])
            items = self.find(replace(subject, clause=clause)).items
            return Anchor(relation, [item for item in items if item.at and item.fact.happened])
        return Anchor(relation, [])

    def _fill(self, finding: Finding, pool: Pool) -> None:
        groups = self._groups(finding.subject, pool)
        finding.items = self._gather(finding, pool, groups)
        clause = finding.subject.clause
        if finding.items or not (groups and finding.subject.terms):
            return
        if finding.pick.standing == "current" and not finding.timing.periods:
            finding.pick, finding.caveat = Pick(frozenset({"latest"})), "None is current. The last on record:"
        elif clause.limits or "abnormal" in clause.intents:
            finding.pick, finding.caveat = _instead_of_none(clause)
            finding.subject = replace(finding.subject, clause=replace(clause, limits=[], intents=set()))
        else:
            return
        finding.items = self._gather(finding, pool, groups)
        finding.caveat = finding.caveat if finding.items else ""

    def _groups(self, subject: Subject, pool: Pool) -> list[set[str] | None]:
        """The names to look for. "The latest" of several tests is the latest of each."""
        if not subject.terms or _is_by_text(subject):
            return [None]
        labels, terms = self._labels(subject, pool), subject.terms
        if pool[0] not in SERIES_DOCUMENTS:
            return [{label.key for label in labels}] if labels else []
        if members := next((term.members for term in terms if term.members), ()):
            return [keys for member in members if (keys := {label.key for label in labels if fits(member, label)})]
        is_one_test = any(term.is_test and not term.panel and term.title != "ige" for term in terms)
        keys = {label.key for label in labels}
        return [keys] if keys and (is_one_test or terms[0].table == "quoted") else [{key} for key in sorted(keys)]

    def _gather(self, finding: Finding, pool: Pool, groups: list[set[str] | None]) -> list[Item]:
        pick, items = finding.pick, list[Item]()
        if pick.standing == "current" and not finding.timing.periods:
            pool = ORDERS[:1] if pool == ORDERS else tuple(f"{s}/current" if s in _BY_STANDING else s for s in pool)
        periods = finding.timing.periods
        for timing in [replace(finding.timing, periods=[each]) for each in periods] or [finding.timing]:
            for names in groups:
                search = Search(pool, names, self._filter(finding, timing, pool), timing.to_read, pick.end, pick.count)
                items += _chosen(finding, search.run(self._reading))
        is_panel = pick.choices == {"latest"} and any(term.panel for term in finding.subject.terms)
        return _drawn_together(items) if is_panel and pick.count == 1 else list(dict.fromkeys(items))

    def _filter(self, finding: Finding, timing: Timing, pool: Pool) -> "_Filter":
        subject = finding.subject
        is_named = subject.terms and _is_by_text(subject) and subject.document != "notes"
        return _Filter(finding, timing, {label.key for label in self._labels(subject, pool)} if is_named else set())


@dataclass(frozen=True)
class _Filter:
    finding: Finding
    timing: Timing
    names: set[str]

    def __call__(self, item: Item) -> bool:
        clause, standing = self.finding.subject.clause, self.finding.pick.standing
        return (
            self.timing.admits(item)
            and (standing == "any" or self.timing.moment == "span" or item.fact.has_ended == (standing == "ended"))
            and (
                "abnormal" not in clause.intents or item.document not in SERIES_DOCUMENTS or is_abnormal(item.fact.flag)
            )
            and all(self._is_within(item, index) for index in range(len(clause.limits)))
            and not any(fits(sense_of(token), Label(item.fact.name, item.document)) for token in clause.excluded)
            and self._is_about_it(item)
        )

    def _is_within(self, item: Item, index: int) -> bool:
        limit, measure = self.finding.subject.clause.limits[index], measure_of(item, self.finding.part)
        is_comparable = not limit.unit or (measure and unit_key(measure.unit) == unit_key(limit.unit))
        return bool(is_comparable) and is_within(item, limit, self.finding.part)

    def _is_about_it(self, item: Item) -> bool:
        subject = self.finding.subject
        if not subject.terms:
            return not item.fact.name.startswith("Family history")
        if self.finding.part and all(each.name for each in item.fact.measures):
            return any(self.finding.part in each.name.lower() for each in item.fact.measures)
        if not _is_by_text(subject) or Label(item.fact.name, "").key in self.names:
            return True
        if subject.document == "notes":
            kinds = [term for term in subject.terms if term.is_place]
            topics = [term for term in subject.terms if not term.is_place]
            text = " ".join(line.text for line in item.body)
            return is_said_in(kinds, item.fact.name) and is_said_in(topics, f"{item.fact.name} {text}")
        if says := [Concept(term.says, LITERAL) for term in subject.terms if term.says]:
            return is_said_in(says, item.line.text)
        kinds = [term for term in subject.terms if term.is_place]
        reasons = [Label(reason, "problems") for reason in (item.fact.reason, *item.fact.reason.split(", "))]
        is_of_kind = all(fits(kind, Label(item.fact.name, item.document)) for kind in kinds)
        return is_of_kind and bool(fitting(subject.reason, reasons))


def _is_by_text(subject: Subject) -> bool:
    """Whether the manifests' names cannot tell, so that the pages must be read."""
    return bool(subject.reason) or subject.document == "notes" or any(term.says for term in subject.terms)


def _moment(subject: Subject) -> str:
    clause = subject.clause
    if not clause.periods or subject.document not in ("problems", "medications", "care"):
        return "start"
    if "ended" in clause.intents and subject.document != "medications":
        return "end"
    return "span" if "current" in clause.intents or "taking" in clause.typed else "start"


def _instead_of_none(clause: Clause) -> tuple[Pick, str]:
    if not clause.limits:
        return Pick(), "None is flagged by its source. A result without a range has not been judged."
    nearest = "highest" if ">" in clause.limits[0].comparison else "lowest"
    caveat = "None in that unit passes that limit." if clause.limits[0].unit else "None passes that limit."
    return Pick(frozenset({nearest})), f"{caveat} The {nearest}:"


def _chosen(finding: Finding, items: list[Item]) -> list[Item]:
    """ "The latest labs" are all of that day's."""
    chosen = picked(items, finding.pick, finding.part)
    if finding.pick.end and not finding.subject.terms and finding.subject.document in SERIES_DOCUMENTS:
        days = {item.at[:10] for item in chosen}
        return [item for item in items if item.at[:10] in days]
    return chosen


def _drawn_together(items: list[Item]) -> list[Item]:
    """Leaves out a test that was last done before the rest of its panel."""
    days = Counter(item.at[:10] for item in items)
    usual = max(days, key=lambda day: (days[day], day), default="")
    return [item for item in items if item.at[:10] >= usual]
