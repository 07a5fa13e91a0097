"""Commands on the sandbox."""

import typer

from gateway.cli.terminal import AsJson, print_json, print_table, settings
lazy from gateway.agents.sandbox.check import Findings, check_sandbox
lazy from gateway.home import Home

commands = typer.Typer()
sandbox = typer.Typer(help="Check the sandbox that agents run in.", no_args_is_help=True)
commands.add_typer(sandbox, name="sandbox")


@sandbox.command()
def check(as_json: AsJson = False) -> None:
    """Try each forbidden act from inside a real sandbox, and report which layers hold."""
    findings = check_sandbox(settings().agents.skill_plugins(Home.from_environment()))
    if as_json:
        print_json(findings)
    else:
        _print_findings(findings)
    raise typer.Exit(not findings.passed)


def _print_findings(findings: Findings) -> None:
    layers, limits = findings.layers, findings.limits
    rows = [
        (act.replace("_", " "), outcome, *(each.acts.get(act, "-") for each in layers))
        for act, outcome in findings.acts.items()
    ]
    headings = ("A run tries to", "all layers", *(each.layer for each in layers))
    print_table(headings, [*rows, ("The layer, on its own", "", *(each.status for each in layers))], "")
    print()
    for each in layers:
        if each.reason:
            print(f"The {each.layer} layer is unavailable here: {each.reason}.")
    print(
        f"A run may use {limits.memory_mib} MiB, {limits.processor_seconds} s of processor time, "
        f"{limits.elapsed_seconds:g} s in all, and {limits.requests} requests of up to {limits.request_mib} MiB."
    )
    print("The sandbox holds." if findings.passed else "The sandbox does NOT hold on this host.")
