"""Which format a file is in, and its records."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO
from unicodedata import normalize

from connectors.files import UnreadableFile
from connectors.wearables.archives import Member, members_of
from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables import apple_health, fitbit, plain_csv
from fhir_mapping.wearables.csv_tables import find_table
from fhir_mapping.wearables.json_records import records_in
from fhir_mapping.wearables.open_mhealth import read_data_points
from fhir_mapping.wearables.samples import Item, NotCharted, Setting

Reader = Callable[[IO[bytes], str, Setting], Iterator[Item]]

MAX_TEXT_BYTES = 128 * 2**20
"""For JSON and CSV, which are read whole."""

_CHUNK_BYTES = 2**18
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# These hold many tables whose columns only look like ours, such as the temperature of the device itself.
_MAKERS_FOLDERS = {"Takeout", "Fitbit", "MyFitbitData", "apple_health_export"}
_FITBIT_JSON = re.compile(rb'\s*\[\s*(\]|\{.*"(dateTime|logId)")', re.DOTALL)


def reader_for(member: Member, was_named: bool) -> Reader | None:
    with member.opened() as stream:
        start = stream.read(2**16).removeprefix(BOM_UTF8)
    kind, first = fitbit.kind_of_file(member.path.name), start.lstrip()[:1]
    if first == b"<":
        return _apple_health if apple_health.ROOT in start else None
    if member.path.suffix.lower() in _TABLE_SUFFIXES and first != b"{":
        is_makers = not (was_named or _MAKERS_FOLDERS.isdisjoint(member.path.parts))
        return _table_reader(kind, normalize("NFKC", start.decode(errors="replace")), str(member.path), is_makers)
    if first in (b"{", b"[") and b'"schema_id"' in start and b'"resourceType"' not in start:
        return _open_mhealth
    return partial(_fitbit_json, kind) if _FITBIT_JSON.match(start) else None


def holds_wearable_data(path: Path) -> bool:
    with ExitStack() as open_archives, suppress(ChartgateError):
        return any(reader_for(member, was_named=True) for member in members_of(path, open_archives))
    return False


def _table_reader(kind: str, start: str, where: str, is_makers: bool) -> Reader | None:
    if fitbit.may_have_written(kind, start) and find_table(start, where, partial(fitbit.are_headings, kind)):
        return partial(_fitbit_csv, kind)
    if start.startswith("timestamp," if is_makers else fitbit.UNCHARTED_HEADINGS):
        return partial(_uncharted_csv, kind)
    return _plain_csv if not is_makers and find_table(start, where, plain_csv.are_headings) else None


def _apple_health(stream: IO[bytes], where: str, setting: Setting) -> Iterator[Item]:
    return apple_health.read_export(iter(partial(stream.read, _CHUNK_BYTES), b""), where, setting)


def _open_mhealth(stream: IO[bytes], where: str, setting: Setting) -> Iterator[Item]:
    return read_data_points(records_in(_whole(stream, where), where), where, setting)


def _fitbit_json(kind: str, stream: IO[bytes], where: str, setting: Setting) -> Iterator[Item]:
    return fitbit.read_json(kind, _whole(stream, where), where, setting)


def _fitbit_csv(kind: str, stream: IO[bytes], where: str, setting: Setting) -> Iterator[Item]:
    if table := find_table(_text(stream, where), where, partial(fitbit.are_headings, kind)):
        yield from fitbit.read_csv(kind, table, setting)


def _plain_csv(stream: IO[bytes], where: str, setting: Setting) -> Iterator[Item]:
    if table := find_table(_text(stream, where), where, plain_csv.are_headings):
        yield from plain_csv.read_table(table, setting)


def _uncharted_csv(kind: str, stream: IO[bytes], where: str, _: Setting) -> Iterator[Item]:
    return (NotCharted(kind) for row in _whole(stream, where).splitlines()[1:] if row.strip())


def _whole(stream: IO[bytes], where: str) -> bytes:
    if len(content := stream.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise UnreadableFile(where, f"JSON or CSV of over {MAX_TEXT_BYTES >> 20} MiB", "split it")
    return content.removeprefix(BOM_UTF8)


def _text(stream: IO[bytes], where: str) -> str:
    try:
        return normalize("NFKC", _whole(stream, where).decode())
    except UnicodeDecodeError:
        raise UnreadableFile(where, "the text is not UTF-8", "save it as CSV UTF-8") from None
