"""What every service knows of its run, and the fresh pull that two of them offer."""

from functools import partial

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import GATEWAY, Principal
from gateway.store.store import Store
from gateway.store.tables import Event
from gateway.sync.charting import Tally
lazy from gateway.sync.pull.landing import Observer
lazy from gateway.sync.pull.passes import Wanted, pull


class Service:
    def __init__(self, store: Store, principal: Principal, chart: str, cause: Event) -> None:
        self._store = store
        self._principal = principal
        self._chart = chart
        self._cause = cause
        self._read = partial(store.read_chart, principal, chart)


class RefreshableService(Service):
    def refresh(self) -> bool:
        if self._cause.priority in ("emergency", "urgent"):
            return False  # These never wait for another system.
        with self._read("demographics", page="sources") as chart:
            held = [(each.source, each.patient) for each in chart.records]
        pulls = [self._pull(source, patient) for source, patient in held if self._store.settings.is_server(source)]
        return bool(pulls) and all(pulls)

    def _pull(self, source: str, patient: str) -> bool:
        tallies: list[Tally] = []
        notices: list[str] = []
        try:
            pull(self._store, GATEWAY, source, Wanted([patient]), Observer(tallies.append, notices.append))
        except ChartgateError:
            return False
        return not notices and not any(tally.refused for tally in tallies)
