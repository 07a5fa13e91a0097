import json
from contextlib import ExitStack

import httpx
import pytest
from fastapi import FastAPI, Request, Response

from gateway.background_server import serve_in_background
from gateway.review.paging.sending import page_what_is_due
from gateway.store.store import Store
from gateway.web.app import create_app

SECRET = "a secret of enough length"
PUBLIC_URL = "https://chartgate.invalid"


class Receiver:
    """A paging system, with a webhook for each recipient."""

    def __init__(self):
        self.requests, self.statuses, self.on_page = [], {}, lambda body: None
        self.app = FastAPI()
        self.app.post("/{recipient}")(self._take)

    async def _take(self, recipient: str, request: Request):
        self.requests.append((request.headers, body := await request.body()))
        self.on_page(json.loads(body))
        return Response(status_code=self.statuses.get(recipient, 204), headers={"Location": "/elsewhere"})


class Site:
    def __init__(self, home, clock, receiver, stack):
        self.home, self.clock, self.receiver, self._stack = home, clock, receiver, stack

    def configure(self, settings="", **recipients):
        """Write the settings and start afresh. The fallback is `desk`."""
        text = f'[paging]\npublic_url = "{PUBLIC_URL}"\nfallback = "desk"\n{settings}\n'
        for name, more in ({"desk": ""} | recipients).items():
            text += f'[paging.recipients.{name}]\nurl = "{self.receiver.url}/{name}"\nsecret = "{SECRET}"\n{more}\n'
        self.home.settings_file.write_text(text)
        return self.restart()

    def restart(self):
        self.store = self._stack.enter_context(Store(self.home, self.clock))
        return self.store

    def pages(self, **later):
        """What the receiver gets from one turn of the chore."""
        self.clock.advance(**later)
        before = len(self.receiver.requests)
        page_what_is_due(self.store)
        bodies = [json.loads(body) for _, body in self.receiver.requests[before:]]
        return sorted(bodies, key=lambda body: (body["recipient"], body["id"]))

    def paged(self, **later):
        return [body["recipient"] for body in self.pages(**later)]

    def web(self):
        port = self._stack.enter_context(serve_in_background(create_app(self.store)))
        client = self._stack.enter_context(httpx.Client(trust_env=False))
        return lambda method, url: client.request(method, url.replace(PUBLIC_URL, f"http://127.0.0.1:{port}"))


@pytest.fixture(scope="package")
def listening():
    receiver = Receiver()
    with serve_in_background(receiver.app) as port:
        receiver.url = f"http://127.0.0.1:{port}"
        yield receiver


@pytest.fixture
def receiver(listening):
    listening.requests, listening.statuses, listening.on_page = [], {}, lambda body: None
    return listening


@pytest.fixture
def site(database, migrated_home, clock, receiver):
    with ExitStack() as stack:
        yield Site(migrated_home, clock, receiver, stack)
