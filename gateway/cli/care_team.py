"""Commands on the care team: whom it monitors, what it has done, and tasks for it."""

from contextlib import closing
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, Patient, notify, open_store, operator, print_json, print_table
lazy from gateway.agents import schedules
lazy from gateway.agents.run_log import list_runs, retry_run, show_run
lazy from gateway.agents.site_sandbox import confining_sandbox
lazy from gateway.agents.tasks.ad_hoc import carry_out_task
lazy from gateway.cli.agent_output import page_text, step_text
lazy from gateway.review.timeline import timeline as deeds_on
lazy from gateway.store.directory import find_chart
lazy from gateway.store.processes import is_served
lazy from gateway.store.slices import Window
lazy from gateway.store.tables import Run

commands = typer.Typer()
runs = typer.Typer(help="List and show agents' runs, and retry parked ones.", invoke_without_command=True)
commands.add_typer(runs, name="runs")

RunId = Annotated[str, typer.Argument(help="As `chartgate runs` gives it.")]


@commands.command()
def enrol(
    patients: Annotated[list[str] | None, typer.Argument(help="With none, list those who are enrolled.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop their monitoring.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start or stop patients' scheduled monitoring."""
    if stop and not patients:
        raise typer.BadParameter("name the patients", param_hint="--stop")
    with open_store() as store:
        charts = list(dict.fromkeys(find_chart(store, patient) for patient in patients or ()))
        for chart in charts:
            (schedules.stop_monitoring if stop else schedules.enrol)(store, operator(), chart)
        enrolled = [each for chart in charts or [""] for each in schedules.list_enrolments(store, operator(), chart)]
        if enrolled and not is_served(store):
            notify("No gateway is serving, so nothing runs until `chartgate serve` does.")
    if as_json:
        print_json(enrolled)
        return
    rows = (
        (
            e.patient,
            e.name,
            e.since[:10],
            ", ".join(f"{role} every {hours:g} h" for role, hours in e.every_hours.items()),
        )
        for e in enrolled
    )
    stopped = "Stopped. Critical results and readings are still raised."
    print_table(("PATIENT", "NAME", "SINCE", "SCHEDULES"), rows, stopped if stop else "Nobody is enrolled.")


@commands.command()
def task(
    patient: Patient,
    goal: Annotated[str, typer.Argument(help="What is wanted, in plain words.")],
    role: Annotated[str, typer.Option(help="The agent whose skills, grants and budget the model gets.")] = "task-agent",
    as_json: AsJson = False,
) -> None:
    """Have the model pursue a goal on one chart, with reads and skills."""
    with open_store() as store, closing(confining_sandbox(store)) as sandbox:
        outcome = carry_out_task(store, sandbox, operator(), role, find_chart(store, patient), goal)
    if as_json:
        print_json(outcome)
    else:
        for step in outcome.trace:
            notify(step_text(step))
        notify(f"Run {outcome.run} used {outcome.tokens:,} tokens.")
        for writing in outcome.writings:
            print(f"\n{page_text(role, writing)}")
        if outcome.answer and all(each.document != "tasks" for each in outcome.writings):
            print(f"\nThe model's answer: {outcome.answer}", *outcome.evidence)
    if outcome.problem:
        raise ChartgateError("nothing was written", outcome.problem)


@commands.command()
def timeline(
    patient: Patient, limit: Annotated[int, typer.Option(min=1, max=10_000)] = 50, as_json: AsJson = False
) -> None:
    """Show what agents and clinicians have done on a chart, and why, ending with the latest."""
    with open_store() as store:
        deeds = deeds_on(store, operator(), find_chart(store, patient), Window(limit=limit)).items[::-1]
    if as_json:
        print_json(deeds)
        return
    rows = ((d.at[:23], d.actor, f"{d.verb} {d.document}: {d.title}", d.cause.text if d.cause else "") for d in deeds)
    print_table(("AT (UTC)", "WHO", "DID", "BECAUSE"), rows, "Nothing has been done on this chart.")


@runs.callback()
def list_all(
    context: typer.Context,
    patient: Annotated[str | None, typer.Option(help="Only this chart's.")] = None,
    parked: Annotated[bool, typer.Option("--parked", help="Only those that need a person.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 50,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        return
    with open_store() as store:
        chart = find_chart(store, patient) if patient else ""
        found = list_runs(store, operator(), chart=chart, state="parked" if parked else "", limit=limit)
    if as_json:
        print_json(list(map(_facts, found)))
        return
    rows = ((r.id, r.created_at[:19], r.role, r.record, r.document, r.state, r.tokens, r.problem[-80:]) for r in found)
    print_table(("ID", "AT (UTC)", "ROLE", "RECORD", "WOKEN BY", "STATE", "TOKENS", "PROBLEM"), rows, "No runs.")


@runs.command()
def show(id: RunId, as_json: AsJson = False) -> None:
    """Show a run's steps, and why it failed if it did."""
    with open_store() as store:
        run = show_run(store, operator(), id)
    if as_json:
        print_json(_facts(run))
        return
    print(f"{run.role} on record {run.record}, woken by {run.document}: {run.state}, {run.tokens:,} tokens")
    print("\n".join(filter(None, [*map(step_text, run.steps), run.problem])))


@runs.command()
def retry(id: RunId) -> None:
    """Give a parked run another chance."""
    with open_store() as store:
        retry_run(store, operator(), id)
    notify("It is waiting for a worker.")


def _facts(run: Run) -> dict[str, object]:
    return run.model_dump(exclude={"rank", "gathers", "lease", "due_at"}) | {"trace": run.steps}
