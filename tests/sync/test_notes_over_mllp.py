from base64 import b64decode
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from connectors.mllp.server import Limits, Reply, serve_mllp
from fhir_mapping.v2 import acknowledge, convert, read_header
from gateway.access.policy import Principal
from gateway.background_server import listen
from gateway.review.approving import Approval, approve
from gateway.settings.exchange import DestinationSettings
from gateway.sync.push.outbox import file_what_is_due
from tests.samples import notes, oru, receive, run_agents
from tests.services.servers import free_port

AWKWARD_NAME = Principal("Dr Zoë O|Neil^~\\&", "clinician")


@pytest.fixture
def send(store, clock, sandbox):
    def send(port, message="MDM", authority="HOSP&2.999.1&ISO"):
        to = DestinationSettings(host="127.0.0.1", port=port, processing="test", authority=authority, message=message)
        store.settings.destinations["records"] = to
        receive(store, oru(clock.now))
        run_agents(store, sandbox)
        approve(store, AWKWARD_NAME, "drafts", notes(store)[0].page.id, Approval())
        for _ in range(3):
            file_what_is_due(store)
            clock.advance(hours=1)
        return notes(store)[0].filing

    return send


@pytest.fixture
def receiver(clock):
    with ExitStack() as stack:

        def receiver(code, received, change=lambda header: header):
            def prepare(frame):
                received.append(frame.content)
                return change(read_header(frame.content))

            def answer(headers):
                return [[Reply(acknowledge(header, code, now=clock.now, control_id="1"))] for header in headers]

            socket = stack.enter_context(listen("127.0.0.1", 0))
            stack.enter_context(
                serve_mllp(socket, SimpleNamespace(prepare=prepare, answer=answer), Limits(2**20, 0.5, 5), None)
            )
            return socket.getsockname()[1]

        yield receiver


@pytest.mark.parametrize(("message", "structure"), [("MDM", "MDM_T02"), ("ORU", "ORU_R01")])
def test_hapis_server_accepts_the_note(send, hapi_v2_server, message, structure):
    filing = send(hapi_v2_server.port, message)
    assert (filing.state, filing.problem) == ("filed", "")
    assert (structure, filing.page) in hapi_v2_server.accepted()


def test_the_note_names_the_right_patient_and_its_text_stays_text(send, receiver):
    received = []
    assert send(receiver("CA", received)).state == "filed"
    (message,) = received
    (part,) = convert(message).patients
    assert part.identity.numbers == (("urn:oid:2.999.1", "1001"),)
    (document,) = (change.apply(None) for change in part.changes if change.type == "DocumentReference")
    assert f"Approved by {AWKWARD_NAME.name} on" in b64decode(document["content"][0]["attachment"]["data"]).decode()


@pytest.mark.parametrize(
    ("code", "change", "state"),
    [("AE", None, "declined"), ("AR", None, "declined"), ("AA", lambda _: read_header(b""), "unknown")],
)
def test_a_refusal_or_an_answer_to_something_else_is_not_followed_by_a_resend(send, receiver, code, change, state):
    received = []
    assert (send(receiver(code, received, change or (lambda header: header))).state, len(received)) == (state, 1)


def test_a_receiver_that_is_down_is_tried_again(send):
    filing = send(free_port())
    assert (filing.state, filing.attempts) == ("waiting", 3)


def test_nothing_goes_to_a_system_that_has_no_number_for_the_patient(send):
    assert send(free_port(), authority="ELSEWHERE") is None
