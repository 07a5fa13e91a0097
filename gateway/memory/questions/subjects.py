"""What each clause is about, and where in the chart that is kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.clauses import Clause
from gateway.memory.questions.tokens import Token
from gateway.memory.questions.vocabulary import CONCEPTS, Concept, listed, named

LITERAL, QUOTED = "literal", "quoted"
"""The tables of a word that no table knows, and of a label given word for word."""

Pool = tuple[str, ...]
"""Shelves that are searched together. A shelf is a document, or a section of one."""

ORDERS: Pool = ("medications/current", "medications/past")
ANYWHERE: tuple[Pool, ...] = (
    *(("problems",), ("procedures",), ORDERS, SERIES_DOCUMENTS, ("immunizations",)),
    *(("care",), ("reports",), ("medications",), ("encounters",)),
)
_SHELVES_OF_TABLE = {
    **dict.fromkeys(SERIES_DOCUMENTS, "labs"),
    "procedures": "procedures, reports/imaging, problems",
    "devices": "care/devices, procedures",
    "demographics": "demographics/patient",
}
_PICKS = {"latest", "first", "highest", "lowest", "trend", "every", "average", "count", "current", "past", "worst"}


@dataclass(frozen=True)
class Subject:
    clause: Clause
    title: str
    pools: tuple[Pool, ...]
    """The first that holds anything fitting is the one that answers."""
    terms: tuple[Concept, ...] = ()
    """A name must fit them all."""
    reason: tuple[Concept, ...] = ()
    """What has this as its reason fits too."""
    is_guess: bool = False
    """Whether nothing in the question says where to look."""

    @property
    def document(self) -> str:
        return self.pools[0][0].partition("/")[0]


def subjects_of(clauses: Sequence[Clause]) -> list[Subject]:
    subjects: list[Subject] = []
    for clause in clauses:
        neighbours = [other for other in clauses if other is not clause and other.sentence == clause.sentence]
        if not clause.things and {"for", "it"} <= set(clause.typed) and subjects:
            clause = replace(clause, things=subjects[-1].clause.things)
        subjects += _subjects(_sharing_places(clause, neighbours))
    return [_sharing_the_rest(subject, subjects) for subject in subjects]


def literal(text: str) -> Concept:
    return Concept(text, LITERAL)


def sense_of(token: Token, places: Sequence[Concept] = ()) -> Concept:
    """Aspirin is a drug or an allergen, and influenza an illness or a vaccine, by what else is said."""
    for place in places:
        if fitting := [sense for sense in token.senses if _is_kept_in(sense, place)]:
            return fitting[0]
    return next((sense for sense in token.senses if sense.table != "allergies"), literal(token.text))


def _is_kept_in(sense: Concept, place: Concept) -> bool:
    return _pools(sense)[0][0].partition("/")[0] in {shelf.partition("/")[0] for shelf in listed(place.shelves)}


def _pools(concept: Concept) -> tuple[Pool, ...]:
    shelves = listed(concept.shelves or _SHELVES_OF_TABLE.get(concept.table, concept.table))
    pools = (
        pool for shelf in shelves for pool in _pools_of_shelf(shelf, whole=not concept.is_place or len(shelves) > 1)
    )
    found = tuple(dict.fromkeys(pools))
    return (tuple(shelf for pool in found for shelf in pool),) if concept.pooled else found


def _pools_of_shelf(shelf: str, whole: bool) -> list[Pool]:
    """Sources disagree on what is a laboratory result and what a vital sign, so a test is looked for in all."""
    if shelf == "medications":
        return [ORDERS, ("medications/administrations", "medications/dispenses")]
    return [SERIES_DOCUMENTS if whole and shelf in SERIES_DOCUMENTS else (shelf,)]


def _sharing_places(clause: Clause, neighbours: Sequence[Clause]) -> Clause:
    """As in "flu and tetanus shots" and "allergic to peanuts or aspirin"."""
    if any(place.table == "shelves" for place in clause.places):
        return clause
    offered = [place for other in neighbours if other.things for place in other.places if place.table == "shelves"]
    is_bare = not clause.intents and not clause.places
    shared = [
        place
        for place in offered
        if (is_bare and place.shelves in ("allergies", "notes"))
        or any(_is_kept_in(sense, place) and not sense.is_test for token in clause.things for sense in token.senses)
    ]
    return replace(clause, places=clause.places + shared)


def _sharing_the_rest(subject: Subject, subjects: Sequence[Subject]) -> Subject:
    """As in "the latest sodium and potassium before 2020"."""
    clause = subject.clause
    others = [other for other in subjects if other.clause.sentence == clause.sentence]
    if not (clause.periods or clause.anchors or clause.intents & {"current", "latest"}):
        dated = next((other.clause for other in others if other.clause.periods or other.clause.anchors), clause)
        clause = replace(clause, periods=dated.periods, anchors=dated.anchors)
    if not clause.intents & _PICKS:
        alike = (other.clause for other in others if _kind(other) == _kind(subject) and other.clause.intents & _PICKS)
        lender = next(alike, clause)
        clause = replace(clause, intents=clause.intents | lender.intents, count=lender.count)
    return replace(subject, clause=replace(clause, typed=[word for other in others for word in other.clause.typed]))


def _kind(subject: Subject) -> str:
    return "tests" if subject.document in SERIES_DOCUMENTS else subject.document


def _subjects(clause: Clause) -> Iterator[Subject]:
    places = sorted(clause.places, key=CONCEPTS.index)
    terms = [sense_of(token, places) for token in clause.things]
    heads = [term for term in terms if term.table not in (LITERAL, "qualifiers")]
    if len(heads) < 2 or {head.table for head in heads} in ({"problems"}, {"procedures"}, {"problems", "procedures"}):
        yield from _placed(clause, places, terms, heads[-1] if heads else None)
        return
    # "Metformin for diabetes" asks about the drug; "sodium potassium chloride" about three tests.
    for head in [head for head in heads if head.table != "problems"]:
        yield from _placed(clause, places, [term for term in terms if term is head or term not in heads], head)


def _placed(clause: Clause, places: list[Concept], terms: list[Concept], head: Concept | None) -> Iterator[Subject]:
    place = next((place for place in places if _decides(place, head)), None)
    title = " ".join(term.title for term in terms)
    if not terms:
        if place:
            narrowed = (place,) if place.also or place.has or place.says else ()
            yield Subject(
                replace(clause, intents=clause.intents | ({place.intent} - {""})), place.title, _pools(place), narrowed
            )
    elif (tests := _tests_for(terms, place)) is not None:
        yield Subject(clause, title, (SERIES_DOCUMENTS,), (tests,))
    elif place:
        yield _on_shelf(clause, title, place, terms, head)
    else:
        yield Subject(clause, title, _pools(head) if head else ANYWHERE, tuple(terms), is_guess=head is None)


def _decides(place: Concept, head: Concept | None) -> bool:
    """Whether the question's word for a place outweighs where its subject is usually kept."""
    if head is None:
        return True
    if head.table in (QUOTED, "demographics"):
        return (
            place.table == "shelves"
            and not place.shelves.startswith("encounters")
            and not _is_kept_in(head, place)
            and head.table == QUOTED
            and place.shelves in ("allergies", "notes", "medications", "care/plans")
        )
    if place.table == "hints":
        is_for_it = place.title == "medications" and head.table == "problems"
        is_its_score = place.title == "results" and bool(head.tests)
        return is_for_it or is_its_score or (place.title == "problems" and head.table == "immunizations")
    if _is_kept_in(head, place) and not place.also and "/" not in place.shelves:
        return False
    # "Any problem with her potassium?" and "blood pressure at each visit" are about the test.
    is_loose = place.shelves.startswith(("encounters", "problems")) and place.title != "family history"
    is_result = place.title in ("tests", "imaging", "surgery", "screening") and head.table == "procedures"
    return not ((is_loose and head.table != "problems") or is_result or (head.is_test and _is_kept_in(head, place)))


