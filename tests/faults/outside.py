"""The systems around the gateway, each of which can be made to fail."""

import json
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from gateway.background_server import serve_in_background
from gateway.demo.practice_ehr import PracticeEhr
from gateway.demo.practice_ehr.app import create_app
from gateway.demo.practice_ehr.behaviours import behaviour_named
from gateway.demo.practice_ehr.calls import BASE_PATH
from tests.services.servers import free_port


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


class Stub(ThreadingHTTPServer):
    """Keeps each request's path and body, and gives what `answer` makes for the path: status, content, headers."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.paths, self.bodies, self.url = answer, [], [], f"http://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def posted(self):
        return [json.loads(body) for body in self.bodies if body.endswith(b"}")]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(OSError):
            self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"] or 0)))
            self.server.paths.append(self.path)
            status, content, *headers = self.server.answer(self.path)
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_DELETE = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


def failing_model(random):
    def answer(_):
        if random.random() < 0.1:
            time.sleep(2)
        off_schema = b'{"choices": [{"message": {"content": "[]"}}]}'
        return random.choice([(500, b"{}"), (429, b"{}"), (200, b"<html>"), (200, off_schema)])

    return Stub(answer)
