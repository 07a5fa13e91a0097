"""TLS contexts, with or without client certificates."""

import ssl
from functools import cache
from pathlib import Path

from fhir_mapping.errors import ChartgateError


def server_context(certificate: Path | None, key: Path | None, trusted: Path | None) -> ssl.SSLContext:
    """With `trusted`, every client must show a certificate that it has signed."""
    context = _loaded(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), certificate, key, trusted)
    context.verify_mode = ssl.CERT_REQUIRED if trusted else ssl.CERT_NONE
    return context


def client_context(certificate: Path | None, key: Path | None, trusted: Path | None) -> ssl.SSLContext:
    """Without `trusted`, the server is checked against the system's authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if trusted else ssl.create_default_context()
    return _loaded(context, certificate, key, trusted)


@cache
def usual_client_context() -> ssl.SSLContext:
    """Shared, since reading the system's authorities takes longer than most requests."""
    return client_context(None, None, None)


def _loaded(
    context: ssl.SSLContext, certificate: Path | None, key: Path | None, trusted: Path | None
) -> ssl.SSLContext:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    files = ", ".join(str(file) for file in (certificate, key, trusted) if file)
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")
        if trusted:
            context.load_verify_locations(trusted)
    except OSError as error:
        raise ChartgateError(files, f"cannot be used for TLS: {error.strerror}", "give unencrypted PEM files") from None
    return context
