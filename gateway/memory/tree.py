"""Reads any path of the tree: `/`, the list of patients, and all that is inside a chart."""

import re
from functools import partial
from posixpath import normpath

from sqlalchemy import func
from sqlmodel import Session, col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.pages.model import Manifest, Page
from fhir_mapping.wording import counted
from gateway.access.policy import Principal
from gateway.memory.chart_pages import chart_folder
from gateway.memory.nodes import ENTRIES_PER_MANIFEST, Folder, Node, Sheet
from gateway.store.directory import Listing, find_chart, id_range, listings
from gateway.store.store import Store
from gateway.store.tables import Record

_PAGE_NAME = re.compile(r"(.+?)(?:\.([1-9]\d{0,5}))?(?:\.md)?")
# A long list of patients is split by the first digits of their chart ids.
_ID_GROUP = re.compile(r"ids-[0-9a-f]+")


class NoSuchPath(ChartgateError):
    def __init__(self, path: str) -> None:
        super().__init__(path, "there is no such page or folder", "read the folder above it for what there is")


def read_path(store: Store, principal: Principal, path: str) -> Page | Manifest:
    path = normpath("/" + path.lstrip("/")).removesuffix("/manifest.md") or "/"
    names = path.split("/")[1:] if path != "/" else []
    below = [name for name in names[1:] if not _ID_GROUP.fullmatch(name)]
    if names[:1] == ["patients"] and below:
        chart, inside = find_chart(store, below[0]), below[1:]
        document = inside[0].partition(".")[0] if inside else ""
        with store.read_chart(principal, chart, document, page="/".join(inside)) as reader:
            return _render(chart_folder(reader), inside, path)
    with store.read(principal, "demographics", page=path) as session:
        return _render(Folder("", "Chartgate", str, lambda: [_patients(session, "patients", "")]), names, path)


def _render(node: Node, names: list[str], path: str) -> Page | Manifest:
    number = 1
    for name in names:
        parts = _PAGE_NAME.fullmatch(name)
        children = node.children() if parts and isinstance(node, Folder) else ()
        found = next((child for child in children if parts and child.name == parts[1]), None)
        if not (parts and found):
            raise NoSuchPath(path)
        node, number = found, int(parts[2] or 1)
    rendered = node.page(path, number) if isinstance(node, Sheet) else node.manifest(path)
    if rendered is None:
        raise NoSuchPath(path)
    return rendered


def _patients(session: Session, name: str, prefix: str) -> Folder:
    in_range = col(Record.chart).between(*id_range(prefix))

    def describe() -> str:
        charts = counted(session.exec(select(func.count(col(Record.chart).distinct())).where(in_range)).one(), "chart")
        return f"{charts} with ids from {prefix}" if prefix else charts

    def members() -> list[Node]:
        some = session.exec(select(Record.chart).where(in_range).distinct().limit(ENTRIES_PER_MANIFEST + 1)).all()
        if len(some) > ENTRIES_PER_MANIFEST:
            return [_patients(session, f"ids-{prefix}{digit:x}", f"{prefix}{digit:x}") for digit in range(16)]
        return [Folder(chart.id, chart.name, partial(_banner, chart), list) for chart in listings(session, prefix)]

    return Folder(name, "Patients", describe, members)


def _banner(chart: Listing) -> str:
    return f"{chart.name}, born {chart.birth_date}" if chart.birth_date else chart.name
