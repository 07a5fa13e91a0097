"""The console's own addresses. Whatever a source called a thing, it stays one part of a path."""

import re
from urllib.parse import quote, urlencode

from fhir_mapping.pages.model import Citation

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def page_url(document: str, id: str) -> str:
    return f"/review/{quote(document, '')}/{quote(id, '')}"


def citation_url(citation: Citation, chart: str | None) -> str:
    if citation.type == "message":
        return f"/messages/{quote(citation.id, '')}"
    path = f"/patients/{chart}/resources/{quote(citation.type, '')}/{quote(citation.id, '')}"
    return with_query(path, source=citation.source, version=citation.version)


def with_query(path: str, /, **parameters: object) -> str:
    """Empty values are left out."""
    query = urlencode({name: value for name, value in parameters.items() if value}, doseq=True)
    return f"{path}{'&' if '?' in path else '?'}{query}" if query else path


def own_path(path: str, otherwise: str = "/") -> str:
    """So that a link to the console can never lead away from it."""
    return path if _OWN_PATH.fullmatch(path) else otherwise
