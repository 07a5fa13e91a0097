"""One pass over a source: which patients, and by which means."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from connectors.failures import ConnectorError, Declined, OutcomeUnknown
from connectors.fhir.outcomes import Gone
from connectors.fhir.transport import REQUESTS_AT_ONCE
from fhir_mapping.bundles import resources_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode
from fhir_mapping.outline import Outline
from fhir_mapping.placement import DOCUMENT_OF_TYPE
from fhir_mapping.revisions import as_deleted, linked_patients, retired
from fhir_mapping.times import stamp
from gateway.access.policy import Principal
from gateway.store.locks import exclusively
from gateway.store.store import Store
from gateway.sync.pull.exports import Export
from gateway.sync.pull.gaps import record_gaps
from gateway.sync.pull.history import changes_since
from gateway.sync.pull.landing import Landing, Observer
from gateway.sync.pull.marks import Marks
from gateway.sync.pull.scopes import Scope
from gateway.sync.sources import FOLLOWED_TYPES, connected, settings_of

# A pull that goes on after a crash takes last, and again, the patients that it finished longer ago than this.
STILL_FRESH = timedelta(minutes=10)


@dataclass(frozen=True)
class Wanted:
    """With no patients and no group: those of the source's settings, else all that the server lists."""

    patients: Sequence[str] = ()
    group: str | None = None
    bulk: bool | None = None
    """Unless it is said, `$export` is used for a Group's first pull."""
    is_poll: bool = False
    """A poll asks only for changes where it can. It keeps up all who have been pulled, and takes on no server."""
    reread: bool = False


def pull(store: Store, principal: Principal, source: str, wanted: Wanted, observer: Observer) -> None:
    # Two passes at once could each undo the other's newer reading, on a server that dates nothing.
    with exclusively(store, f"pull {source}") as confirm_lock:
        began = stamp(store.clock())
        _pull(store, principal, source, wanted, replace(observer, before_commit=confirm_lock))
        Marks(store, source).set({"heard": began, "failed": ""})


