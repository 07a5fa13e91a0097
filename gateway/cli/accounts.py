"""People's accounts."""

import typer

commands = typer.Typer()
