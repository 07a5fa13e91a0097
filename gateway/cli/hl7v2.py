"""Commands on HL7 v2 and FHIR files that store nothing."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import notify, print_json, settings
lazy from connectors.files import messages_in
lazy from connectors.mllp.client import MllpClient
lazy from connectors.tls import client_context
lazy from fhir_mapping import v2
lazy from fhir_mapping.v2.wire.lines import segment_lines
lazy from gateway.sync.standards import check_file

commands = typer.Typer()

Files = Annotated[list[Path], typer.Argument(help="Plain or gzipped.")]


@commands.command()
def convert(files: Files) -> None:
    """Print a FHIR R4 Bundle for each HL7 v2 message."""
    for_sender, failed, notices = settings().for_sender, False, Counter[str]()
    definitions = v2.Definitions()
    for file in files:
        for number, raw in enumerate(messages_in(file), 1):
            try:
                conversion = v2.convert(raw, for_sender(v2.read_header(raw)), definitions=definitions)
            except v2.MessageError as error:
                failed = True
                notify(f"error: {file}, message {number}: {error}")
            else:
                print_json(conversion.bundle())
                notices.update(f"{notice.kind} {notice.detail}" for notice in conversion.notices)
    for notice, count in notices.most_common():
        notify(f"not recognised: {notice}" + (f" ({count} times)" if count > 1 else ""))
    raise typer.Exit(failed)


@commands.command()
def validate(files: Files) -> None:
    """Check HL7 v2 or FHIR files against the standards."""
    valid = invalid = 0
    for file in files:
        for where, problems in check_file(file, settings()):
            valid, invalid = valid + (not problems), invalid + bool(problems)
            for problem, count in Counter(problems).items():
                print(f"{where}: {' '.join(problem.split())}" + (f" ({count} times)" if count > 1 else ""))
    print(f"{valid:,} valid, {invalid:,} not valid")
    raise typer.Exit(bool(invalid))


@commands.command()
def send(
    files: Files,
    host: str = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="This gateway's, unless given.")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Implied by the three options below.")] = False,
    trusted: Annotated[Path | None, typer.Option(help="The authority that signed the server's certificate.")] = None,
    certificate: Annotated[Path | None, typer.Option(help="Ours, for mutual TLS.")] = None,
    key: Annotated[Path | None, typer.Option(help="The key of that certificate.")] = None,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds to wait for each acknowledgement.")] = 30,
) -> None:
    """Send HL7 v2 messages over MLLP, and print each answer."""
    context = client_context(certificate, key, trusted) if tls or trusted or certificate else None
    refused = 0
    with closing(MllpClient(host, port or settings().mllp.port, context, timeout)) as client:
        for raw in (raw for file in files for raw in messages_in(file)):
            # Files end their lines in many ways, and a receiver need only take CR. Latin-1 leaves each byte as it is.
            reply = client.send("\r".join([*segment_lines(raw.decode("latin-1")), ""]).encode("latin-1"))
            refused += not reply.is_acceptance
            print(" ".join(reply).rstrip(), flush=True)
    if refused:
        raise ChartgateError(f"{host}", f"{refused} not accepted")
