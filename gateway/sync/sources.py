"""The names of sources. A server that the settings do not name goes by its URL."""

from fhir_mapping.errors import ChartgateError
from gateway.settings import Settings, base_url


def checked_url(url: str, option: str) -> str:
    try:
        return base_url(url)
    except ValueError:
        raise ChartgateError(option, "not a FHIR base URL", "give one like https://ehr.example.org/fhir") from None


def source_at(settings: Settings, url: str) -> str:
    url = checked_url(url, "--url")
    return next((name for name, source in settings.sources.items() if source.url == url), url)


def url_of(settings: Settings, source: str) -> str | None:
    """None for a source that is not a FHIR server."""
    if source in settings.sources:
        return settings.sources[source].url
    return source if source.startswith(("http://", "https://")) else None
