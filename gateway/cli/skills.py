"""Commands on skills."""

from contextlib import closing
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, Patient, open_store, operator, print_json, print_table
lazy from fhir_mapping.exact_json import decode
lazy from fhir_mapping.pages.markdown import markdown
lazy from fhir_mapping.pages.model import Page
lazy from gateway.agents.on_demand import SkillOutcome, role_with, run_on_demand
lazy from gateway.agents.site_sandbox import confining_sandbox, site_sandbox
lazy from gateway.cli.skill_output import result_lines
lazy from gateway.store.directory import find_chart
lazy from skills.contract import kind_of_argument

commands = typer.Typer()
skill = typer.Typer(help="List, show and run skills.", no_args_is_help=True)
commands.add_typer(skill, name="skill")

Name = Annotated[str, typer.Argument(help="As `chartgate skill list` gives it.")]


@skill.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the skills, the plug-ins' too."""
    with open_store() as store, closing(site_sandbox(store)) as sandbox:
        declarations = list(sandbox.skills.values())
    if as_json:
        print_json(declarations)
    else:
        print_table(("SKILL", "DOES"), ((d.name, d.description.partition("\n")[0]) for d in declarations), "None.")


@skill.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show what a skill does, and all that it may read, write and call."""
    with open_store() as store, closing(site_sandbox(store)) as sandbox:
        declared = sandbox.declaration(name)
    if as_json:
        print_json(declared)
        return
    print(f"{name}\n\n{declared.description}\n")
    roles = [role for role, granted in store.roles.items() if name in granted.skills]
    for label, names in (
        ("Reads", declared.reads),
        ("Writes", declared.writes),
        ("Calls", declared.calls),
        ("Roles", roles),
    ):
        print(f"{label}: {', '.join(names) or 'none'}")
    for argument, schema in declared.argument_schemas.items():
        need = f"default {schema['default']}" if "default" in schema else "required"
        print(f"Argument {argument}: {kind_of_argument(schema)}, {need}. {schema.get('description', '')}".rstrip())


@skill.command()
def run(
    name: Name,
    patient: Patient,
    arguments: Annotated[list[str] | None, typer.Argument(help="Each as NAME=VALUE.")] = None,
    role: Annotated[str | None, typer.Option(help="The first that has the skill, unless given.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Write its pages, rather than only show them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run one skill on one chart, in the sandbox."""
    given = dict(map(_argument, arguments or ()))
    with open_store() as store, closing(confining_sandbox(store)) as sandbox:
        chart = find_chart(store, patient)
        outcome = run_on_demand(store, sandbox, operator(), role or role_with(store, name), chart, name, given, write)
    if as_json:
        print_json(outcome)
    else:
        _print_outcome(outcome)


def _argument(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    try:
        if equals:
            return name, decode(value) if value.startswith(("[", "{")) else value
    except ValueError as error:
        raise ChartgateError(name, f"its value is not valid JSON ({error})") from None
    raise ChartgateError(text, "an argument is written NAME=VALUE")


def _print_outcome(outcome: SkillOutcome) -> None:
    for line in result_lines(outcome.result):
        print(line)
    verb = "Wrote" if outcome.is_written else "With --write, it would write"
    for writing in outcome.writings:
        print(f"\n{verb} to {writing.document}, {writing.priority}:\n")
        print(markdown(Page("", writing.title, writing.lines)), end="")
    if outcome.result is None and not outcome.writings:
        print("It found nothing to write.")
