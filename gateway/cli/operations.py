"""Backing up, restoring and moving the store."""

import typer

commands = typer.Typer()
