"""A referee that approves everything proves nothing: show that HAPI's tools can say no."""

import socket

ADMISSION = (
    b"MSH|^~\\&|EHR|WARD|HAPI|LAB|20240102030405||ADT^A01^ADT_A01|%b|P|2.5.1\r"
    b"EVN|A01|20240102030405\r"
    b"PID|1||12345^^^WARD^MR||Doe^Jane||%b|F\r"
    b"PV1|1|I\r"
)


def test_validator_reports_only_the_broken_resources(errors_by_hapi):
    assert errors_by_hapi(b'{\n  "resourceType": "Patient",\n  "gender": "female"\n}') == []
    assert errors_by_hapi(b'{"resourceType": "Patient", "gender": "bogus"}')[0]["location"] == "Patient.gender"
    assert errors_by_hapi(b"not JSON")
    without_status = b'{"resourceType": "Observation", "code": {"text": "pulse"}}'
    assert "Observation.status" in errors_by_hapi(without_status)[-1]["message"]


def test_v2_server_accepts_only_the_valid_message(hapi_v2_server, hapi_v2_send):
    refusal = exchange(hapi_v2_server.port, ADMISSION % (b"BAD", b"yesterday"))
    acks = hapi_v2_send(hapi_v2_server.port, [ADMISSION % (b"GOOD", b"19700101")])

    assert b"\rMSA|AE|BAD" in refusal
    assert acks == [("AA", "GOOD")]
    assert hapi_v2_server.accepted() == [("ADT_A01", "GOOD")]


def exchange(port, message):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(b"\x0b" + message + b"\x1c\r")
        reply = b""
        while not reply.endswith(b"\x1c\r") and (chunk := connection.recv(4096)):
            reply += chunk
        return reply
