"""Sends messages over MLLP, one at a time, and waits for each reply."""

import socket
from collections import deque
from ssl import SSLContext

from connectors.failures import NotSent, OutcomeUnknown
from connectors.mllp.framing import Deframer, Frame, framed
from connectors.mllp.replies import Acknowledgement, acknowledgement_in
from fhir_mapping.v2 import read_header

_MAX_REPLY_BYTES = 2**20
_MAX_STRAY_REPLIES = 10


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

    def send(self, message: bytes) -> Acknowledgement:
        """The first reply that is about this message. Enhanced mode can leave a second one about the last."""
        control_id = read_header(message).control_id
        try:
            self._socket.sendall(framed(message))
            for _ in range(_MAX_STRAY_REPLIES):
                reply = acknowledgement_in(self._next_reply(), self._address)
                # A receiver that could not read the message cannot name it.
                if reply.control_id == control_id or not (reply.control_id or reply.is_acceptance):
                    return reply
        except OSError as error:
            raise OutcomeUnknown(self._address, f"no acknowledgement: {error.strerror or error}") from None
        raise OutcomeUnknown(self._address, "the acknowledgements are for other messages")

    def _next_reply(self) -> bytes:
        while not self._replies:
            if not (data := self._socket.recv(2**16)):
                raise ConnectionResetError("the connection was closed")
            self._replies += self._deframer.feed(data)
        return self._replies.popleft().content
