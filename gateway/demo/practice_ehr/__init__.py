"""A small FHIR R4 server held in memory, which can also keep Epic's or Oracle Health's documented rules."""

from collections.abc import Iterator
from contextlib import contextmanager

from gateway.background_server import serve_in_background
from gateway.demo.practice_ehr.app import create_app
from gateway.demo.practice_ehr.behaviours import behaviour_named
from gateway.demo.practice_ehr.calls import BASE_PATH
from gateway.demo.practice_ehr.ehr import PracticeEhr

__all__ = ["PracticeEhr", "running_ehr"]


@contextmanager
def running_ehr(behaviour: str = "plain", port: int = 0) -> Iterator[PracticeEhr]:
    """Run an empty server that behaves as `plain`, `epic` or `oracle`. It has no TLS, so it stays on loopback."""
    ehr = PracticeEhr(behaviour_named(behaviour))
    with serve_in_background(create_app(ehr), host="127.0.0.1", port=port) as bound_port:
        ehr.url = f"http://127.0.0.1:{bound_port}{BASE_PATH}"
        yield ehr
