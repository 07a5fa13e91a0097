import shutil
import socket
import subprocess
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from hashlib import sha256
from itertools import pairwise

import pytest

from connectors.failures import ConnectorError
from connectors.mllp.client import MllpClient
from connectors.mllp.framing import framed
from connectors.tls import client_context
from fhir_mapping.errors import ChartgateError
from gateway.settings import load_settings
from gateway.store.database import StoreUnavailable
from gateway.store.store import Store
from gateway.store.tables import Message
from gateway.sync.hl7v2 import inbox
from gateway.sync.hl7v2.listener import mllp_listener
from tests.samples import (
    alerts,
    charts,
    field_case,
    field_case_messages,
    hl7,
    oru,
    pid,
    resources,
    rows,
    values,
)
from tests.services.availability import missing


class Listener:
    def __init__(self, store, port):
        self.store, self.port = store, port

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=20)

    def exchange(self, *chunks):
        """The segments of all replies, once the listener has seen the end of the stream."""
        with self.connect() as connection, connection.makefile("rb") as replies:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            for chunk in chunks:
                connection.sendall(chunk)
            connection.shutdown(socket.SHUT_WR)
            return replies.read().decode().split("\r")

    def answers(self, *messages):
        return [segment[4:] for segment in self.exchange(*map(framed, messages)) if segment.startswith("MSA")]


@pytest.fixture
def listen(home, clock):
    with ExitStack() as stack:

        def listen(settings=""):
            home.settings_file.write_text(f"[mllp]\n{settings}")
            store = stack.enter_context(Store(home, clock))
            return Listener(store, stack.enter_context(mllp_listener(store, 0)))

        yield listen


@pytest.mark.parametrize("cuts", [[], range(1, 700), [1, 174, 197]], ids=["whole", "bytewise", "awkward"])
def test_three_frames_however_they_are_cut(listen, cuts):
    listener, stream = listen(), field_case(3).read_bytes()
    replies = listener.exchange(*(stream[start:end] for start, end in pairwise([0, *cuts, None])))
    assert [segment for segment in replies if segment.startswith("MSA")] == [f"MSA|AA|FC03{x}" for x in "ABC"]
    assert "".join(replies).count("\x0b") == "".join(replies).count("\x1c") == 3
    assert resources(listener.store, "700131", "Patient")[0]["name"][0]["given"] == ["Zoë"]
    assert len(charts(listener.store)) == 3


def test_a_large_attachment(listen):
    listener = listen()
    assert listener.answers(*field_case_messages(14)) == ["AA|FC14"]
    (document,) = resources(listener.store, "700114", "DocumentReference")
    assert sha256(b64decode(document["content"][0]["attachment"]["data"])).hexdigest().startswith("1f26018f408a3fff")


def test_a_resend_is_applied_once_and_a_reused_control_id_is_a_new_message(listen, clock):
    listener, first = listen(), oru(clock.now, "4.0", control_id="X")
    assert listener.answers(first, first, oru(clock.now, "4.5", order="F2", control_id="X"), first) == ["AA|X"] * 4
    assert (values(listener.store, "1001"), len(rows(listener.store, Message))) == (["4.0", "4.5"], 2)


def test_held_and_unmapped_messages_do_not_block_the_queue_and_unreadable_ones_say_why(listen, clock):
    listener = listen()
    replies = listener.exchange(
        framed(hl7("ADT^A04", clock.now, pid(), control_id="1")),
        framed(oru(clock.now, "4.0", patient_segment=pid(born="20000101"), control_id="2")),
        framed(hl7("BAR^P01", clock.now, pid(), control_id="3")),
        framed(oru(clock.now, "4.0", patient_segment="PID|1", control_id="4")),
        framed(b"\xff\0 not a message"),
    )
    assert [segment[4:] for segment in replies if segment.startswith("MSA")] == ["AA|1", "AA|2", "AA|3", "AE|4", "AR|"]
    errors = [segment for segment in replies if segment.startswith("ERR")]
    assert errors[0].startswith("ERR||PID^1^3|101^")
    assert "no patient record number" in errors[0]
    kept = sorted(rows(listener.store, Message), key=lambda message: message.id)
    assert [message.state for message in kept] == ["charted", "held", "unmapped", "failed", "failed"]


@pytest.mark.parametrize(
    ("modes", "one", "as_requested"),
    [
        ("|", "AA", "AA"),
        ("AL|NE", "CA", "CA"),
        ("AL|AL", "CA", "CA AA"),
        ("NE|AL", "AA", "AA"),
        ("NE|NE", "AA", ""),
        ("ER|ER", "AA", ""),
    ],
)
def test_enhanced_acknowledgements(listen, clock, modes, one, as_requested):
    good = oru(clock.now, "4.0", header_tail=f"P|2.5.1|||{modes}")
    for settings, expected in (("", one), ('acknowledgements = "as-requested"', as_requested)):
        assert [answer[:2] for answer in listen(settings).answers(good)] == expected.split()


def test_an_error_in_enhanced_mode_is_a_commit_error(listen, clock):
    bad = oru(clock.now, "4.0", patient_segment="PID|1", header_tail="P|2.5.1|||ER|AL", control_id="1")
    assert listen('acknowledgements = "as-requested"').answers(bad) == ["CE|1"]


