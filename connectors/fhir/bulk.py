"""Bulk Data `$export`: start a job, wait for it, stream its files."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import quote

import httpx
import msgspec

from connectors.bounded_http import allow_any_size
from connectors.failures import ConnectorError, OutcomeUnknown
from connectors.fhir.transport import MAX_ANSWER_BYTES, Transport, reading, retry_after

LONGEST_POLL_SECONDS = 60


class ExportFile(msgspec.Struct):
    type: str
    url: str


class ExportManifest(msgspec.Struct, rename="camel"):
    transaction_time: str
    """Required, or any JSON object would pass for an export that found nothing."""
    output: list[ExportFile] = []
    error: list[ExportFile] = []


def start_export(transport: Transport, group: str | None, types: Sequence[str]) -> str:
    """The job's URL."""
    path = f"Group/{quote(group, safe='')}/$export" if group else "$export"
    kickoff = httpx.URL(path, params={"_type": ",".join(types)})
    if job := transport.request("GET", kickoff, headers={"Prefer": "respond-async"}).headers.get("Content-Location"):
        return str(job)
    raise OutcomeUnknown(f"{transport.base_url}/{path}", "the server did not say where the export is")


def finished_export(transport: Transport, job: str) -> ExportManifest:
    waited = 0.0
    while (response := transport.request("GET", job, headers={"Accept": "application/json"})).status_code == 202:
        # Servers ask for minutes or hours however small the job, so their wait is reached gradually.
        pause = max(min(retry_after(response, LONGEST_POLL_SECONDS), waited / 2, LONGEST_POLL_SECONDS), 0.5)
        time.sleep(pause)
        waited += pause
    try:
        return msgspec.json.decode(response.content, type=ExportManifest)
    except ValueError, RecursionError:
        raise OutcomeUnknown(transport.base_url, "the export's manifest cannot be read") from None


def exported_lines(transport: Transport, file: ExportFile) -> Iterator[bytes]:
    """Files are often kept by a storage service, which gets no token."""
    where, pending = f"the exported {file.type} file", bytearray()
    response = transport.open("GET", file.url, headers={"Accept": "application/fhir+ndjson"}, may_leave=True)
    allow_any_size(response)
    with reading(response, where):
        # Not `iter_lines`, which also breaks at Unicode line separators, and those are legal inside a JSON string.
        for chunk in response.iter_bytes():
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                yield from (bytes(line) for line in lines if line.strip())
            if len(pending) > MAX_ANSWER_BYTES:
                raise OutcomeUnknown(where, f"it has a line of over {MAX_ANSWER_BYTES >> 20} MiB")
    if pending.strip():
        yield bytes(pending)


def discard_export(transport: Transport, job: str) -> None:
    """A courtesy: the server drops its files in time anyway."""
    with suppress(ConnectorError):
        transport.request("DELETE", job)
