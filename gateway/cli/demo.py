"""The demo."""

import sys
from typing import Annotated

import typer

from gateway.cli.running import serve_until_stopped, stop_on_termination

commands = typer.Typer()


@commands.command()
def demo(
    exit_after: Annotated[bool, typer.Option("--exit", help="Approve the note as the demo's clinician.")] = False,
    ehr: Annotated[str | None, typer.Option(help="A test FHIR server to write the patients and the note to.")] = None,
) -> None:
    """Play the whole story on synthetic patients."""
    from gateway.demo.story import staged_story

    stop_on_termination()
    with staged_story(ehr, tell=lambda line: print(line, flush=True)) as story:
        note = story.play_to_draft()
        if exit_after or not (sys.stdin.isatty() and sys.stdout.isatty()):
            story.approve_and_file(note)
            return
        if typer.confirm("\nApprove this note as the demo's clinician?", default=True):
            story.approve_and_file(note)
        print(f"\nLook around from another terminal:\n  export CHARTGATE_HOME={story.store.home.path}")
        print(f"  {sys.argv[0]} read /patients/{note.chart}\n  {sys.argv[0]} notes")
        serve_until_stopped(story.gateway, "127.0.0.1")