def test_what_is_not_committed_is_not_accepted(listen, clock, monkeypatch):
    listener, message = listen(), oru(clock.now, control_id="1")

    def fail(work):
        raise StoreUnavailable("the database", "disk full")

    with monkeypatch.context() as patch:
        patch.setattr(listener.store, "write", fail)
        assert listener.answers(message) == ["AR|1"]
    assert listener.answers(message) == ["AA|1"]


def test_a_fault_of_ours_in_one_message_costs_no_other_and_logs_no_content(listen, clock, monkeypatch, capsys):
    plan = inbox._plan

    def faulty(charting, settings, incoming):
        if incoming.header.control_id == "2" and not isinstance(incoming.conversion, Exception):
            raise KeyError("Quill")
        return plan(charting, settings, incoming)

    monkeypatch.setattr(inbox, "_plan", faulty)
    messages = [framed(oru(clock.now, f"4.{n}", order=f"F{n}", control_id=str(n))) for n in (1, 2, 3)]
    listener = listen()
    assert [s[4:6] for s in listener.exchange(b"".join(messages)) if s.startswith("MSA")] == ["AA", "AE", "AA"]
    assert values(listener.store, "1001") == ["4.1", "4.3"]
    assert "Quill" not in capsys.readouterr().err


def test_order_is_kept_on_each_of_many_connections(database, listen, clock):
    listener = listen()

    def send(number):
        messages = [oru(clock.now, f"4.{n}", patient_segment=pid(f"1{number}"), control_id=f"C{n}") for n in range(10)]
        return listener.answers(*messages)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(send, range(8))) == [[f"AA|C{n}" for n in range(10)]] * 8
    assert [values(listener.store, f"1{number}") for number in range(8)] == [["4.9"]] * 8


def test_an_oversized_frame_is_refused_and_the_next_is_taken(listen, clock):
    huge = hl7("ORU^R01", clock.now, pid(), "NTE|1||" + "x" * 2**25, control_id="big")
    assert listen().answers(huge, oru(clock.now, control_id="small")) == ["AR|big", "AA|small"]


def test_idle_and_surplus_connections_are_closed(listen, clock):
    with listen("idle_seconds = 0.2").connect() as idle:
        assert idle.recv(1) == b""
    listener = listen("max_connections = 1")
    with closing(MllpClient("127.0.0.1", listener.port)) as first:
        assert first.send(oru(clock.now)).is_acceptance
        with closing(MllpClient("127.0.0.1", listener.port)) as second, pytest.raises(ConnectorError):
            second.send(oru(clock.now))


@pytest.mark.parametrize(("processing", "expected"), [("production", ["AA", "AR"]), ("test", ["AR", "AA"])])
def test_a_listener_for_one_environment_refuses_the_other(listen, clock, processing, expected):
    listener = listen(f'processing = "{processing}"')
    messages = [oru(clock.now, header_tail=f"{code}|2.5.1") for code in "PT"]
    assert [answer[:2] for answer in listener.answers(*messages)] == expected
    assert alerts(listener.store) == []


@pytest.mark.parametrize(("settings", "lack"), [("", "processing"), ('processing = "test"', "tls")])
def test_settings_that_would_open_the_listener_carelessly_are_refused(home, settings, lack):
    home.settings_file.write_text(f'[mllp]\nhost = "0.0.0.0"\n{settings}')
    with pytest.raises(ChartgateError, match=lack):
        load_settings(home)


@pytest.fixture
def certificates(tmp_path):
    def self_signed(name):
        certificate, key = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", "req", *options.split(), "-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    if not shutil.which("openssl"):
        missing("openssl is not installed")
    return [self_signed(name) for name in ("server", "laboratory", "stranger")]


def test_tls_and_mutual_tls(listen, clock, certificates, chartgate, tmp_path):
    server, laboratory, stranger = certificates
    tls = f'[mllp.tls]\ncertificate = "{server[0]}"\nkey = "{server[1]}"\n'

    def is_taken(listener, context):
        try:
            with closing(MllpClient("127.0.0.1", listener.port, context, timeout=5)) as client:
                return client.send(oru(clock.now)).is_acceptance
        except ConnectorError:
            return False

    anonymous, mistrustful = client_context(None, None, server[0]), client_context(None, None, stranger[0])
    one_way, mutual = listen(tls), listen(f'{tls}trusted = "{laboratory[0]}"')
    assert [is_taken(one_way, context) for context in (anonymous, mistrustful, None)] == [True, False, False]
    assert [is_taken(mutual, context) for context in (anonymous, client_context(*stranger, server[0]))] == [False] * 2
    options = ("--trusted", server[0], "--certificate", laboratory[0], "--key", laboratory[1])
    assert chartgate("send", field_case(1), "--port", mutual.port, *options).stdout == "AA FC01\n"


def test_hapis_own_client_is_answered(listen, hapi_v2_send):
    listener = listen()
    messages = [*field_case_messages(8), *field_case_messages(12), *field_case_messages(6)]
    assert hapi_v2_send(listener.port, messages) == [("AA", message.split(b"|")[9].decode()) for message in messages]
