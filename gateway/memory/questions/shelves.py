"""Where in a chart each kind of thing is kept."""

from collections.abc import Sequence

from fhir_mapping.placement import REPORTED, SERIES_DOCUMENTS, WEARABLES
from gateway.memory.questions.vocabulary import Concept, listed

Pool = tuple[str, ...]
"""Shelves that are searched together. A shelf is a document, or a section of one such as `care/devices`."""

ORDERS: Pool = ("medications/current", "medications/past")
DOSES: Pool = ("medications/administrations", "medications/dispenses")
AILMENTS: Pool = ("problems", REPORTED)
ANYWHERE: tuple[Pool, ...] = (
    *(AILMENTS, ("procedures",), ORDERS, SERIES_DOCUMENTS, ("immunizations",)),
    *(("care",), ("reports",), DOSES, ("encounters",), (WEARABLES,)),
)
_SHELVES_OF_TABLE = {
    "procedures": "procedures, reports/imaging, problems",
    "devices": "care/devices, procedures",
    "demographics": "demographics/patient",
}


def document_of(shelf: str) -> str:
    return shelf.partition("/")[0]


def pools_of(concept: Concept) -> tuple[Pool, ...]:
    """In the order in which to try them."""
    shelves = listed(concept.shelves or _SHELVES_OF_TABLE.get(concept.table, concept.table))
    if concept.is_place and len(shelves) == 1 and shelves[0] in SERIES_DOCUMENTS:
        return (tuple(shelves),)
    if tuple(shelves) in (AILMENTS, AILMENTS[:1]) and not concept.is_place:
        return (AILMENTS,)
    pools = tuple(dict.fromkeys(pool for shelf in shelves for pool in _pools_of_shelf(shelf)))
    return (tuple(shelf for pool in pools for shelf in pool),) if concept.pooled else pools


def is_kept_in(thing: Concept, place: Concept) -> bool:
    return document_of(pools_of(thing)[0][0]) in map(document_of, listed(place.shelves))


def in_force(pool: Pool) -> Pool:
    """The shelves of a pool that can hold something current."""
    if pool == ORDERS:
        return ORDERS[:1]
    return tuple(f"{shelf}/current" if shelf in ("problems", "allergies") else shelf for shelf in pool)


def sense_among(senses: Sequence[Concept], places: Sequence[Concept]) -> Concept | None:
    """Aspirin is a drug or an allergen, and influenza an illness or a vaccine, by what else is said."""
    placed = (sense for place in places for sense in senses if is_kept_in(sense, place))
    return next(placed, None) or next((sense for sense in senses if sense.table != "allergies"), None)


def _pools_of_shelf(shelf: str) -> list[Pool]:
    """Sources disagree on what is a laboratory result and what a vital sign, so a test is looked for in all.

    The patient's own devices answer only for what no clinician has measured.
    """
    if shelf == "medications":
        return [ORDERS, DOSES]
    return [SERIES_DOCUMENTS, (WEARABLES,)] if shelf in SERIES_DOCUMENTS else [(shelf,)]
