"""A small FHIR R4 server held in memory, so that the demo needs nothing but Python."""

from collections.abc import Iterator
from contextlib import contextmanager

from gateway.background_server import serve_in_background
from gateway.demo.practice_ehr.app import BASE_PATH, create_app


@contextmanager
def practice_ehr() -> Iterator[str]:
    """Run an empty server and yield its base URL. It asks for no credentials, so it stays on loopback."""
    with serve_in_background(create_app(), host="127.0.0.1") as port:
        yield f"http://127.0.0.1:{port}{BASE_PATH}"
