"""Asks generated questions of Synthea charts and scores the evidence that comes back."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchmarks.retrieval.charts import Chart, read_charts
from benchmarks.retrieval.questions import Question, draw_questions
from benchmarks.retrieval.scoring import HEADER, describe_miss, table_rows
from benchmarks.retrieval.wording import read_wordings

FIXTURES = Path(__file__).parents[2] / "fixtures/synthea"


def main() -> None:
    options = read_options()
    wordings = read_wordings(options.questions)
    charts = read_charts([FIXTURES, *filter(None, [options.corpus])], wordings.patients)
    if not charts:
        raise SystemExit("none of this set's patients was found; give their folder as --corpus")
    questions = draw_questions(wordings, charts, options.seed)
    print(
        f"{len(questions)} questions on {len(charts)} of the set's {len(wordings.patients)} patients", file=sys.stderr
    )
    print(HEADER)
    by_chart = {chart: [question for question in questions if question.chart is chart] for chart in charts}
    if options.baselines != "only":
        report_chartgate(by_chart, options)
    if options.baselines:
        report_baselines(by_chart)


def read_options() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks.retrieval", description=__doc__)
    corpus = os.environ.get("CHARTGATE_CORPUS") or None
    parser.add_argument("--corpus", type=Path, default=corpus, help="a folder of gzipped Synthea bundles")
    parser.add_argument("--questions", default="dev", help="dev, held_out, or the path of your own TOML file")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--model-url", help="an OpenAI-compatible server; its key goes in CHARTGATE_MODEL__API_KEY")
    parser.add_argument("--model", help="the model's name on that server")
    parser.add_argument("--baselines", nargs="?", const="too", choices=["too", "only"], help="needs requirements.txt")
    parser.add_argument("--show-misses", action="store_true", help="list the questions that Chartgate got wrong")
    options = parser.parse_args()
    if bool(options.model_url) != bool(options.model):
        parser.error("--model-url and --model go together")
    if options.corpus and not options.corpus.is_dir():
        parser.error(f"{options.corpus} is not a folder")
    return options


def report_chartgate(by_chart: dict[Chart, list[Question]], options: Namespace) -> None:
    from benchmarks.retrieval.asking import ask_chartgate

    configure_chartgate(options)
    outcomes = [outcome for chart, questions in by_chart.items() for outcome in ask_chartgate(chart, questions)]
    print(table_rows(f"Chartgate, {options.model or 'no model'}", outcomes))
    for outcome in outcomes:
        if options.show_misses and (outcome.missed or outcome.surplus):
            print(f"\n{describe_miss(outcome)}", file=sys.stderr)


def report_baselines(by_chart: dict[Chart, list[Question]]) -> None:
    try:
        from benchmarks.retrieval.baselines import run_baselines
    except ModuleNotFoundError as error:
        raise SystemExit(f"{error}; run: pip install -r benchmarks/retrieval/requirements.txt") from None
    for name, outcomes in run_baselines(by_chart):
        print(table_rows(name, outcomes))


def configure_chartgate(options: Namespace) -> None:
    """A setting meant for a real gateway, such as its database, must not reach the scratch one."""
    for name in [name for name in os.environ if name.upper().startswith("CHARTGATE_")]:
        if not (options.model and name.startswith("CHARTGATE_MODEL__")):
            del os.environ[name]
    os.environ["CHARTGATE_TIME_ZONE"] = "UTC"
    if options.model:
        os.environ.update(CHARTGATE_MODEL__URL=options.model_url, CHARTGATE_MODEL__NAME=options.model)


if __name__ == "__main__":
    main()
