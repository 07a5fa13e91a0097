"""Apart from the client, so that catching the error does not import the slow-loading openai package."""

from connectors.failures import ConnectorError


class ModelError(ConnectorError):
    """The model gave no usable step. Prompts and replies hold patient data, so the message quotes neither."""
