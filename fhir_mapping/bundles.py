"""The resources in a FHIR JSON text, each exactly as it was sent."""

import re
from collections.abc import Iterator

import msgspec

from fhir_mapping.exact_json import Json
from fhir_mapping.outline import TOO_DEEP, BadResource, Outline, id_of, outline, read_head
from fhir_mapping.references import Target

MAX_BUNDLE_DEPTH = 8
_OUTCOME = re.compile(rb'"OperationOutcome"')


class Entry(msgspec.Struct, rename="camel", gc=False):
    resource: msgspec.Raw = msgspec.Raw()
    full_url: str = ""
    request: msgspec.Raw = msgspec.Raw()
    response: msgspec.Raw = msgspec.Raw()

    @property
    def is_outcome(self) -> bool:
        return (
            _OUTCOME.search(self.resource) is not None
            and read_head(self.resource, "")["resourceType"] == "OperationOutcome"
        )


class Link(msgspec.Struct):
    relation: str = ""
    url: str = ""


class Bundle(msgspec.Struct, rename="camel"):
    """Any resource decodes as this, so that a large bundle is scanned once."""

    resource_type: str = ""
    entry: list[Entry] = []
    link: list[Link] = []


_decode_bundle = msgspec.json.Decoder(Bundle).decode


def read_bundle(text: bytes | msgspec.Raw, where: str) -> Bundle:
    try:
        return _decode_bundle(text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if read_head(text, where)["resourceType"] == "Bundle":
            raise BadResource(where, f"not a valid Bundle ({error})") from None
        return Bundle()


def resources_in(text: bytes | msgspec.Raw, where: str, depth: int = 0) -> Iterator[Outline | BadResource]:
    """Outline a single resource or each entry of a bundle. A bad one is yielded too, so that the rest still load."""
    try:
        bundle = read_bundle(text, where)
        if bundle.resource_type != "Bundle":
            yield outline(read_head(text, where), _compact(text, where), where)
        elif depth == MAX_BUNDLE_DEPTH:
            yield BadResource(where, f"bundles are nested more than {MAX_BUNDLE_DEPTH} deep")
        else:
            yield from entries_of(bundle.entry, where, depth)
    except BadResource as error:
        yield error


def entries_of(entries: list[Entry], where: str, depth: int = 0) -> Iterator[Outline | BadResource]:
    """Patients come first, so that what belongs to them can be judged by who they are."""
    heads: list[tuple[Json, Entry, str]] = []
    for number, entry in enumerate(entries, 1):
        place = f"{where}, entry {number}"
        try:
            if not entry.resource:
                raise BadResource(place, "the entry holds no resource")
            heads.append((read_head(entry.resource, place), entry, place))
        except BadResource as error:
            yield BadResource(*error.args)
    full_urls = {
        entry.full_url: Target(head["resourceType"], resource_id)
        for head, entry, _ in heads
        if entry.full_url and isinstance(resource_id := id_of(head, entry.full_url), str)
    }
    full_urls |= {"/".join(target): target for url, target in full_urls.items() if "://" in url}
    for head, entry, place in sorted(heads, key=lambda item: item[0]["resourceType"] != "Patient"):
        if head["resourceType"] == "Bundle":
            yield from resources_in(entry.resource, place, depth + 1)
            continue
        if head["resourceType"] == "OperationOutcome":  # A saved search's remarks are not part of anyone's record.
            continue
        try:
            yield outline(head, _compact(entry.resource, place), place, entry.full_url, full_urls)
        except BadResource as error:
            yield error


def _compact(text: bytes | msgspec.Raw, where: str) -> bytes:
    """Drop the space between tokens and touch nothing else, least of all the numbers."""
    try:
        return msgspec.json.format(text, indent=-1)
    except RecursionError:
        raise BadResource(where, TOO_DEEP) from None
