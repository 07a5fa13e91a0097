"""Where all that a pull fetches is committed, with the Medications and note texts that it refers to."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import batched

from sqlalchemy import case
from sqlmodel import col, select

from connectors.failures import Declined, OutcomeUnknown
from connectors.fhir.client import FhirClient
from fhir_mapping.bundles import resources_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json, decode, encode
from fhir_mapping.outline import Item, Outline, outline
from fhir_mapping.placement import DOCUMENT_OF_TYPE, NOT_PULLED, RETRACTED, is_deleted
from fhir_mapping.references import target_of
from gateway.access.policy import Principal
from gateway.store.records import record_id
from gateway.store.store import Store
from gateway.store.tables import Record, Version
from gateway.sync.charting import Tally
from gateway.sync.fhir_intake import FhirIntake
from gateway.sync.pull.marks import Marks

_WITH_ATTACHMENTS = ("DocumentReference", "DiagnosticReport")


@dataclass(frozen=True)
class Observer:
    """Is told of a pull's progress, from any thread."""

    tally: Callable[[Tally], None]
    notice: Callable[[str], None] = lambda text: None
    position: Callable[[int, int], None] = lambda done, total: None
    before_commit: Callable[[], None] = lambda: None


class Landing:
    def __init__(self, store: Store, principal: Principal, source: str, client: FhirClient, observer: Observer) -> None:
        self.store = store
        self.principal = principal
        self.source = source
        self.client = client
        self.observer = observer
        self.marks = Marks(store, source, client.server_time)
        self.strangers: set[str] = set()
        self._medications: set[str] = set()

    def commit(self, items: Iterable[Item], is_live: bool, gaps: set[str] | None = None) -> None:
        """What is referred to but cannot be had is added to `gaps`."""
        intake = FhirIntake(
            self.store, self.principal, self.source, from_files=False, is_live=is_live, strangers=self.strangers
        )
        for some in batched(items, 500):
            outlines = [item for item in some if isinstance(item, Outline)]
            referents = [found for link in self._links(outlines) for found in self._fetch(link, gaps)]
            self.observer.before_commit()
            for tally in intake.commit([*referents, *some]):
                self.observer.tally(tally)

    def fail(self, problem: ChartgateError) -> None:
        self.observer.tally(Tally(refused=1, problems=[problem]))

    def held(self, patient: str | None, resource_type: str | None = None) -> dict[str, set[str]]:
        """By type, the ids that the store has from this source and does not know to be deleted."""
        retracted = case((col(Version.section) == RETRACTED, Version.content))
        query = select(Version.type, Version.id, retracted).where(Version.source == self.source, col(Version.current))
        records = [record_id(self.source, patient)] if patient else select(Record.id).filter_by(source=self.source)
        query = query.where(col(Version.record).in_(records), Version.section != NOT_PULLED)
        if resource_type:
            query = query.where(Version.document == DOCUMENT_OF_TYPE[resource_type], Version.type == resource_type)
        held = defaultdict(set)
        with self.store.database.snapshot() as session:
            for type, id, content in session.exec(query):
                if not (content and is_deleted(decode(content))):
                    held[type].add(id)
        return held

    def marked(self, resource_type: str, id: str, mark: Callable[[Json], Json]) -> list[Outline]:
        """A stored resource, marked with what the server told in another way; none if it is not stored."""
        query = select(Version.content).filter_by(source=self.source, type=resource_type, id=id, current=True)
        with self.store.database.snapshot() as session:
            marked = [mark(decode(content)) for content in session.exec(query)]
        return [outline(resource, encode(resource), f"{self.source}, {resource_type}/{id}") for resource in marked]

    def _links(self, outlines: list[Outline]) -> Iterator[str]:
        for order in (o for o in outlines if o.placement.document == "medications" and not o.placement.label):
            link = decode(order.content).get("medicationReference", {}).get("reference", "")
            if target_of(link) and link not in self._medications:
                self._medications.add(link)
                yield link
        notes = [(o, link) for o in outlines if o.type in _WITH_ATTACHMENTS for link in _attachment_links(o)]
        stored = self._stored_digests([id for o, link in notes for id in (o.id, _id_in(link))]) if notes else {}
        for note, link in notes:
            if stored.get((note.type, note.id)) != note.digest or ("Binary", _id_in(link)) not in stored:
                yield link

    def _stored_digests(self, ids: list[str]) -> dict[tuple[str, str], bytes]:
        query = select(Version.type, Version.id, Version.digest).filter_by(source=self.source, current=True)
        with self.store.database.snapshot() as session:
            return {(type, id): digest for type, id, digest in session.exec(query.where(col(Version.id).in_(ids)))}

    def _fetch(self, link: str, gaps: set[str] | None) -> list[Item]:
        target = target_of(link)
        kind = target.type if target else "An attachment"
        try:
            if kind not in ("Medication", "Binary"):
                raise Declined(self.source, "its link is not to a FHIR Binary")
            found = resources_in(self.client.transport.request("GET", link).content, f"{self.source}, {kind}")
            return [item for item in found if not isinstance(item, Outline) or item.type == kind]
        except (Declined, OutcomeUnknown) as error:
            if gaps is not None:
                gaps.add(f"{kind}: {error.cause}")
            return []


def _attachment_links(note: Outline) -> list[str]:
    """Only text is fetched: images and PDFs are large, and no page can show them."""
    if b'"url"' not in note.content:
        return []
    resource = decode(note.content)
    attachments = [
        *(each.get("attachment", {}) for each in resource.get("content", ())),
        *resource.get("presentedForm", ()),
    ]
    linked = [each for each in attachments if "data" not in each and isinstance(each.get("url"), str)]
    return [each["url"] for each in linked if each.get("contentType", "text/").startswith("text/")]


def _id_in(link: str) -> str:
    target = target_of(link)
    return target.id if target else ""