def _tests_for(terms: list[Concept], place: Concept | None) -> Concept | None:
    """ "Diabetes control" means the A1c, and "the kidneys" their function."""
    term, *others = terms
    is_about_results = place.shelves.startswith("labs") if place else term.table == "qualifiers"
    if others or not (term.tests and is_about_results):
        return None
    tests = named(term.tests, "labs")
    return tests[0] if len(tests) == 1 else Concept(term.title, "labs", has=term.tests)


def _on_shelf(clause: Clause, title: str, place: Concept, terms: list[Concept], head: Concept | None) -> Subject:
    own = (place,) if place.also else ()
    if place.table == "hints" and head is None and not any(term.drugs for term in terms):
        return Subject(clause, title, tuple(dict.fromkeys((*_pools(place), *ANYWHERE))), tuple(terms), is_guess=True)
    title = f"{place.title}: {title}"
    if place.shelves == "medications" and (head is None or head.table != "medications"):
        drugs = next((term.drugs for term in terms if term.drugs and len(terms) == 1), "")
        is_by_class = drugs and not {"for", "treat", "treated", "treating", "treatment"} & set(clause.typed)
        by_name = (Concept(drugs, "medications", has=drugs),) if drugs else tuple(terms)
        return Subject(clause, title, _pools(place), by_name, () if is_by_class else tuple(terms))
    is_purpose = place.shelves.startswith(("encounters", "care/", "procedures")) and place.title != "screening"
    is_ailment = all(term.table in ("problems", "qualifiers", LITERAL, QUOTED) for term in terms)
    return Subject(clause, title, _pools(place), (*own, *terms), tuple(terms) if is_purpose and is_ailment else ())
