"""The demo: the whole story, or one of the care team's workflows."""

import sys
from datetime import timedelta
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from gateway.cli.running import serve_until_stopped, stop_on_termination
from gateway.cli.terminal import operator
lazy from gateway.demo.home import mark_as_demo
lazy from gateway.demo.playing import played
lazy from gateway.demo.story import staged_story
lazy from gateway.serving import Gateway, serving
lazy from gateway.store.credentials.sign_ins import Person, sign_in_link
lazy from gateway.store.store import Store

commands = typer.Typer()

_tell = partial(print, flush=True)


class Workflow(StrEnum):
    follow_up = "follow-up"
    triage = "triage"
    emergency = "emergency"
    adherence = "adherence"
    prevention = "prevention"
    specialists = "specialists"


@commands.command()
def demo(
    workflow: Annotated[Workflow | None, typer.Argument(help="One of the care team's, instead of the story.")] = None,
    exit_after: Annotated[bool, typer.Option("--exit", help="Approve as the demo's clinician, and stop.")] = False,
    ehr: Annotated[str | None, typer.Option(help="A test FHIR server to write the patients and the note to.")] = None,
    patient: Annotated[str | None, typer.Option(help="Play the workflow on a copy of this imported chart.")] = None,
    stable: Annotated[bool, typer.Option("--stable", help="Play the workflow with the patient staying well.")] = False,
) -> None:
    """Play the whole story on synthetic patients, then serve the console."""
    if workflow and ehr:
        raise typer.BadParameter("a workflow files nothing, so it takes no EHR", param_hint="--ehr")
    if not workflow and (patient or stable):
        raise typer.BadParameter(f"name a workflow: {', '.join(Workflow)}", param_hint="--patient or --stable")
    stop_on_termination()
    stays = not exit_after and sys.stdin.isatty() and sys.stdout.isatty()
    if workflow:
        _play_workflow(workflow, patient, stable, stays)
    else:
        _play_story(ehr, stays)


def _play_story(ehr: str | None, stays: bool) -> None:
    with staged_story(ehr, _tell) as story:
        note = story.play_to_draft()
        if not stays or typer.confirm("\nApprove this note here? (Or answer no, and do it in the console.)", True):
            story.approve_and_file(note)
        if stays:
            _serve_console(story.store, story.gateway)


def _play_workflow(workflow: str, patient: str | None, is_stable: bool, stays: bool) -> None:
    with played(workflow, patient, operator(), is_stable, _tell) as home:
        if stays:
            print("\nTo follow these steps in the console, choose Patients, then the patient, then Timeline.")
            with Store(home) as store, serving(store, http_port=0, mllp_port=0) as gateway:
                _serve_console(store, gateway)


def _serve_console(store: Store, gateway: Gateway) -> None:
    visitor = Person("Demo user", ("clinician", "engineer"))
    link = sign_in_link(
        store, operator(), f"http://127.0.0.1:{gateway.http_port}", visitor, lifetime=timedelta(hours=8)
    )
    mark_as_demo(store)
    print(f"\nOpen the console. This link signs you in, once:\n  {link}")
    print(f"Or look around from another terminal:\n  export CHARTGATE_HOME={store.home.path}\n  {sys.argv[0]} patients")
    serve_until_stopped(gateway, "127.0.0.1")
