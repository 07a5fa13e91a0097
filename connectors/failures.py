"""How a request to another system can fail. The outbox acts on the difference."""

from fhir_mapping.errors import ChartgateError


class ConnectorError(ChartgateError):
    """Another system did not do what was asked."""


class NotSent(ConnectorError):
    """It certainly had no effect, and may work later."""


class Declined(ConnectorError):
    """The other system said no, and would say so again."""


class OutcomeUnknown(ConnectorError):
    """It may or may not have taken effect."""
