"""Commands for those who write agents."""

from contextlib import closing
from datetime import datetime, time, tzinfo
from pathlib import Path
from textwrap import indent
from typing import Annotated
lazy from zoneinfo import ZoneInfo

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, notify, open_store, operator, print_json
lazy from fhir_mapping.wording import counted, one_line
lazy from gateway.agents.site_sandbox import confining_sandbox
lazy from gateway.agents.trials.trying import Outcome, Plan, try_role
lazy from gateway.cli.agent_output import page_text, step_text
lazy from gateway.demo.patients import fixture_files
lazy from gateway.store.directory import find_chart, list_charts

commands = typer.Typer()


@commands.command()
def run(
    role: Annotated[str, typer.Argument(help="An agent's role, such as clinician-agent.")],
    patients: Annotated[list[str] | None, typer.Argument(help="With none, every chart.")] = None,
    as_of: Annotated[str | None, typer.Option(help="A day or time, as 2025-06-30. Later data is hidden.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Also run the agents that its pages wake.")] = False,
    model: Annotated[bool, typer.Option(help="Let the model, if there is one, word notes.")] = True,
    trace: Annotated[bool, typer.Option("--trace", help="Show each step.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try a role on copies of charts, and show what it would write. Nothing is kept, paged or filed."""
    outcomes = []
    with open_store() as store, closing(confining_sandbox(store)) as sandbox:
        named = [find_chart(store, patient) for patient in patients or ()]
        charts = named or [chart.id for chart in list_charts(store, operator())]
        moment = _moment(as_of, ZoneInfo(store.settings.time_zone), store.clock()) if as_of else None
        for outcome in try_role(store, sandbox, operator(), Plan(role, moment, follow, model), charts):
            outcomes.append(outcome)
            if not as_json:
                _print(outcome, trace)
    if as_json:
        print_json(outcomes)
    pages, written_on = sum(len(each.pages) for each in outcomes), sum(bool(each.pages) for each in outcomes)
    notify(f"It would write {counted(pages, 'page')}, on {written_on} of {counted(len(outcomes), 'chart')}.")
    if failed := sum(bool(each.problems) for each in outcomes):
        raise ChartgateError(role, f"it had a problem on {counted(failed, 'chart')}")


@commands.command()
def samples(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Write out the six synthetic Synthea patients that come with Chartgate, ready to import."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in fixture_files():
            (folder / file.name).write_bytes(file.read_bytes())
            print(folder / file.name)
    except OSError as error:
        raise ChartgateError(str(error.filename), str(error.strerror)) from None


def _moment(text: str, zone: tzinfo, now: datetime) -> datetime:
    """A day stands for its end."""
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        raise ChartgateError("--as-of", "not a date", "write it as 2025-06-30 or 2025-06-30T14:00") from None
    start = given if given.tzinfo else given.replace(tzinfo=zone)
    if start.year < 1900 or start.year > now.year + 1 or start > now:
        raise ChartgateError("--as-of", "this is in the future, or before 1900")
    return min(datetime.combine(start, time.max, zone), now) if len(text) <= len("2025-06-30") else start


def _print(outcome: Outcome, with_trace: bool) -> None:
    steps = ["\n".join(map(step_text, outcome.trace)) + "\n"] if with_trace else []
    if parts := [*steps, *(page_text(each.by, each.page) for each in outcome.pages)]:
        print(f"{one_line(outcome.name)} ({outcome.patient})\n", *(indent(each, "  ") for each in parts), sep="\n")
    for problem in outcome.problems:
        for line in f"{outcome.patient}: {problem}".splitlines():
            notify(line)
