"""How well the HL7 v2 feed's patients and visits meet a source's, and which authority alias is missing."""

from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from fhir_mapping.exact_json import decode
from fhir_mapping.times import dates_conflict
from gateway.access.policy import Principal
from gateway.store.records import V2_SOURCE
from gateway.store.store import Store
from gateway.store.tables import Identifier, Record, Version
from gateway.sync.doctor.checks import Check

VISITS_SAMPLED = 500


def check_feed(store: Store, principal: Principal, source: str) -> list[Check]:
    with store.read(principal, "demographics", page=f"matches with {source}") as session:
        fed = set(session.exec(select(Record.chart).filter_by(source=V2_SOURCE)))
        if not fed:
            return []
        matched = fed.intersection(session.exec(select(Record.chart).filter_by(source=source)))
        advice = tuple(_missing_aliases(session, source))
        detail = f"{len(matched):,} of {len(fed):,} are also pulled from {source}"
        return [Check("feed's patients", "ok" if matched == fed else "note", detail, advice), *_visits(session, source)]


def _missing_aliases(session: Session, source: str) -> Iterator[str]:
    """Charts apart that agree in number and birth date, and differ only in whose number it is."""
    ours, theirs, fed, pulled = aliased(Identifier), aliased(Identifier), aliased(Record), aliased(Record)
    pairs = select(ours.system, theirs.system, fed.birth_date, pulled.birth_date).where(
        *(ours.record == fed.id, fed.source == V2_SOURCE, theirs.record == pulled.id, pulled.source == source),
        *(ours.value == theirs.value, ours.system != theirs.system, fed.chart != pulled.chart),
        *(ours.kind != "other", theirs.kind != "other"),
    )
    rows = session.exec(pairs.order_by(theirs.kind))
    votes = Counter((feed, ehr) for feed, ehr, *born in rows if all(born) and not dates_conflict(*born))
    best: dict[str, tuple[str, int]] = {}
    for (feed, ehr), count in votes.most_common():
        best.setdefault(feed, (ehr, count))
    for feed, (ehr, count) in best.items():
        sender, authority = _as_in_settings(feed)
        alias = f'under [senders."{sender}"] set authorities = {{ "{authority}" = "{ehr}" }}'
        yield f"{count:,} more agree in number and birth date. If these are the same numbers, {alias}, and replay"


def _as_in_settings(system: str) -> tuple[str, str]:
    """The sender and the authority name that an alias for this system goes under."""
    match [unquote(part) for part in system.split(":")]:
        case ["urn", "chartgate", "v2", "sender", sender, *name]:
            return sender, "".join(name)
        case ["urn", "chartgate", "v2", "authority", name, *universal_id]:
            return "*", name or "".join(universal_id)
        case _:
            return "*", system.removeprefix("urn:oid:")


def _visits(session: Session, source: str) -> Iterator[Check]:
    def numbers(of_source: str, *conditions: object) -> list[tuple[str, set[str]]]:
        query = select(Record.chart, Version.content).where(Version.record == Record.id, Record.source == of_source)
        query = query.where(col(Version.current), Version.document == "encounters", *conditions)  # type: ignore[arg-type]
        newest = query.order_by(col(Version.at).desc()).limit(VISITS_SAMPLED if of_source == V2_SOURCE else None)
        return [(chart, {i.get("value") for i in decode(e).get("identifier", ())}) for chart, e in session.exec(newest)]

    if fed := numbers(V2_SOURCE):
        pulled = numbers(source, col(Record.chart).in_({chart for chart, _ in fed}))
        known = {(chart, value) for chart, values in pulled for value in values}
        matched = sum(any((chart, value) in known for value in values) for chart, values in fed)
        detail = f"{matched:,} of the latest {len(fed):,} have the number of an Encounter in {source}"
        yield Check("feed's visits", "ok" if matched == len(fed) else "note", detail)
