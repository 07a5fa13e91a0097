"""The progress bar, the problems and the totals of an import or a pull."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from fhir_mapping.errors import ChartgateError
from gateway.agents.last_resort import raise_if_unattended
from gateway.cli.terminal import notify, print_json
from gateway.store.store import Store
from gateway.sync.charting import Tally


class Report:
    def __init__(self, progress: Progress, noun: str) -> None:
        self.totals = Counter(changed=0, unchanged=0, refused=0)
        self.not_charted: dict[str, int] | None = None
        self.has_failed = False
        self._noun = noun
        self._progress = progress
        self._bar = progress.add_task("", total=None)
        self._noticed: set[str] = set()
        self._lock = Lock()

    def tally(self, tally: Tally) -> None:
        with self._lock:
            self.totals.update(changed=tally.changed, unchanged=tally.unchanged, refused=tally.refused)
            for problem in tally.problems:
                self.fail(problem)
        self._progress.update(self._bar, description=f"{self.totals.total():,} {self._noun}")

    def fail(self, problem: ChartgateError) -> None:
        self.has_failed = True
        notify(f"error: {problem}")

    def notice(self, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            notify(text)

    def position(self, done: int, total: int) -> None:
        self._progress.update(self._bar, completed=done, total=total)


@contextmanager
def reporting(store: Store, verb: str, as_json: bool, noun: str = "resources") -> Iterator[Report]:
    console = Console(stderr=True)
    columns = (verb, BarColumn(), "{task.description}", TimeElapsedColumn())
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            yield (report := Report(progress, noun))
    finally:
        raise_if_unattended(store)
    if as_json:
        print_json({**report.totals, **({} if report.not_charted is None else {"not_charted": report.not_charted})})
    else:
        print(f"{noun.capitalize()}: {_listed(report.totals)}")
        if report.not_charted:
            print(f"Not charted: {_listed(report.not_charted)}")
    if report.has_failed:
        raise typer.Exit(1)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
