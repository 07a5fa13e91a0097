"""A gateway's HTTP front, the people and programs that call it, and a case for them to work on."""

import re
import ssl
from datetime import timedelta

import httpx

from connectors.contracts import Citation, Line, heading
from gateway.store.credentials.sign_ins import Person, sign_in_link
from gateway.store.credentials.tokens import issue_token
from gateway.store.directory import find_chart
from gateway.store.pages import append_page
from gateway.store.store import Store
from gateway.web.server import http_server
from skills.contract import Writing
from tests.paging.happenings import AGENT
from tests.samples import OPERATOR, load, oru, patient, pid, potassium, receive

PASSWORD = "correct horse battery"
CITED = Citation("files", "Observation", "k1", 1)
LINES = (Line("Potassium 6.8 mmol/L", (CITED,)), heading("Plan"), Line("Repeat it", style="text"))
# Loading the system's authorities for each client would take longer than most tests.
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Hospital:
    def __init__(self, stack, home, clock):
        self._stack = stack
        self.store = stack.enter_context(Store(home, clock))
        self.url = f"http://127.0.0.1:{stack.enter_context(http_server(self.store, 0))}"

    def stranger(self, **headers):
        client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, verify=_NO_AUTHORITIES, timeout=30)
        return self._stack.enter_context(client)

    def link(self, *roles, record=""):
        return sign_in_link(self.store, OPERATOR, self.url, Person(f"The {roles[0]}", roles, record))

    def person(self, *roles, record=""):
        """Signed in. `csrf` is what their forms carry."""
        client = self.stranger()
        client.get(self.link(*roles, record=record))
        client.csrf = client.headers["X-CSRF-Token"] = client.get("/api/me").json()["csrf_token"]
        return client

    def program(self, role, record="", **scope):
        token = issue_token(self.store, OPERATOR, role, role, timedelta(days=1), record, **scope)
        return self.stranger(Authorization=f"Bearer {token}")

    def write(self, document, title="Critical potassium", priority="emergency", key="k", lines=LINES, of="ada", **more):
        writing, chart = Writing(document, title, lines, priority, key, **more), find_chart(self.store, of)
        return self.store.write(lambda transaction: append_page(transaction, AGENT, chart, writing, ""))

    def with_a_case(self):
        """Ada has a critical result, with all that an agent writes about one, and a held message. Bea has nothing."""
        load(self.store, patient(), potassium(value="6.8"), patient("bea", "1002", "Other"))
        self.ada, self.bea = find_chart(self.store, "ada"), find_chart(self.store, "bea")
        documents = ("alerts", "triage", "drafts", "proposals", "population", "plans", "appointments")
        self.pages = {document: self.write(document) for document in documents}
        (receipt,) = receive(self.store, oru(self.store.clock(), "4.4", patient_segment=pid(born="19990101")))
        self.held = receipt.message
        return self


def with_password(client, username, password=PASSWORD, **fields):
    (csrf,) = re.findall(r'name="csrf" value="(\w+)"', client.get("/sign-in").text)
    return client.post("/sign-in", data={"username": username, "password": password, "csrf": csrf, **fields})


def titles(answer):
    return [item["title"] for item in answer.raise_for_status().json()["items"]]
