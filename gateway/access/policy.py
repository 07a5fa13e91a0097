"""The one access policy. The store asks it before every read of a chart and every write."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from fhir_mapping.errors import ChartgateError
from gateway.access.roles import ROLES, Action, Role

_READ_ONLY_BY_NAME = ("accounts", "audit", "sources", "tokens")


@dataclass(frozen=True)
class Principal:
    name: str
    role: str
    chart: str | None = None
    """The only chart that this principal may touch, as for an agent's run."""
    site_role: Role | None = field(default=None, compare=False)
    """Needed only for a role that is not built in, or not as it is built in."""

    @property
    def grants(self) -> Role:
        return self.site_role or ROLES[self.role]

    def may(self, action: Action, document: str) -> bool:
        """Naming no document asks whether it may do this at all."""
        granted = self.grants.may.get(action, frozenset())
        is_covered = "*" in granted and not (action == "read" and document in _READ_ONLY_BY_NAME)
        return document in granted or is_covered or (not document and bool(granted))


GATEWAY = Principal("gateway", "gateway")


def holder_of(name: str, roles: Sequence[str], chart: str | None, without: Collection[Action] = ()) -> Principal:
    """Someone who may do what any of these built-in roles may."""
    may: dict[Action, frozenset[str]] = {}
    for role in roles:
        for action, documents in ROLES[role].may.items():
            if action not in without:
                may[action] = may.get(action, frozenset()) | documents
    return Principal(name, "+".join(roles), chart, Role(may))


class Refused(ChartgateError):
    def __init__(self, principal: Principal, action: Action, chart: str, document: str, cause: str) -> None:
        super().__init__(f"{action} {document}".strip(), cause)
        self.principal = principal
        self.action = action
        self.chart = chart
        self.document = document


def authorise(principal: Principal, action: Action, chart: str, document: str) -> None:
    """An empty `chart` stands for something that spans charts, such as the list of patients."""
    if principal.chart not in (None, chart):
        cause = f"this is outside the one chart that was granted, which is /patients/{principal.chart}"
        raise Refused(principal, action, chart, document, cause)
    if not principal.may(action, document):
        raise Refused(principal, action, chart, document, f"the role {principal.role} may not do this")
