"""Sends messages over MLLP, one at a time, and waits for each reply."""

import socket
from collections import deque
from ssl import SSLContext

from connectors.failures import NotSent, OutcomeUnknown
from connectors.mllp.framing import Deframer, Frame, framed

_MAX_REPLY_BYTES = 2**20


class MllpClient:
    def __init__(self, host: str, port: int, tls: SSLContext | None = None, timeout: float = 30) -> None:
        self._address = f"{host}:{port}"
        self._deframer = Deframer(_MAX_REPLY_BYTES)
        self._replies: deque[Frame] = deque()
        try:
            plain = socket.create_connection((host, port), timeout)
            self._socket = tls.wrap_socket(plain, server_hostname=host) if tls else plain
        except OSError as error:
            raise NotSent(self._address, f"cannot connect: {error.strerror or error}") from None

    def close(self) -> None:
        self._socket.close()

    def send(self, message: bytes) -> bytes:
        try:
            self._socket.sendall(framed(message))
            while not self._replies:
                if not (data := self._socket.recv(2**16)):
                    raise ConnectionResetError("the connection was closed")
                self._replies += self._deframer.feed(data)
        except OSError as error:
            raise OutcomeUnknown(self._address, f"no acknowledgement: {error.strerror or error}") from None
        return self._replies.popleft().content
