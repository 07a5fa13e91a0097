"""The HTTP listener of a running gateway."""

from collections.abc import Iterator
from contextlib import contextmanager

from connectors.tls import server_context
from gateway.background_server import serve_in_background
from gateway.store.store import Store
from gateway.web.app import create_app


@contextmanager
def http_server(store: Store, port: int) -> Iterator[int]:
    """Yields the port. Event streams end first, since the server waits for every response."""
    settings, app = store.settings.http, create_app(store)
    tls = server_context(**dict(settings.tls)) if settings.tls else None
    with serve_in_background(
        *(app, settings.host, port),
        ssl_context_factory=tls and (lambda *_: tls),
        forwarded_allow_ips=list(map(str, settings.proxies)),
        server_header=False,
    ) as port:
        try:
            yield port
        finally:
            app.state.is_closing = True
