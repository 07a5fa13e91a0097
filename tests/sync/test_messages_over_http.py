from datetime import timedelta

import httpx
import pytest

from gateway.background_server import serve_in_background
from gateway.store.credentials.tokens import issue_token, revoke_tokens
from gateway.store.tables import Message, Token
from gateway.web.app import create_app
from tests.samples import OPERATOR, field_case, oru, rows, values


@pytest.fixture
def http(store):
    token = issue_token(store, OPERATOR, "lab", "feed", timedelta(days=1))
    headers = {"Authorization": f"Bearer {token}"}
    with (
        serve_in_background(create_app(store)) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers) as client,
    ):
        yield client


def test_a_batch_is_committed_and_each_message_is_acknowledged(store, http):
    batch = b"FHS|^~\\&\rBHS|^~\\&\r" + field_case(8).read_bytes() + b"MSH|^~\\&|||||||ORU^R01|BAD\rBTS|3\rFTS|1\r"
    answer = http.post("/api/messages", content=batch).text.split("\r")
    assert [segment for segment in answer if segment.startswith("MSA")] == [
        "MSA|AA|FC08A",
        "MSA|AA|FC08B",
        "MSA|AE|BAD",
    ]
    assert values(store, "700108") == ["141", "4.1"]


def test_nothing_under_api_is_open(store, http, clock):
    assert "/api/messages" in http.get("/openapi.json").json()["paths"]
    for method, path in (("POST", "/api/messages"), ("GET", "/api/messages"), ("GET", "/api/anything")):
        for header in ("", "Bearer wrong", "Basic bGFiOg=="):
            assert (
                http.request(method, path, content=oru(clock.now), headers={"Authorization": header}).status_code == 401
            )
    assert rows(store, Message) == []


def test_a_token_is_stored_hashed_and_ends_by_expiry_or_revocation(store, http, clock):
    assert http.headers["Authorization"].split()[1] not in repr(rows(store, Token))
    clock.advance(days=2)
    assert http.post("/api/messages", content=oru(clock.now)).status_code == 401
    clock.advance(days=-2)
    assert http.post("/api/messages", content=oru(clock.now)).status_code == 200
    revoke_tokens(store, OPERATOR, "lab")
    assert http.post("/api/messages", content=oru(clock.now)).status_code == 401


def test_empty_and_oversized_bodies_are_refused(http):
    assert [http.post("/api/messages", content=body).status_code for body in (b"\r\n", b"x" * (2**25 + 1))] == [
        400,
        413,
    ]
