"""What one server can do: its CapabilityStatement, and the vendor's profile for what that leaves unsaid."""

from importlib.resources import files

import msgspec

from fhir_mapping.exact_json import Json
from fhir_mapping.notes import NoteRules

_CORE_TYPES = {
    *("AllergyIntolerance", "Condition", "DiagnosticReport", "DocumentReference", "Encounter", "Immunization"),
    *("MedicationRequest", "Observation", "Procedure"),
}
# These can be searched by patient, but are not part of one patient's record.
_NOT_IN_A_CHART = {"AuditEvent", "Contract", "Group", "Patient", "Person", "ResearchSubject", "Subscription"}


class OutcomeCodes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A vendor's own numbers in OperationOutcome.issue.details."""

    no_results: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()
    page_expired: frozenset[str] = frozenset()


class Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    recognised_by: dict[str, tuple[str, ...]] = {}
    sandbox_url: str = ""
    sandbox_patients: tuple[str, ...] = ()
    lists_patients: bool = True
    searches_by_update: bool = True
    requests_per_second: float = 200
    page_size: int = 200
    types: tuple[str, ...] = ()
    """Those to pull. Empty is all that the server can search by patient."""
    categories: dict[str, tuple[str, ...]] = {}
    """For the types that can only be searched one category at a time."""
    optional_categories: dict[str, tuple[str, ...]] = {}
    outcome_codes: OutcomeCodes = OutcomeCodes()
    notes: NoteRules = NoteRules()
    invalid_client: tuple[str, ...] = ("check the client id, and that the server has your key or secret",)


PROFILES = msgspec.toml.decode((files("connectors.fhir") / "profiles.toml").read_bytes(), type=dict[str, Profile])


class Capabilities:
    def __init__(self, statement: Json) -> None:
        server = next(rest for rest in statement["rest"] if rest.get("mode", "server") == "server")
        self._resources = {resource["type"]: resource for resource in server.get("resource", ())}
        self._server = server
        self.fhir_version = str(statement.get("fhirVersion", ""))
        self.profile = _recognised(statement)

    def offers(self, resource_type: str, interaction: str) -> bool:
        return interaction in _names(self._resources.get(resource_type, {}), "interaction", "code")

    def can_search(self, resource_type: str, parameter: str) -> bool:
        if resource_type not in self._resources:
            return False
        return any(parameter in _names(part, "searchParam") for part in (self._resources[resource_type], self._server))

    @property
    def has_history(self) -> bool:
        return "history-system" in _names(self._server, "interaction", "code")

    @property
    def has_export(self) -> bool:
        parts = (self._server, self._resources.get("Group", {}))
        return any(name.endswith("export") for part in parts for name in _names(part, "operation"))

    def patient_types(self, profile: Profile) -> list[str]:
        """The core types are tried whatever the server declares, so that a chart never lacks them unawares."""
        candidates = profile.types or sorted((self._resources.keys() | _CORE_TYPES) - _NOT_IN_A_CHART)
        return [name for name in candidates if name in _CORE_TYPES or self.can_search(name, "patient")]

    def token_url(self) -> str | None:
        """Where servers older than `.well-known/smart-configuration` give it."""
        extensions = self._server.get("security", {}).get("extension", ())
        uris = (uri for extension in extensions for uri in extension.get("extension", ()))
        return next((uri.get("valueUri") for uri in uris if uri.get("url") == "token"), None)


def _names(part: Json, field: str, key: str = "name") -> set[str]:
    return {item.get(key, "") for item in part.get(field, ())}


def _recognised(statement: Json) -> str:
    marks = {"software": statement.get("software", {}).get("name", ""), "publisher": statement.get("publisher", "")}
    for name, profile in PROFILES.items():
        if any(marks[mark].startswith(values) for mark, values in profile.recognised_by.items()):
            return name
    return "standard"
