"""One pass over a source: which patients, by which means, and where to go on from."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from hashlib import sha256

from connectors.failures import Declined, NotSent
from connectors.fhir.outcomes import Gone
from fhir_mapping.bundles import resources_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode
from fhir_mapping.outline import Outline
from fhir_mapping.pages.values import time_text
from fhir_mapping.placement import DOCUMENT_OF_TYPE
from fhir_mapping.revisions import as_deleted, linked_patients, retired
from fhir_mapping.times import stamp
from gateway.access.policy import Principal
from gateway.store.store import Store
from gateway.sync.pull.exports import Export
from gateway.sync.pull.gaps import by_cause, record_gaps
from gateway.sync.pull.history import changes_since
from gateway.sync.pull.landing import Landing, Observer
from gateway.sync.pull.marks import Marks
from gateway.sync.pull.searching import Findings, Query, search_type, search_types
from gateway.sync.sources import FOLLOWED_TYPES, connected, settings_of

# Asking for changes misses deletions, or edits that the vendor deems minor, so everything is read again this often.
REREAD_EVERY = timedelta(days=1)
RESUME_WITHIN = timedelta(days=1)
REQUESTS_AT_ONCE = 4


@dataclass(frozen=True)
class Wanted:
    """With no patients and no group: those of the source's settings, else all that the server lists."""

    patients: Sequence[str] = ()
    group: str | None = None
    bulk: bool | None = None
    """Unless it is said, `$export` is used for a Group's first pull."""
    is_poll: bool = False
    """A poll asks only for changes where it can, and never takes on a whole server unasked."""
    reread: bool = False


def pull(store: Store, principal: Principal, source: str, wanted: Wanted, observer: Observer) -> None:
    settings = settings_of(store.settings, source)
    patients, group = (
        (wanted.patients, wanted.group) if wanted.patients or wanted.group else (settings.patients, settings.group)
    )
    # Two passes at once could each undo the other's newer reading, on a server that dates nothing.
    with store.home.exclusively(f"pull {source}"), connected(store, source, group) as client, _threads() as pool:
        one_pass = Pass(Landing(store, principal, source, client, observer), pool, wanted)
        if group:
            one_pass.pull_group(group)
        if patients:
            one_pass.pull_patients(patients, "patients")
        if not (patients or group):
            one_pass.pull_all()


@contextmanager
def _threads() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


