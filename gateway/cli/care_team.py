"""Enrolment, tasks and runs."""

import typer

commands = typer.Typer()
