"""Reading bytes, splitting files and writing acknowledgements."""

import io
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from hl7apy.parser import parse_message

from fhir_mapping.v2 import (
    MAX_MESSAGE_BYTES,
    MessageError,
    SenderSettings,
    acknowledge,
    convert,
    read,
    read_header,
    split_messages,
)
from tests.v2.messages import PID, Chart, message, obx, oru, split

FIRST, SECOND = oru(obx("4.1")), oru(obx("4.2"))
NOW = datetime(2025, 2, 11, 14, 30, tzinfo=UTC)
BOM = b"\xef\xbb\xbf"


def text_value(raw):
    return Chart(raw).one("Observation")["valueString"]


def named(family, charset, codec):
    raw = message("ADT^A28", PID.replace("Ashby", family), version=f"2.5.1||||||{charset}")
    return raw.decode().encode(codec)


@pytest.mark.parametrize("line_end", [b"\r", b"\n", b"\r\n", b"\r\r\n", b"\n\r", b"\r\n  "])
def test_any_line_end_gives_the_same_bundle(line_end):
    assert convert(FIRST.replace(b"\r", line_end)).bundle() == convert(FIRST).bundle()


@pytest.mark.parametrize("line_end", [b"\r", b"\n", b"\r\n"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_a_line_break_inside_a_value_does_not_end_its_segment(line_end, line_break):
    raw = oru(obx("Sent to@ICU@@today", "TX", unit=""), "NTE|1||One@Two")
    observation = Chart(raw.replace(b"\r", line_end).replace(b"@", line_break.encode())).one("Observation")
    assert (observation["valueString"], observation["status"]) == ("Sent to\nICU\n\ntoday", "final")
    assert observation["note"][0]["text"] == "One\nTwo"


def test_the_end_of_a_value_may_look_like_a_segment():
    assert text_value(oru(obx("Result:\nNEG", "TX", unit=""))) == "Result:\nNEG"


def test_a_stray_line_is_reported_and_spoils_nothing():
    chart = Chart(oru(obx("4.1"), "-- page 2 --", obx("4.2")))
    assert [each["status"] for each in chart.all("Observation")] == ["final", "final"]
    assert chart.noticed("segment") == ["???[1]"]


def test_other_delimiters_mean_the_same():
    raw = oru(obx("a\\F\\b", "ST", unit="")).translate(bytes.maketrans(b"|^~\\&", b"#$*!@")).replace(b"b#", b"b|^&\\#")
    assert text_value(raw) == "a#b|^&\\"


@pytest.mark.parametrize(
    ("sent", "meant"),
    [("C:\\new\\scans", "C:\\new\\scans"), ("a\\.sp2\\b", "a\nb"), ("\\XC3A9\\", "é"), ("a~b", "a\nb"), ("a\\", "a\\")],
)
def test_escapes(sent, meant):
    assert text_value(oru(obx(sent, "FT", unit=""))) == meant


@pytest.mark.parametrize(
    ("family", "charset", "codec"),
    [
        ("Dvořák", "8859/2", "iso8859-2"),
        ("Иванов", "8859/5", "iso8859-5"),
        ("Œuvré", "8859/15", "iso8859-15"),
        ("許功", "BIG-5", "big5"),  # The second byte of each is a backslash.
        ("山田", "~ISO IR87", "iso2022_jp"),
        ("Zoë", "ASCII", "utf-8"),
    ],
)
def test_msh_18_names_the_character_set(family, charset, codec):
    chart = Chart(named(family, charset, codec))
    assert (chart.one("Patient")["name"][0]["family"], chart.notices) == (family, [])


def test_hexadecimal_escapes_are_in_the_character_set_of_the_message():
    assert Chart(named("Dvo\\XF8\\ak", "8859/2", "ascii")).one("Patient")["name"][0]["family"] == "Dvořak"


def test_undeclared_latin_1_is_read_and_reported():
    chart = Chart(named("Müller", "", "latin-1"))
    assert (chart.one("Patient")["name"][0]["family"], chart.noticed("value")) == ("Müller", ["MSH-18"])


def test_settings_override_msh_18():
    chart = Chart(named("Иванов", "8859/1", "cp1251"), settings=SenderSettings(charset="windows-1251"))
    assert chart.one("Patient")["name"][0]["family"] == "Иванов"


@pytest.mark.parametrize(
    ("raw", "where", "rejected"),
    [
        (b"", "MSH", True),
        (PID.encode(), "MSH", True),
        (b"MSH|^^^^|A", "MSH-2", True),
        (FIRST.decode().encode("utf-16"), "MSH-18", True),
        (message("", PID), "MSH-9", True),
        (FIRST + SECOND, "MSH[2]", False),
        (message("ORU^R01", obx("4.1")), "PID", False),
        (message("ADT^A40", PID), "MRG", False),
        (message("MDM^T02", PID), "TXA", False),
        (message("SIU^S12", PID), "SCH", False),
    ],
)
def test_an_unreadable_message_is_refused_by_place(raw, where, rejected):
    with pytest.raises(MessageError) as refusal:
        convert(raw)
    assert (refusal.value.where, refusal.value.rejected) == (where, rejected)


def test_fields_are_numbered_as_hl7_numbers_them():
    msh, pid, *_ = read(FIRST).segments
    assert (msh.fields[1], msh.fields[2], msh.fields[9], pid.fields[5]) == ("|", "^~\\&", "ORU^R01", "Ashby^Nora")


class Trickle(io.BytesIO):
    def read(self, _size):
        return super().read(1)


@pytest.mark.parametrize("stream", [io.BytesIO, Trickle])
@pytest.mark.parametrize(
    "layout",
    [
        b"%b%b",
        b"%b\r\n\r\n%b\r\n\x1a",
        BOM + b"%b" + BOM + b"%b",
        b"Results for Tuesday\n\n%b\n%b",
        b"\x0b%b\x1c\r\0\r\n\x0b%b\x1c\r",
        b"FHS|^~\\&|LAB\rBHS|^~\\&|LAB\r%bBTS|1\rBHS|^~\\&\r%bBTS\rFTS|2\r",
    ],
)
def test_a_message_is_the_same_bytes_wherever_it_stands(stream, layout):
    assert list(split_messages(stream(layout % (FIRST, SECOND)))) == [FIRST, SECOND]


def test_files_joined_without_a_line_end_are_split():
    assert split(FIRST.rstrip() + SECOND) == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("content", "pieces"),
    [
        (b"PID|1||7\r" + FIRST, [b"PID|1||7\r", FIRST]),
        (FIRST + b"BTS|1\rOBX|9\r", [FIRST, b"OBX|9\r"]),
        (b"only words", [b"only words\r"]),
        (b"\r\n", []),
    ],
)
def test_text_outside_any_message_is_not_dropped(content, pieces):
    assert split(content) == pieces


def test_a_utf_16_file_is_refused_by_name():
    with pytest.raises(MessageError, match="UTF-16"):
        split(FIRST.decode().encode("utf-16"))


def test_an_endless_message_is_refused_at_the_limit():
    stream = io.BytesIO(FIRST + SECOND + b"A" * (MAX_MESSAGE_BYTES + 2**21))
    messages = split_messages(stream)
    assert next(messages) == FIRST
    with pytest.raises(MessageError, match="32 MiB"):
        next(messages)
    assert stream.tell() < MAX_MESSAGE_BYTES + 2**20


@pytest.mark.parametrize(("filler", "count"), [(b"OBX|\r", 100_000), (b"~1", 1_000_000)], ids=["segments", "repeats"])
def test_a_message_of_too_many_parts_is_refused(filler, count):
    with pytest.raises(MessageError, match="the message has over"):
        read(FIRST + filler * count)


def test_an_acknowledgement_swaps_sender_and_receiver():
    assert acknowledge(read_header(FIRST), "AA", now=NOW, control_id="A1") == (
        b"MSH|^~\\&|GATEWAY|CLINIC|LAB|FERNHILL|20250211143000+0000||ACK^R01^ACK|A1|P|2.5.1\rMSA|AA|C1\r"
    )


@pytest.mark.parametrize(
    ("version", "err"),
    [
        ("2.3", b"ERR|OBX^3^5^102&OBX[3]-5: a\\F\\b\\X0D\\&HL70357"),
        ("2.5.1", b"ERR||OBX^3^5|102^Data type error^HL70357|E||||OBX[3]-5: a\\F\\b\\X0D\\"),
    ],
)
def test_an_error_names_field_and_cause_in_the_form_of_the_version(version, err):
    error = MessageError("OBX[3]-5", "a|b\r", code="102")
    ack = acknowledge(read_header(oru(version=version)), "AE", error, now=NOW, control_id="A1")
    assert ack.split(b"\r")[2] == err
    assert parse_message(ack.decode()).msa.msa_1.value == "AE"


def test_an_acknowledgement_keeps_the_delimiters_and_bytes_of_the_sender():
    header = read_header(b"MSH#$*!@#R\xc9G$1#F#G#C#20250211##ADT$A01#C!F!1#T#2.3######8859/1")
    assert (header.sender, header.type, header.control_id) == ("RÉG@F", "ADT^A01", "C#1")
    assert acknowledge(header, "CA", now=NOW, control_id="A1") == (
        b"MSH#$*!@#G#C#R\xc9G$1#F#20250211143000+0000##ACK$A01#A1#T#2.3######8859/1\rMSA#CA#C!F!1\r"
    )


def test_importing_the_package_loads_nothing_heavy():
    probe = "import sys, fhir_mapping.v2; print({'hl7apy', 'pydantic', 'fhir'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
