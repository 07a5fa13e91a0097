"""Puts the questions to Chartgate. This is the only module here that imports it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.retrieval.charts import Chart
from benchmarks.retrieval.questions import Question
from benchmarks.retrieval.scoring import Outcome
from gateway.access.policy import Principal
from gateway.home import Home
from gateway.memory.asking import ask
from gateway.store.directory import find_chart
from gateway.store.store import Store
from gateway.sync.importing import Import
from gateway.sync.inputs import Inputs

OPERATOR = Principal("benchmark", "operator")
CLINICIAN = Principal("benchmark", "clinician")


def ask_chartgate(chart: Chart, questions: list[Question]) -> Iterator[Outcome]:
    with TemporaryDirectory(prefix="chartgate-retrieval-") as folder:
        home = Home(Path(folder))
        _load(home, chart)
        with Store(home, clock=lambda: chart.asked_at) as store:
            chart_id = find_chart(store, chart.patient["id"])
            for question in questions:
                answer = ask(store, CLINICIAN, chart_id, question.text)
                yield Outcome(question, frozenset(answer.evidence), answer.characters_read)


def _load(home: Home, chart: Chart) -> None:
    with Store(home) as store:
        if any(tally.refused for tally in list(Import(store, OPERATOR, "files", print).steps(Inputs([chart.file])))):
            raise SystemExit(f"{chart.file}: some resources were refused; `chartgate import` says why")
