"""What a clause is about: the terms that a name must fit, and the shelves to look on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.clauses import Clause
from gateway.memory.questions.shelves import ANYWHERE, Pool, document_of, is_kept_in, pools_of, sense_among
from gateway.memory.questions.tokens import Token
from gateway.memory.questions.vocabulary import CONCEPTS, LITERAL, QUOTED, Concept, named

_KINDS_OF_PROCEDURE = ("tests", "imaging", "surgery", "screening", "procedures")
_FOR = "for treat treated treating treatment therapy"


@dataclass(frozen=True)
class Subject:
    clause: Clause
    title: str
    pools: tuple[Pool, ...]
    """The first that holds anything fitting is the one that answers."""
    terms: tuple[Concept, ...] = ()
    """A name must fit them all. With none, the whole shelf is meant."""
    reason: tuple[Concept, ...] = ()
    """What has this as its reason fits too."""
    is_guess: bool = False
    """Whether nothing in the question settles where to look."""

    @property
    def document(self) -> str:
        return document_of(self.pools[0][0])

    @property
    def part(self) -> str:
        """The component of a result that is meant, such as the diastolic pressure."""
        return next((term.part for term in self.terms if term.part), "")

    @property
    def is_by_text(self) -> bool:
        """Whether the manifests' names cannot tell, so that the pages must be read."""
        return bool(self.reason) or self.document == "notes" or any(term.says for term in self.terms)


def term_of(token: Token, places: Sequence[Concept] = ()) -> Concept:
    return sense_among(token.senses, places) or Concept(token.text, LITERAL)


def subjects_in(clause: Clause) -> Iterator[Subject]:
    places = sorted(clause.places, key=CONCEPTS.index)
    terms = list(dict.fromkeys(term_of(token, places) for token in clause.things))
    heads = [term for term in terms if term.table not in (LITERAL, "qualifiers")]
    is_one_product = clause.says("mg") and {head.table for head in heads} == {"medications"}
    if not terms:
        yield from (_whole_shelf(clause, place) for place in places[:1])
    elif len(heads) < 2 or is_one_product or {head.table for head in heads} <= {"problems", "procedures"}:
        yield from _placed(clause, places, terms, heads[-1] if heads else None)
    else:
        # "Metformin for diabetes" asks about the drug, and "sodium/potassium" about two tests.
        for head in [head for head in heads if head.table != "problems"]:
            yield from _placed(clause, places, [term for term in terms if term is head or term not in heads], head)


def _whole_shelf(clause: Clause, place: Concept) -> Subject:
    clause = replace(clause, intents=clause.intents | ({place.intent} - {""}))
    return Subject(clause, place.title, pools_of(place), (place,) if place.also or place.has or place.says else ())


def _placed(clause: Clause, places: list[Concept], terms: list[Concept], head: Concept | None) -> Iterator[Subject]:
    place = next((place for place in places if head is None or _decides(place, head, clause)), None)
    title = " ".join(term.title for term in terms)
    tests = named(terms[0].tests, "labs") if len(terms) == 1 else []
    # "Diabetes control" means the A1c, and "the kidneys" their function.
    if tests and (place.shelves.startswith("labs") if place else head is None):
        yield Subject(
            clause,
            title,
            (SERIES_DOCUMENTS,),
            (Concept(title, "labs", has=terms[0].tests),) if tests[1:] else (tests[0],),
        )
    elif place:
        yield _on_shelf(clause, title, place, terms, head)
    elif title != "blood":
        yield Subject(clause, title, pools_of(head) if head else ANYWHERE, tuple(terms), is_guess=head is None)
        # How an illness has gone shows in the test that follows it.
        if tests and clause.intents == {"trend"} and not places:
            yield Subject(clause, tests[0].title, (SERIES_DOCUMENTS,), (tests[0],))


def _decides(place: Concept, head: Concept, clause: Clause) -> bool:
    """Whether the question's word for a place outweighs where its subject is usually kept."""
    if place.table == "hints":
        return {
            "medications": (head.table == "problems" or bool(head.drugs)) and clause.says(_FOR),
            "results": bool(head.tests),
            "problems": head.table == "immunizations",
        }.get(place.title, False)
    if place.title == "family history":
        return True
    if head.table == "demographics" or (is_kept_in(head, place) and (head.is_test or not place.also)):
        return False
    if head.table in ("procedures", QUOTED) and place.title in _KINDS_OF_PROCEDURE:
        return False
    # "Any problem with her potassium?" and "blood pressure at each visit" are about the test.
    is_loose = place.shelves.startswith(("encounters", "problems"))
    return head.table == "problems" or not is_loose


def _on_shelf(clause: Clause, title: str, place: Concept, terms: list[Concept], head: Concept | None) -> Subject:
    drugs = terms[0].drugs if len(terms) == 1 else ""
    if place.table == "hints" and head is None and not drugs:
        return Subject(clause, title, tuple(dict.fromkeys((*pools_of(place), *ANYWHERE))), tuple(terms), is_guess=True)
    subject = Subject(clause, f"{place.title}: {title}", pools_of(place), (*([place] if place.also else []), *terms))
    if place.shelves == "medications":
        # "Diabetes drugs" are a class; "drugs for diabetes" are also whatever was ordered for it.
        by_class = replace(subject, terms=(Concept(drugs, "medications", has=drugs),)) if drugs else subject
        return by_class if drugs and not clause.says(_FOR) else replace(by_class, reason=tuple(terms))
    has_purpose = place.shelves.startswith(("encounters", "care/", "procedures")) and place.title != "screening"
    is_ailment = all(term.table in ("problems", "qualifiers", LITERAL, QUOTED) for term in terms)
    return replace(subject, reason=tuple(terms)) if has_purpose and is_ailment else subject
