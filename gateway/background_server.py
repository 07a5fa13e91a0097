"""Serves an ASGI app from a thread, for as long as a `with` block lasts."""

import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn

from fhir_mapping.errors import ChartgateError

AsgiApp = Callable[..., Awaitable[None]]

# A response that never ends, such as an event stream, must not hold up the exit.
SECONDS_TO_FINISH_REQUESTS = 1


@contextmanager
def serve_in_background(app: AsgiApp, host: str = "127.0.0.1", port: int = 0, **options: Any) -> Iterator[int]:
    """Yield the port once the app is serving on it. Port 0 takes any free port. The options are uvicorn's."""
    config = uvicorn.Config(
        app, access_log=False, log_config=None, timeout_graceful_shutdown=SECONDS_TO_FINISH_REQUESTS, **options
    )
    with listen(host, port) as listener, _running(uvicorn.Server(config), listener):
        yield listener.getsockname()[1]


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ChartgateError(
            f"port {port} on {host}", f"cannot listen: {error.strerror}", "free that port or choose another"
        ) from error
    # Connections inherit this. Without it, a reply's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


@contextmanager
def _running(server: uvicorn.Server, listener: socket.socket) -> Iterator[None]:
    thread = threading.Thread(target=_run, args=(server, listener), name="http-server", daemon=True)
    thread.start()
    try:
        _wait_until_serving(server, thread)
        yield
    finally:
        server.should_exit = True
        thread.join()


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    # This is how uvicorn gives up on an app that fails to start; the waiting thread reports it.
    with suppress(SystemExit):
        server.run([listener])


def _wait_until_serving(server: uvicorn.Server, thread: threading.Thread) -> None:
    while not server.started:
        if not thread.is_alive():
            raise ChartgateError("HTTP server", "the application failed to start", "see the error logged before this")
        thread.join(timeout=0.005)
