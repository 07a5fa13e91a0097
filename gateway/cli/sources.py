"""Commands that set up a FHIR source and find out what is wrong with one."""

from enum import StrEnum
from itertools import chain
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, open_store, operator, print_json
lazy from connectors.fhir.profiles import PROFILES
lazy from fhir_mapping.wording import one_line
lazy from gateway.sync.client_keys import create_first_key
lazy from gateway.sync.connecting import add_source
lazy from gateway.sync.doctor.checks import check_source
lazy from gateway.sync.doctor.feed_match import check_feed

commands = typer.Typer()

Vendor = StrEnum("Vendor", ["hapi", "epic", "oracle"])
LOCAL_HAPI = "http://127.0.0.1:8090/fhir"


@commands.command()
def connect(
    vendor: Vendor,
    url: Annotated[str | None, typer.Option(help="The FHIR base URL. The vendor's sandbox, unless given.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call the source. The vendor, unless given.")] = None,
    client_id: Annotated[str | None, typer.Option(help="From the app's registration.")] = None,
    secret: Annotated[bool, typer.Option("--secret", help="Ask for a client secret, and use no key.")] = False,
    jwks_url: Annotated[str | None, typer.Option(help="Where you publish `chartgate keys jwks`.")] = None,
    patient: Annotated[list[str] | None, typer.Option(help="The server's id of a patient. Repeatable.")] = None,
    group: Annotated[str | None, typer.Option(help="The server's id of a Group of patients.")] = None,
    rate: Annotated[float | None, typer.Option(help="Requests a second. 10 for a vendor, unless given.")] = None,
) -> None:
    """Add a FHIR source to the settings."""
    profile = PROFILES.get(vendor, PROFILES["standard"])
    if vendor != "hapi" and not client_id:
        raise ChartgateError(
            "--client-id", f"{profile.title} needs the id of a registered app", "see docs/engineer/2-connect.md"
        )
    source: dict[str, object] = {
        "url": url or profile.sandbox_url or LOCAL_HAPI,
        "client_id": client_id,
        "client_secret": secret and typer.prompt("Client secret", hide_input=True, err=True),
        "jwks_url": jwks_url,
        "patients": patient or ([] if url or group else profile.sandbox_patients),
        "group": group,
        "requests_per_second": rate,
    }
    with open_store() as store:
        add_source(store.home, name or str(vendor), source)
        print(f"Added [sources.{name or vendor}] to {store.home.settings_file}.")
        if client_id and not secret and create_first_key(store.home, store.clock()):
            print("Made a key. Give the EHR its public half, which `chartgate keys jwks` prints.")
    print("Next: `chartgate doctor`, then `chartgate sync`.")


@commands.command()
def doctor(
    sources: Annotated[list[str] | None, typer.Argument(help="All the configured ones, unless named.")] = None,
    patient: Annotated[str | None, typer.Option(help="The server's id of a patient to try the searches on.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check each step of talking to a source, and explain what fails."""
    results = []
    with open_store() as store:
        if not (sources := sources or list(store.settings.sources)):
            raise ChartgateError("doctor", "no source is configured", "run `chartgate connect`")
        for source in sources:
            for check in chain(check_source(store, source, patient), check_feed(store, operator(), source)):
                results.append({"source": source, **vars(check)})
                if not as_json:
                    print(f"{check.verdict:7}{source}: {check.step}: {one_line(check.detail)}", flush=True)
                    print("".join(f"{'':9}- {one_line(advice)}\n" for advice in check.advice), end="")
    if as_json:
        print_json(results)
    raise typer.Exit(any(result["verdict"] == "failed" for result in results))
