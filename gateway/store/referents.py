"""What the references in a chart's resources name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import batched

from sqlalchemy import BindParameter, bindparam
from sqlmodel import Session, col, select

from fhir_mapping.exact_json import Json, decode
from fhir_mapping.references import Target, normalised, target_of
from gateway.store.tables import Alias, Version

_AT_ONCE = 500
_NAMES: BindParameter[str] = bindparam("names", expanding=True)
_ALIASES = select(Alias.alias, Alias.type, Alias.id).where(
    col(Alias.alias).in_(_NAMES), col(Alias.source) == bindparam("source")
)
_VERSIONS = select(Version).where(col(Version.id).in_(_NAMES), col(Version.source) == bindparam("source"))


class Referents:
    """Ask `load` for a whole page's references first; what is asked for later is fetched one at a time."""

    def __init__(self, session: Session, is_in_view: Callable[[Version], bool]) -> None:
        self._session = session
        self._is_in_view = is_in_view
        self._found: dict[tuple[str, str], Version | None] = {}
        self._decoded: dict[tuple[str, str], Json | None] = {}

    def version(self, source: str, reference: str) -> Version | None:
        self.load(source, [reference])
        return self._found[source, reference]

    def resource(self, source: str, reference: str) -> Json | None:
        if (source, reference) not in self._decoded:
            version = self.version(source, reference)
            self._decoded[source, reference] = decode(version.content) if version else None
        return self._decoded[source, reference]

    def load(self, source: str, references: Iterable[str]) -> None:
        unseen = {reference for reference in references if (source, reference) not in self._found}
        for some in batched(unseen, _AT_ONCE):
            targets = self._targets(source, some)
            held = self._held(source, [target.id for each in targets.values() for target in each])
            for reference, each in targets.items():
                found = [version for type, id in each for version in held[id] if type in ("", version.type)]
                self._found[source, reference] = found[0] if len(found) == 1 else None

    def _targets(self, source: str, references: Sequence[str]) -> dict[str, list[Target]]:
        aliased = defaultdict(list)
        names = [normalised(reference) for reference in references if reference.isprintable()]
        for alias in self._session.connection().execute(_ALIASES, {"source": source, "names": names}):
            aliased[alias.alias].append(Target(alias.type, alias.id))
        return {each: aliased[normalised(each)] or list(filter(None, [target_of(each)])) for each in references}

    def _held(self, source: str, ids: list[str]) -> dict[str, list[Version]]:
        held = defaultdict(list)
        names = [id for id in ids if id.isprintable()]
        for version in self._session.exec(_VERSIONS, params={"source": source, "names": names}) if names else ():
            if self._is_in_view(version) or (version.current and not version.record):
                held[version.id].append(version)
        return held
