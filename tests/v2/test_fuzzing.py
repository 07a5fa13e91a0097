"""Whatever the bytes, the only failure is a MessageError, and whatever is converted is sound."""

import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from fhir.resources.R4B.bundle import Bundle
from hypothesis import given
from hypothesis import strategies as st

from fhir_mapping.exact_json import encode
from fhir_mapping.v2 import (
    Definitions,
    FieldRule,
    MessageError,
    SenderSettings,
    acknowledge,
    convert,
    read,
    read_header,
)
from fhir_mapping.v2.message_types import MESSAGE_TYPES
from tests.v2.messages import OBR, PID, POTASSIUM, Chart, field_case, message, obx, oru, segment, split

TOKENS = [
    *(
        "",
        '""',
        " ",
        "^",
        "~",
        "&",
        "\\",
        "\\X00\\",
        "\\X20\\",
        "\\.br\\",
        "^^^^",
        "é",
        "a b",
        "0",
        "-1",
        "4.10",
        "1e99",
    ),
    *("2025", "20250211", "202502110815", "99991231235959-1400", "00010101", "20250230", "^^^20250301^20250201"),
    *("NM", "SN", "ED", "RP", "TX", "CWE", "DR", "NR", "TM", "F", "C", "D", "X", "Y", "N", "I", "NW", "CA", "mg"),
    *("2823-3^K^LN", "^1^-^5", "^AP^PDF^Base64^JVBERi0x", "7002^^^A&2.999.1&ISO^MR", "http://a.invalid/b"),
]
SEGMENT_NAMES = """AIG AIL AIP AIS AL1 DG1 EVN IAM MRG NK1 NTE OBR OBX OBX ORC PD1 PR1 PV1 PV2 RXA RXC RXD RXE RXO
    RXR SCH SPM TQ1 TXA ZZZ""".split()  # noqa: SIM905
SAMPLES = [raw for number in (1, 2, 4, 5, 6, 7, 8, 9, 11, 12) for raw in field_case(number)]


def random_message(chance):
    def fields():
        return {number: "".join(chance.choices(TOKENS, k=chance.choice((0, 1, 1, 2)))) for number in range(1, 46)}

    family = chance.choice(sorted({kind[:3] for kind in MESSAGE_TYPES}))
    kind = chance.choice([kind for kind in MESSAGE_TYPES if kind.startswith(family)])
    names = chance.choices(SEGMENT_NAMES, k=8) + {"SIU": ["SCH"], "MDM": ["TXA", "OBX"]}.get(family, [])
    pid = segment("PID", fields() | {3: "7001^^^FERNHILL^MR"})
    return message(kind, pid, *(segment(name, fields()) for name in names))


def mangled(chance, raw):
    for _ in range(chance.randint(1, 5)):
        at = chance.randrange(len(raw) + 1)
        noise = chance.choice([chance.randbytes(1), chance.choice(TOKENS).encode(), b"\r", b"\n", b"|", b"MSH|"])
        raw = raw[:at] + noise + raw[at + chance.choice((0, 1, 20)) :]
    return raw


def assert_nothing_blank(node):
    assert node not in (None, [], {})
    assert not isinstance(node, str) or node.strip()
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        assert_nothing_blank(child)


def check_bytes(raw):
    error = None
    try:
        conversion = convert(raw)
        conversion.unmapped_fields()
        encode(conversion.bundle())
    except MessageError as refusal:
        error = refusal
    ack = acknowledge(read_header(raw), "AE", error, now=datetime(2025, 1, 1, tzinfo=UTC), control_id="A1")
    assert [each.name for each in read(ack, "8859/1").segments] == ["MSH", "MSA", "ERR"][: 3 if error else 2]
    with suppress(MessageError):
        assert all(piece.endswith(b"\r") for piece in split(raw))


def check_messages(messages):
    with suppress(MessageError):
        for resource in Chart(*messages).resources.values():
            assert_nothing_blank(resource)
        Bundle.model_validate_json(encode(convert(messages[0]).bundle()))


seeds = st.randoms(use_true_random=True)


@given(st.binary() | st.binary().map(lambda tail: b"MSH|^~\\&|" + tail))
def test_arbitrary_bytes(raw):
    check_bytes(raw)


@given(seeds, st.sampled_from(SAMPLES))
def test_damaged_messages(chance, raw):
    check_bytes(mangled(chance, raw))


@given(seeds)
def test_any_content_in_any_field_gives_valid_fhir(chance):
    check_messages([random_message(chance), random_message(chance)])


MANY = 20_000
PATHOLOGICAL = {
    "results": lambda: oru(*[obx("1")] * MANY),
    "patients": lambda: message("ORU^R01", *[PID] * MANY),
    "identifiers": lambda: message("ADT^A28", "PID|1||" + "~".join(map(str, range(MANY)))),
    "continued lines": lambda: oru(obx("1"), "NTE|1||" + "word\n" * 20 * MANY),
    "backslashes": lambda: oru(obx("\\X" + "4" * 50 * MANY + "\\" * 50 * MANY, "ST")),
    "digits": lambda: oru(obx("1" * 50 * MANY + "x", unit="m/" * MANY, f7=" " * 50 * MANY + "x", f14="1" * MANY)),
    "long order number": lambda: message("ORU^R01", PID, OBR.replace("F1", "F" * 50 * MANY), *[obx("1")] * 2000),
    "doses": lambda: message("RAS^O17", PID, "ORC|RE|" + "P" * 50 * MANY, *["RXA|0|1|2025||A|1\rRXR|PO"] * 5000),
    "blank lines": lambda: b"\r\n" * 50 * MANY + oru(obx("1")),
}


@pytest.mark.parametrize("name", PATHOLOGICAL)
def test_pathological_input_converts_to_output_in_proportion(name):
    """Quadratic work on any of these would run into the suite's timeout."""
    (raw,) = split(PATHOLOGICAL[name]())
    assert 0 < len(encode(convert(raw).bundle())) < 100 * len(raw)


def test_shared_definitions_change_no_conversion():
    def outcome(raw, settings, **sharing):
        conversion = convert(raw, settings, **sharing)
        return encode(conversion.bundle()), conversion.notices, conversion.unmapped_fields()

    chance, shared, plain = random.Random(7), Definitions(), SenderSettings()
    aliased = SenderSettings(
        codes={"K": "2823-3"}, units={"odd": "mmol/L"}, flags={"!": "HH"}, rules=(FieldRule("OBX-11", "Observation"),)
    )
    choices = {"code": ("K^Potassium^L", POTASSIUM), "unit": ("odd", ""), "status": ("F", "?", ""), "f8": ("!", "")}
    for _ in range(300):
        results = [obx("4.1", **{name: chance.choice(each) for name, each in choices.items()}) for _ in range(3)]
        raw = oru(*results).replace(b"FERNHILL", chance.choice([b"FERNHILL", b"OAKDALE"]))
        settings = chance.choice([aliased, plain])
        assert outcome(raw, settings, definitions=shared) == outcome(raw, settings)


def test_a_notice_names_its_own_segment_when_a_definition_recurs():
    notices = convert(oru(obx("4.1"), obx("1", unit="odd"), obx("2", unit="odd"))).notices
    assert [notice.where for notice in notices] == ["OBX[2]-6", "OBX[3]-6"]