class Pass:
    def __init__(self, landing: Landing, pool: Executor, wanted: Wanted) -> None:
        self._landing = landing
        self._client = landing.client
        self._pool = pool
        self._wanted = wanted
        self._marks = Marks(landing.store, landing.source)
        self._types = self._client.capabilities.patient_types(self._client.profile)
        self._began = self._client.server_time()
        # An approval must know whether to ask for an encounter, even while the server is down.
        self._marks.set({"profile": self._client.profile_name})

    def pull_all(self) -> None:
        has_server = bool(self._marks.get("server"))
        if not self._client.profile.lists_patients or (self._wanted.is_poll and not has_server):
            known = sorted(self._landing.held(None, "Patient").get("Patient", ()))
            if not (known or self._wanted.is_poll):
                cause = f"{self._client.profile.title} does not list its patients"
                raise ChartgateError(self._landing.source, cause, "name them with --patient or --group")
            self.pull_patients(known, "patients")
        elif self._client.capabilities.has_history and self._is_recent("server"):
            changes = changes_since(
                self._landing, self._marks.since("server"), {"Patient", *self._types, *FOLLOWED_TYPES}
            )
            self._landing.commit(changes, is_live=True)
            self._mark("server", was_reread=False)
        elif self._wanted.bulk and self._export(None, "server"):
            self._mark("server", was_reread=True)
        else:
            self._search_server()

    def pull_group(self, group: str) -> None:
        patients = self._client.members_of(group)
        name = f"group {group}"
        suits_export = self._client.capabilities.has_export and not self._marks.get(name)
        if (suits_export if self._wanted.bulk is None else self._wanted.bulk) and self._export(group, name):
            self._marks.set({f"patient {id}": stamp(self._began) for id in patients})
        else:
            self.pull_patients(patients, name)
        self._mark(name, was_reread=False)

    def pull_patients(self, ids: Sequence[str], scope: str) -> None:
        with self._resumable(f"{scope} {_digest(ids)}") as resumed_from:
            for done, id in enumerate(ids):
                self._landing.observer.position(done, len(ids))
                if not (resumed_from and self._marks.get(f"patient {id}") >= resumed_from):
                    self._pull_patient(id, followed={id})

    def _pull_patient(self, id: str, followed: set[str]) -> None:
        name = f"patient {id}"
        query = self._query(id, name)
        for survivor in (successors := self._land_patient(id, query.is_live)) or ():
            if survivor not in followed:
                self._pull_patient(survivor, followed | {survivor})
        if successors is not None:
            self._conclude(name, [id], query, search_types(self._landing, self._pool, self._types, query))

    def _land_patient(self, id: str, is_live: bool) -> list[str] | None:
        """The patients who have replaced this one, or None if there is nothing to search for under this id."""
        landing = self._landing
        try:
            items = list(resources_in(self._client.read("Patient", id), f"{landing.source}, Patient/{id}"))
        except Declined as error:
            tombstones = landing.marked("Patient", id, as_deleted) if isinstance(error, Gone) else []
            landing.commit(tombstones or [error], is_live)
            return [] if tombstones else None
        landing.commit(items, is_live)
        patient = items[0]
        if not isinstance(patient, Outline):
            return None
        if patient.id == id:
            return linked_patients(decode(patient.content), "replaced-by")
        # Epic tells of a merge only by answering with the survivor.
        landing.commit(landing.marked("Patient", id, partial(retired, survivor_id=patient.id)), is_live)
        self._pull_patient(patient.id, followed={id, patient.id})
        return None

    def _search_server(self) -> None:
        query, findings = self._query(None, "server"), Findings()

        def search_unless_done(resumed_from: str, resource_type: str) -> None:
            if not (resumed_from and self._marks.get(f"type {resource_type}") >= resumed_from):
                search_type(self._landing, query, own := Findings(), resource_type)
                findings.add(own)
                if not own.gaps:
                    self._marks.set({f"type {resource_type}": stamp(self._began)})

        with self._resumable("server") as resumed_from:
            search_unless_done(resumed_from, "Patient")
            if refusal := next((gap for gap in findings.gaps if gap.startswith("Patient: ")), None):
                raise ChartgateError(self._landing.source, refusal, "name the patients with --patient or --group")
            for done, _ in enumerate(self._pool.map(partial(search_unless_done, resumed_from), self._types), 1):
                self._landing.observer.position(done, len(self._types))
            self._conclude("server", self._landing.held(None, "Patient").get("Patient", ()), query, findings)

    def _export(self, group: str | None, name: str) -> bool:
        """Whether the export gave everything. If not, searching fills in and finds out what is lacking."""
        # A Group's export may only name the usual types. The next pull finds any others.
        types = ["Patient", *(type for type in self._types if type in DOCUMENT_OF_TYPE or not group)]
        with self._resumable(f"export {name}") as resumed_from:
            export = Export(self._landing, self._marks, name)
            try:
                return export.pull(group, types, is_resumed=bool(resumed_from))
            except (Declined, NotSent) as error:
                self._landing.observer.notice(f"no bulk export, so searching instead: {error}")
                return False

    def _query(self, patient: str | None, name: str) -> Query:
        since = self._marks.since(name)
        if self._wanted.is_poll and self._is_recent(name):
            # Types that cannot be asked for their changes are read whole, and so can still be compared.
            held = {
                type: ids for type, ids in self._landing.held(patient).items() if not self._client.tells_changes(type)
            }
            return Query(patient, is_live=True, since=since, held=held)
        return Query(patient, is_live=bool(since), held=self._landing.held(patient))

    def _is_recent(self, name: str) -> bool:
        return not self._wanted.reread and self._marks.is_within(f"reread {name}", REREAD_EVERY, self._began)

    def _conclude(self, name: str, patients: Collection[str], query: Query, findings: Findings) -> None:
        for gap in by_cause(findings.gaps):
            self._landing.observer.notice(f"{self._landing.source} did not give all: {gap}")
        if findings.gaps or not query.since:
            record_gaps(self._landing, patients, findings.gaps)
        if not findings.has_failed:
            self._mark(name, was_reread=not query.since)
        if findings.gaps:
            # What was withheld is not among the changes, so the next pass reads everything.
            self._marks.set({f"reread {name}": ""})

    def _mark(self, name: str, was_reread: bool) -> None:
        self._marks.set(dict.fromkeys([name, f"reread {name}"] if was_reread else [name], stamp(self._began)))

    @contextmanager
    def _resumable(self, name: str) -> Iterator[str]:
        """Yields when an interrupted pass over the same scope began, if there was one. This pass then is that one."""
        mark = f"unfinished {name}"
        resumed_from = self._marks.get(mark) if self._marks.is_within(mark, RESUME_WITHIN, self._began) else ""
        if resumed_from:
            self._began = datetime.fromisoformat(resumed_from)
            self._landing.observer.notice(
                f"{self._landing.source}: resuming the pull that began at {time_text(resumed_from)}"
            )
        self._marks.set({mark: stamp(self._began)})
        yield resumed_from
        self._marks.set({mark: ""})


def _digest(ids: Sequence[str]) -> str:
    return sha256(" ".join(ids).encode()).hexdigest()[:16]
