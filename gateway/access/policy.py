"""The one access policy. The store asks it before every read of a chart and every write."""

from dataclasses import dataclass, field

from fhir_mapping.errors import ChartgateError
from gateway.access.roles import ROLES, Action, Role


@dataclass(frozen=True)
class Principal:
    name: str
    role: str
    chart: str | None = None
    """The only chart that this principal may touch, as for an agent's run."""
    site_role: Role | None = field(default=None, compare=False)
    """Needed only for a role that is not built in."""

    @property
    def grants(self) -> Role:
        return self.site_role or ROLES[self.role]

    def may(self, action: Action, document: str) -> bool:
        """Naming no document asks whether it may do this at all."""
        granted = self.grants.may.get(action, frozenset())
        return document in granted or "*" in granted or (not document and bool(granted))


GATEWAY = Principal("gateway", "gateway")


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
