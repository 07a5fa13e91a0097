"""Commands that run the gateway."""

import signal
import sys
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from gateway.cli.terminal import notify, open_store, operator
from gateway.garbage import collect_in_small_steps
lazy from gateway.access.policy import Principal
lazy from gateway.agents.delivery import check_reach
lazy from gateway.agents.site_sandbox import confining_sandbox
lazy from gateway.agents.worker import staffed_queues, working
lazy from gateway.demo.practice_ehr import running_ehr
lazy from gateway.logs import take_over_library_logs
lazy from gateway.mcp_server import serve_mcp
lazy from gateway.serving import Gateway, serving
lazy from gateway.store.directory import find_chart
lazy from gateway.sync.client_keys import create_first_key, jwks

commands = typer.Typer()


class Behaviour(StrEnum):
    plain = "plain"
    epic = "epic"
    oracle = "oracle"


class Queue(StrEnum):
    emergency = "emergency"
    general = "general"
    model = "model"


@commands.command()
def serve(
    http_port: Annotated[int | None, typer.Option(min=0, max=65535, help="8000 unless set; 0 is any.")] = None,
    mllp_port: Annotated[int | None, typer.Option(min=0, max=65535, help="2575 unless set; 0 is any.")] = None,
    workers: Annotated[bool, typer.Option(help="Without them, runs are left to `chartgate worker`.")] = True,
) -> None:
    """Take messages, run the agents, pull and file."""
    take_over_library_logs()
    stop_on_termination()
    with open_store() as store:
        http_port = store.settings.http.port if http_port is None else http_port
        mllp_port = store.settings.mllp.port if mllp_port is None else mllp_port
        with serving(store, http_port, mllp_port, workers) as gateway:
            if not gateway.runs_agents:
                notify(
                    "No agent will run, because this host cannot confine one: that takes Linux and libseccomp. "
                    "Critical results are still raised. To run agents anyway, set agents.allow_unconfined."
                )
            if sys.stderr.isatty():
                notify("To sign in to the console, run `chartgate accounts link NAME --role clinician`.")
            serve_until_stopped(gateway, store.settings.mllp.host)


@commands.command()
def worker(queue: Annotated[Queue | None, typer.Option(help="All, unless one is named.")] = None) -> None:
    """Run the agents for gateways, here or on other machines."""
    stop_on_termination()
    with open_store(must_exist=True) as store:
        check_reach(store)
        confining_sandbox(store).close()
        queues = [each for each in staffed_queues(store) if queue in (None, each)]
        if not queues:
            raise typer.BadParameter("no model is set, so the general workers take that queue", param_hint="--queue")
        with working(store, queues):
            _wait_until_stopped(f"Working on the queues: {', '.join(queues)}.")


@commands.command()
def practice_ehr(
    behaviour: Annotated[Behaviour, typer.Argument(help="Whose documented rules it enforces.")] = Behaviour.plain,
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8091,
) -> None:
    """Run a FHIR server of synthetic patients, to rehearse against."""
    stop_on_termination()
    with running_ehr(behaviour.value, port) as ehr, suppress(KeyboardInterrupt):
        ehr.load_fixtures()
        connect = f"hapi --url {ehr.url}"
        if behaviour != "plain":
            with open_store() as store:
                create_first_key(store.home, store.clock())
                ehr.register("practice", jwks=jwks(store.home))
            connect = f"{behaviour} --url {ehr.url} --client-id practice --group practice --rate 500"
        print(f"Serving {ehr.url}. Ctrl-C stops, and forgets all. In another terminal:", flush=True)
        print(f"  chartgate connect {connect} --name practice-{behaviour}", flush=True)
        while True:
            signal.pause()


@commands.command()
def mcp(
    role: Annotated[str, typer.Option(help="An agent's role, whose grants and skills the client gets.")] = "assistant",
    patient: Annotated[str | None, typer.Option(help="Keep the client to this one chart.")] = None,
) -> None:
    """Serve the charts and skills to an MCP client, on stdio."""
    with open_store() as store:
        agents = [name for name, granted in store.roles.items() if granted.is_agent]
        if role not in agents:
            raise typer.BadParameter(f"give one of {', '.join(agents)}", param_hint="--role")
        chart = find_chart(store, patient) if patient else None
        serve_mcp(store, Principal(f"MCP client of {operator().name}", role, chart, store.roles[role]))


def stop_on_termination() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def serve_until_stopped(gateway: Gateway, mllp_host: str) -> None:
    collect_in_small_steps()
    _wait_until_stopped(f"Serving HTTP on {gateway.http_url} and MLLP on {mllp_host}:{gateway.mllp_port}.")


def _wait_until_stopped(announcement: str) -> None:
    with suppress(KeyboardInterrupt):
        print(f"{announcement} Ctrl-C stops.", flush=True)
        while True:
            signal.pause()
    if sys.stderr.isatty():
        notify("Stopping once the work under way is done.")
