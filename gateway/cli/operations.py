"""Seeing how the gateways are doing, and backing up, restoring and moving the store."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.audit import report_audit
from gateway.cli.terminal import AsJson, open_store, operator, print_json, print_table
lazy from gateway.home import Home
lazy from gateway.operations import restoring
lazy from gateway.operations.backlogs import backlogs
lazy from gateway.operations.backup import back_up
lazy from gateway.operations.feeds import feeds
lazy from gateway.operations.technical_alerts import troubles
lazy from gateway.store.processes import live_processes

commands = typer.Typer()


@commands.command()
def status(as_json: AsJson = False) -> None:
    """Show the processes, feeds, backlogs and technical alerts."""
    with open_store() as store, store.read(operator(), "sources") as session:
        store.seal()  # Or this very read would show as a backlog.
        processes = [
            p.model_dump(include={"job", "host", "pid", "started_at"}) for p in live_processes(session, store.clock())
        ]
        waiting, heard, alerts = backlogs(session, store.clock()), feeds(store), troubles(store)
    if as_json:
        print_json(
            {"processes": processes, "feeds": heard, "backlogs": waiting, "alerts": [a._asdict() for a in alerts]}
        )
        return
    running = ((p["job"], p["host"], p["pid"], _time(p["started_at"])) for p in processes)
    print_table(("PROCESS", "HOST", "PID", "STARTED"), running, "No gateway or worker is running.")
    print()
    rows = ((f.name, f.kind, f.health, _time(f.last_heard), _span(f.lag_seconds), f.backlog) for f in heard)
    print_table(("FEED", "KIND", "HEALTH", "LAST HEARD", "LAG", "BACKLOG"), rows, "No source or sender is known.")
    print()
    queued = ((name.replace("_", " "), b.count, _span(b.oldest_seconds)) for name, b in waiting.items() if b.count)
    print_table(("BACKLOG", "COUNT", "OLDEST"), queued, "Nothing is waiting.")
    print()
    print_table(("TECHNICAL ALERT",), ([alert.text] for alert in alerts), "No technical alert is open.")


@commands.command()
def backup(folder: Annotated[Path, typer.Argument(help="A new folder.")]) -> None:
    """Copy the store, keys, checkpoints and settings, while running."""
    with open_store(must_exist=True) as store:
        manifest = back_up(store, operator(), folder.absolute())
    print(f"Backed up to {folder}, as of {_time(manifest.made_at)}. It holds patients' data and the keys, unencrypted.")


@commands.command()
def restore(folder: Annotated[Path, typer.Argument(help="As `chartgate backup` made it.")]) -> None:
    """Restore a backup into a new home, on either database, and verify it."""
    made_at = restoring.restore(Home.from_environment(), operator(), folder)
    print(f"Restored to {_time(made_at)}. Have each sender send again all that it has sent since.", flush=True)
    with open_store() as store:
        report_audit(store)


@commands.command()
def move_to_postgresql() -> None:
    """Move this home's SQLite store to the empty database at database_url, and verify it."""
    aside = restoring.move_to_postgresql(Home.from_environment(), operator())
    print(f"Moved. The old file is {aside}; delete it once you have a backup of the new store.", flush=True)
    with open_store() as store:
        report_audit(store)


def _time(moment: object) -> str:
    return f"{str(moment)[:19].replace('T', ' ')} UTC" if moment else "never"


def _span(seconds: float | None) -> str:
    return "" if seconds is None else str(timedelta(seconds=round(seconds)))
