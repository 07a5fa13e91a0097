"""A chart's resources, as their sources sent them."""

from collections.abc import Iterator

from sqlmodel import col, select

from fhir_mapping.exact_json import decode, encode
from fhir_mapping.placement import NOT_PULLED, RETRACTED, is_deleted
from fhir_mapping.references import references_in
from gateway.access.policy import Principal
from gateway.store.store import Store
from gateway.store.tables import Version


def export_chart(store: Store, principal: Principal, chart: str) -> Iterator[bytes]:
    """The chart's resources, then the shared ones that they name by id, such as Medications and notes' texts."""
    with store.read_chart(principal, chart, "", page="export") as reader:
        named: dict[tuple[str, str], None] = {}
        exported: set[tuple[str, str]] = set()

        def line(version: Version) -> bytes:
            resource = decode(version.content)
            named.update({(version.source, r): None for r in references_in(resource) if "?" not in r})
            exported.update((version.source, name) for name in _names_of(version))
            return _with_id(version, "id" in resource)

        yield from map(line, filter(_is_at_its_source, reader.stream()))
        while named:
            source, reference = key = named.popitem()[0]
            shared = None if key in exported else reader.referent(source, reference)
            exported_before = shared and (source, f"{shared.type}/{shared.id}") in exported
            exported.add(key)
            if shared and not exported_before:
                yield line(shared)


def export_shared(store: Store, principal: Principal) -> Iterator[bytes]:
    """The resources of no patient, such as the directory of practitioners. A Binary names none, but is someone's."""
    with store.read(principal, "other", page="export") as session:
        query = select(Version).where(Version.record == "", Version.type != "Binary", col(Version.current))
        for version in session.exec(query.execution_options(yield_per=500)):
            yield _with_id(version, "id" in decode(version.content))


def _is_at_its_source(version: Version) -> bool:
    """Not so for a tombstone, or for our own note of what was not pulled."""
    return version.section != NOT_PULLED and not (version.section == RETRACTED and is_deleted(decode(version.content)))


def _names_of(version: Version) -> tuple[str, str]:
    return f"{version.type}/{version.id}", f"urn:uuid:{version.id}"


def _with_id(version: Version, has_id: bool) -> bytes:
    """A resource that came with only a fullUrl gains that as its id, or nothing could refer to it."""
    return version.content if has_id else b'{"id":%b,%b' % (encode(version.id), version.content[1:])
