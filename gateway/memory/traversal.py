"""The one walk down the manifests. What chooses the branches is up to the caller."""

from collections.abc import Callable, Iterator, Sequence
from posixpath import dirname, join

from fhir_mapping.pages.model import Entry, Manifest, Page

Read = Callable[[str], Page | Manifest]
Choose = Callable[[Manifest], Sequence[Entry]]


def walk(read: Read, path: str, choose: Choose) -> Iterator[Page]:
    node = read(path)
    if isinstance(node, Manifest):
        for entry in choose(node):
            yield from walk(read, join(path, entry.name.rstrip("/")), choose)
        return
    yield node
    if node.continued_in:
        yield from walk(read, join(dirname(path), node.continued_in), choose)


def by_name(document: str, words: Sequence[str]) -> Choose:
    """Enter the document, then whatever has one of the words in its name, and read all that is below that."""

    def choose(manifest: Manifest) -> list[Entry]:
        _, is_inside, below = manifest.path.partition(f"/{document}")
        if not is_inside:
            return [entry for entry in manifest.entries if entry.name == f"{document}/"]
        return [entry for entry in manifest.entries if entry.is_part or any(w in below + entry.name for w in words)]

    return choose