def _pull(store: Store, principal: Principal, source: str, wanted: Wanted, observer: Observer) -> None:
    settings, is_named = settings_of(store.settings, source), wanted.patients or wanted.group
    patients, group = (wanted.patients, wanted.group) if is_named else (settings.patients, settings.group)
    with connected(store, source, group) as client, _threads() as pool:
        one_pass = Pass(Landing(store, principal, source, client, observer), pool, wanted)
        if not (patients or group) and one_pass.takes_whole_server():
            one_pass.pull_server()
            return
        members = one_pass.members_left_by_export(group) if group else []
        known = one_pass.known_patients() if not is_named and (wanted.is_poll or not (patients or group)) else []
        if not (patients or group or known or wanted.is_poll):
            cause = f"{client.profile.title} does not list its patients"
            raise ChartgateError(source, cause, "name them with --patient or --group")
        one_pass.pull_patients(list(dict.fromkeys([*patients, *members, *known])))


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
        self._marks = landing.marks
        self._pool = pool
        self._wanted = wanted
        self._types = self._client.capabilities.patient_types(self._client.profile)
        # An approval must know whether to ask for an encounter, even while the server is down.
        self._marks.set({"profile": self._client.profile_name, "url": self._client.base_url})

    def known_patients(self) -> list[str]:
        return sorted(self._landing.held(None, "Patient").get("Patient", ()))

    def takes_whole_server(self) -> bool:
        return self._client.profile.lists_patients and (not self._wanted.is_poll or bool(self._marks.get("server")))

    def pull_server(self) -> None:
        scope = Scope(self._landing, None, self._wanted.reread)
        if self._client.capabilities.has_history and scope.may_ask_for_changes and self._follow_history(scope):
            scope.search(self._pool, scope.lacking, only_changes=True)
        elif self._wanted.bulk and self._export(None, "server") and not scope.since:
            # A later export goes on to search, since it cannot show what was deleted.
            scope.conclude({}, was_reread=True)
        else:
            self._search_server(scope)

    def members_left_by_export(self, group: str) -> list[str]:
        """The Group's patients, unless an export has just brought them all."""
        members, name, began = self._client.members_of(group), f"group {group}", self._marks.now()
        suits_export = self._client.capabilities.has_export and not self._marks.get(name)
        is_exported = (suits_export if self._wanted.bulk is None else self._wanted.bulk) and self._export(group, name)
        self._marks.set(dict.fromkeys([name, *(f"patient {id}" for id in members if is_exported)], began))
        return [] if is_exported else members

    def pull_patients(self, ids: list[str]) -> None:
        with self._marks.resumable(f"patients {' '.join(ids)}", self._landing.observer.notice) as resumed_from:
            if resumed_from and not self._wanted.reread:
                finished = {id: mark for id in ids if (mark := self._marks.get(f"patient {id}")) >= resumed_from}
                stale = [id for id in finished if not self._marks.is_within(f"patient {id}", STILL_FRESH)]
                ids = [id for id in ids if id not in finished] + stale
            for done, id in enumerate(ids):
                self._landing.observer.position(done, len(ids))
                self._pull_patient(id, followed={id})

    def _pull_patient(self, id: str, followed: set[str]) -> None:
        scope = Scope(self._landing, id, self._wanted.reread)
        survivors, is_searchable = self._land_patient(id, is_live=bool(scope.since))
        for survivor in set(survivors) - followed:
            self._pull_patient(survivor, followed | {survivor})
        if is_searchable:
            scope.search(self._pool, self._types, only_changes=self._wanted.is_poll)

    def _land_patient(self, id: str, is_live: bool) -> tuple[list[str], bool]:
        """The patients who have replaced this one, and whether there is anything to search for under this id."""
        landing = self._landing
        try:
            items = list(resources_in(self._client.read("Patient", id), f"{landing.source}, Patient/{id}"))
        except (Declined, OutcomeUnknown) as error:
            tombstones = landing.marked("Patient", id, as_deleted) if isinstance(error, Gone) else []
            landing.commit(tombstones or [error], is_live)
            if not tombstones:
                record_gaps(landing, [id], ["Anything new: the last pull failed"])
            return [], bool(tombstones)
        landing.commit(items, is_live)
        patient = next(iter(items), None)
        if not isinstance(patient, Outline) or patient.id in landing.strangers:
            return [], False
        if patient.id == id:
            return linked_patients(decode(patient.content), "replaced-by"), True
        # Epic tells of a merge only by answering with the survivor.
        landing.commit(landing.marked("Patient", id, partial(retired, survivor_id=patient.id)), is_live)
        return [patient.id], False

    def _follow_history(self, scope: Scope) -> bool:
        try:
            changes = changes_since(self._landing, scope.since, {"Patient", *self._types, *FOLLOWED_TYPES})
            self._landing.commit(changes, is_live=True)
        except Declined as error:
            self._landing.observer.notice(f"no history, so searching instead: {error}")
            return False
        return not self._landing.strangers

    def _search_server(self, scope: Scope) -> None:
        with self._marks.resumable("server", self._landing.observer.notice) as resumed_from:
            scope.search(self._pool, ["Patient", *self._types], self._wanted.is_poll, resumed_from)
        if resumed_from:
            Pass(self._landing, self._pool, replace(self._wanted, is_poll=True, reread=False, bulk=False)).pull_server()

    def _export(self, group: str | None, name: str) -> bool:
        """Whether the export gave everything. If not, searching fills in and finds out what is lacking."""
        # A Group's export may only name the usual types. The next pull finds any others.
        types = ["Patient", *(type for type in self._types if type in DOCUMENT_OF_TYPE or not group)]
        with self._marks.resumable(f"export {name}", self._landing.observer.notice) as resumed_from:
            try:
                return Export(self._landing, name).pull(group, types, is_resumed=bool(resumed_from))
            except ConnectorError as error:
                self._landing.observer.notice(f"no bulk export, so searching instead: {error}")
                return False
