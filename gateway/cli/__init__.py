"""The `chartgate` command. Its modules import lazily, so each command loads only what it uses."""

import sys

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli import (
    accounts,
    audit,
    care_team,
    charts,
    demo,
    exemptions,
    hl7v2,
    intake,
    keys,
    messages,
    operations,
    paging,
    review,
    running,
    sandbox,
    skills,
    sources,
    tokens,
    trials,
    wearables,
)
from gateway.garbage import collect_rarely

app = typer.Typer(
    help="A gateway between a hospital's EHR and confined clinical agents. Its state lives in $CHARTGATE_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for module in (
    demo,
    running,
    sources,
    intake,
    wearables,
    charts,
    hl7v2,
    review,
    paging,
    exemptions,
    care_team,
    trials,
    skills,
    messages,
    keys,
    accounts,
    tokens,
    operations,
    audit,
    sandbox,
):
    app.add_typer(module.commands)


def main() -> None:
    collect_rarely()
    try:
        app()
    except ChartgateError as error:
        sys.exit(f"error: {error}")
