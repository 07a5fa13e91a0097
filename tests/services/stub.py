"""An HTTP server that answers whatever a test tells it to, however wrong."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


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
