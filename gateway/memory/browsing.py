"""A place in a chart, together with the branches of the tree that lead to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fhir_mapping.pages.model import Manifest, Page
from gateway.access.policy import Principal
from gateway.memory.nodes import Folder
from gateway.memory.pages.chart import chart_folder
from gateway.memory.tree import MANIFEST, render
from gateway.store.directory import chart_path
from gateway.store.store import Store


@dataclass(frozen=True)
class Branch:
    path: str
    """From the chart."""
    title: str
    is_folder: bool
    is_on_the_way: bool
    branches: list[Branch]
    """Only of a folder that is on the way."""


@dataclass(frozen=True)
class Place:
    content: Page | Manifest
    tree: list[Branch]


def browse(store: Store, principal: Principal, chart_id: str, path: str) -> Place:
    names = [name for name in path.split("/") if name and name != MANIFEST]
    document = names[0].partition(".")[0] if names else ""
    with store.read_chart(principal, chart_id, document, page="/".join(names)) as chart:
        root = chart_folder(chart)
        content = render(root, names, "/".join([chart_path(chart_id), *names]))
        return Place(content, list(_branches(root, [name.partition(".")[0] for name in names], "")))


def _branches(folder: Folder, names: Sequence[str], above: str) -> Iterator[Branch]:
    for child in folder.children:
        path, is_named = above + child.file_name, child.name in names[:1]
        if not isinstance(child, Folder):
            yield Branch(path, child.title, False, is_named, [])
        elif is_named or (child.is_part and names and child.child(names[0])):
            # A path may leave out the parts that a long folder has been split into.
            yield Branch(path, child.title, True, True, list(_branches(child, names[is_named:], path)))
        else:
            yield Branch(path, child.title, True, False, [])
