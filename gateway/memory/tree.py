"""Reads any path of the tree: `/`, the list of patients, and all that is inside a chart."""

import re
from collections.abc import Sequence
from dataclasses import replace
from posixpath import normpath

from sqlmodel import Session

from fhir_mapping.errors import NotFound
from fhir_mapping.pages.model import Manifest, Page
from gateway.access.policy import Principal
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.memory.pages.chart import chart_folder
from gateway.memory.pages.guidelines import guidelines_folder
from gateway.memory.pages.patients import root_folder
from gateway.store.directory import find_chart, group_name
from gateway.store.store import Store
from skills.guidelines import GUIDELINES

MANIFEST = "manifest.md"

_PAGE_NAME = re.compile(r"(.+?)(?:\.([1-9]\d{0,5}))?(?:\.md)?")
_ID_GROUP = re.compile(group_name("[0-9a-f]+"))


class NoSuchPath(NotFound):
    def __init__(self, path: str) -> None:
        super().__init__(path, "there is no such page or folder", "read the folder above it for what there is")


def read_path(store: Store, principal: Principal, path: str) -> Page | Manifest:
    path = normpath("/" + path.lstrip("/")).removesuffix(f"/{MANIFEST}") or "/"
    names = path.split("/")[1:] if path != "/" else []
    below = [name for name in names[1:] if not _ID_GROUP.fullmatch(name)]
    if names[:1] == ["patients"] and below:
        chart, inside = find_chart(store, below[0]), below[1:]
        document = inside[0].partition(".")[0] if inside else ""
        with store.read_chart(principal, chart, document, page="/".join(inside)) as reader:
            return render(chart_folder(reader), inside, path)
    # Guidelines are about nobody, so a reader who is kept to one chart may read them too.
    document, chart = (
        (GUIDELINES.name, principal.chart or "") if names[:1] == [GUIDELINES.name] else ("demographics", "")
    )
    with store.read(principal, document, chart, page=path) as session:
        return render(top_folder(store, session), names, path)


def top_folder(store: Store, session: Session) -> Folder:
    root = root_folder(session)
    return replace(root, members=lambda: [*root.members(), guidelines_folder(store.tables)])


def render(node: Node, names: Sequence[str], path: str) -> Page | Manifest:
    """What lies at `names` below `node`."""
    number = 1
    for name in names:
        parts = _PAGE_NAME.fullmatch(name)
        found = node.child(parts[1]) if parts and isinstance(node, Folder) else None
        if not (parts and found):
            raise NoSuchPath(path)
        node, number = found, int(parts[2] or 1)
    rendered = node.page(path, number) if isinstance(node, Sheet) else node.manifest(path)
    if rendered is None:
        raise NoSuchPath(path)
    return rendered
