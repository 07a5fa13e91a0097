"""The console and the API."""

from gateway.settings.sections import Port, Section


class HttpSettings(Section):
    port: Port = 8000
