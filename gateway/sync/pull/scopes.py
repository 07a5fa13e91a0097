"""One patient, or a whole server: what is to be asked of it this time, and what is remembered for the next."""

from collections.abc import Sequence
from concurrent.futures import Executor
from datetime import timedelta

from fhir_mapping.errors import ChartgateError
from gateway.sync.pull.gaps import by_cause, record_gaps
from gateway.sync.pull.landing import Landing
from gateway.sync.pull.searching import Query, search_type

# Asking for changes misses deletions, or edits that the vendor deems minor, so everything is read again this often.
REREAD_EVERY = timedelta(days=1)


class Scope:
    def __init__(self, landing: Landing, patient: str | None, reread: bool) -> None:
        self._landing = landing
        self._marks = marks = landing.marks
        self._patient = patient
        self._name = f"patient {patient}" if patient else "server"
        self._began = marks.now()
        self.since = marks.since(self._name)
        self.may_ask_for_changes = not reread and marks.is_within(f"reread {self._name}", REREAD_EVERY)
        self.lacking = marks.get(f"lacking {self._name}").split()
        """The types that the last pull did not get whole. What was withheld is not among the changes."""

    def search(self, pool: Executor, types: Sequence[str], only_changes: bool, resumed_from: str = "") -> None:
        only_changes = only_changes and self.may_ask_for_changes
        whole = {t for t in types if not only_changes or t in self.lacking or not self._landing.client.tells_changes(t)}
        held = self._landing.held(self._patient) if whole else {}
        self._began = resumed_from or self._began

        def search_one(type: str) -> set[str]:
            if resumed_from and self._marks.get(f"type {type}") >= resumed_from:
                return set()
            since, ids = ("", held.get(type, set())) if type in whole else (self.since, set())
            gaps = search_type(self._landing, Query(type, self._patient, bool(self.since), since, ids))
            if not (gaps or self._patient):
                self._marks.set({f"type {type}": self._began})
            return gaps

        # Patients come first, and alone, so that the rest is judged by who they are.
        gaps = {"Patient": search_one("Patient")} if "Patient" in types else {}
        self._check_patients(gaps.get("Patient", set()))
        # The longest search starts first, or it would still be paging alone when all the others have ended.
        others = sorted((type for type in types if type != "Patient"), key=lambda type: type != "Observation")
        for done, (type, found) in enumerate(zip(others, pool.map(search_one, others), strict=True), 1):
            gaps[type] = found
            if not self._patient:
                self._landing.observer.position(done, len(others))
        self.conclude(gaps, was_reread=not only_changes)

    def conclude(self, gaps_by_type: dict[str, set[str]], was_reread: bool) -> None:
        landing, gaps = self._landing, set[str]().union(*gaps_by_type.values())
        for gap in by_cause(gaps):
            landing.observer.notice(f"{landing.source} did not give all: {gap}")
        if self._patient or gaps or self.lacking:
            record_gaps(landing, [self._patient] if self._patient else landing.held(None, "Patient")["Patient"], gaps)
        times = dict.fromkeys([self._name, f"reread {self._name}"] if was_reread else [self._name], self._began)
        self._marks.set(times | {f"lacking {self._name}": " ".join(type for type, own in gaps_by_type.items() if own)})

    def _check_patients(self, gaps: set[str]) -> None:
        source = self._landing.source
        if refusal := next((gap for gap in gaps if gap.startswith("Patient: ")), None):
            raise ChartgateError(source, refusal, "name the patients with --patient or --group")
        if self._landing.strangers and not self._patient:
            raise ChartgateError(source, "its ids now belong to other people", "connect it under a new --name")
