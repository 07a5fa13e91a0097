import json
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

from connectors.files import messages_in
from connectors.mllp.client import MllpClient
from fhir_mapping.exact_json import encode
from tests.samples import FIELD_CASES, SYNTHEA, field_case, hl7, oru, patient, pid, potassium

THEN = datetime(2020, 1, 1, tzinfo=UTC)


def test_convert_prints_a_bundle_a_line_and_stores_nothing(chartgate, tmp_path):
    (file := tmp_path / "feed.hl7").write_bytes(field_case(6).read_bytes() + hl7("ORU^R01", THEN) + oru(THEN))
    result = chartgate("convert", file, status=1)
    assert [json.loads(line)["type"] for line in result.stdout.splitlines()] == ["transaction"] * 2
    assert f"{file}, message 2: PID" in result.stderr
    assert "segment ZQC" in result.stderr
    assert not (tmp_path / "home").exists()


def test_validate_tells_good_from_bad_in_both_standards(chartgate, tmp_path):
    assert chartgate("validate", field_case(4), SYNTHEA / "young-adult.json.gz").stdout == "137 valid, 0 not valid\n"
    (message := tmp_path / "bad.hl7").write_bytes(hl7("ADT^A04^ADT_A01", THEN, "PID|1", "OBR|1"))
    (lines := tmp_path / "bad.ndjson").write_bytes(encode(patient()) + b"\n" + encode(potassium(at="yesterday")))
    report = chartgate("validate", message, lines, status=1).stdout
    for finding in ("EVN", "PID_3", "OBR", "line 2: Observation.effectiveDateTime", "1 valid, 2 not valid"):
        assert finding in report


def test_an_engineer_finds_corrects_and_replays_messages(chartgate, home, tmp_path):
    local = oru(THEN, "4.0", control_id="LOCAL").replace(b"2823-3^Potassium^LN", b"K^Potassium^L") + b"ZXY|extra\r"
    wrong_birth = oru(THEN, "4.4", order="F2", patient_segment=pid(born="19500504"), control_id="HELD")
    no_number = oru(THEN, "4.8", order="F3", patient_segment="PID|1", control_id="FAILED")
    (file := tmp_path / "feed.hl7").write_bytes(local.replace(b"mmol/L", b"mmolar") + wrong_birth + no_number)
    assert chartgate.json("import", file, status=1) == {"changed": 3, "unchanged": 0, "refused": 1}

    assert "code K, unit mmolar" in chartgate("messages").stderr
    assert [found["control_id"] for found in chartgate.json("messages", "--state", "held")] == ["HELD"]
    assert [found["control_id"] for found in chartgate.json("messages", "--patient", "1001", "--type", "oru")] == [
        "LOCAL"
    ]
    shown = chartgate("messages", "show", "LOCAL").stdout
    for part in ("PID-5 patient name: Quill^Ada", "valueQuantity", "ZXY[1]  [not mapped]", "[not a known unit]"):
        assert part in shown

    home.settings_file.write_text('[senders.LAB]\ncodes = { K = "2823-3" }\nunits = { mmolar = "mmol/L" }')
    assert [found["name"] for found in chartgate.json("messages", "unrecognised")] == ["ZXY"]
    chartgate("messages", "replay", "LOCAL")
    chartgate("messages", "replay", "--state", "held", status=1)
    chartgate("messages", "replay", "HELD", "--patient", "1001")
    file.write_text(chartgate("messages", "show", "FAILED", "--raw").stdout.replace("PID|1", pid()))
    chartgate("messages", "replay", "FAILED", "--corrected", file)
    assert Counter(found["state"] for found in chartgate.json("messages")) == {"charted": 3, "corrected": 1}
    page = chartgate("read", "/patients/1001/labs/potassium-2823-3.md").stdout
    assert all(value in page for value in ("4.0", "4.4", "4.8"))
    assert chartgate.json("patients")[0]["birth_date"] == "1950-04-05"
    chartgate("audit", "verify")


def test_all_field_cases_import_together(chartgate):
    assert chartgate.json("import", FIELD_CASES)["refused"] == 0
    assert chartgate.json("import", FIELD_CASES)["changed"] == 0
    assert {found["state"] for found in chartgate.json("messages")} == {"charted"}
    assert (len(chartgate.json("patients")), chartgate.json("alerts")) == (19, [])
    assert "stands apart" in chartgate("unmerge", "700112").stdout


def test_every_public_message_is_answered_and_kept_by_a_live_gateway(chartgate, corpus):
    messages = [raw for file in sorted((corpus / "hl7v2").rglob("*.hl7")) for raw in messages_in(file)]
    with chartgate.serving() as server, closing(MllpClient("127.0.0.1", server.mllp_port)) as client:
        replies = [client.send(message) for message in messages]
    assert (len(replies), server.log) == (196, "")
    kept = chartgate.json("messages", "--limit", 1000)
    assert len(kept) == len(set(messages))
    assert sum(not reply.is_acceptance for reply in replies) == sum(found["state"] == "failed" for found in kept)
    assert all(reply.text.startswith("PID") for reply in replies if not reply.is_acceptance)
    chartgate("audit", "verify")
