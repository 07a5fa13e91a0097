"""The systems around the gateway, each of which can be made to fail."""

import time
from contextlib import ExitStack

from gateway.background_server import serve_in_background
from gateway.demo.practice_ehr import PracticeEhr
from gateway.demo.practice_ehr.app import create_app
from gateway.demo.practice_ehr.behaviours import behaviour_named
from gateway.demo.practice_ehr.calls import BASE_PATH
from tests.services.servers import free_port
from tests.services.stub import Stub


class Ehr(PracticeEhr):
    """It keeps its records while it is down."""

    def __init__(self):
        super().__init__(behaviour_named("plain"))
        self.port, self.serving = free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self.port}{BASE_PATH}"
        self.start()

    def start(self):
        self.serving.enter_context(serve_in_background(create_app(self), port=self.port))

    def close(self):
        self.serving.close()


def failing_model(random):
    def answer(_):
        if random.random() < 0.1:
            time.sleep(2)
        off_schema = b'{"choices": [{"message": {"content": "[]"}}]}'
        return random.choice([(500, b"{}"), (429, b"{}"), (200, b"<html>"), (200, off_schema)])

    return Stub(answer)
