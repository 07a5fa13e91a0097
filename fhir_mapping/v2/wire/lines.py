"""Where segments end. The standard says at CR, but files use any line end, and senders leave breaks in their text."""

import re

_TIDY_BREAK = re.compile(r"[\r\n]+")
_BREAK = re.compile(r"([\r\n]+)")
_SEGMENT = re.compile(r"[ \t]*+([A-Z][A-Z0-9]{2})(\||[ \t]*+$)")
_MISSPELT_SEGMENT = re.compile(r"\w{3}\|[0-9]+\|")
_MANGLED_PID = re.compile(r"^\W{0,8}pid ?\|(?=[0-9]*\|)", re.IGNORECASE)
_WELL_KNOWN = frozenset(
    """ACC ADD AIG AIL AIP AIS AL1 ARV AUT BHS BLG BTS CDO CON CTD CTI DB1 DG1 DRG DSC ERR EVN FHS FT1 FTS GT1 IAM IAR
    IN1 IN2 IN3 INV MRG MSA MSH NK1 NTE OBR OBX ODS ORC PD1 PDA PID PR1 PRB PRD PRT PV1 PV2 RF1 RGS ROL RXA RXC RXD
    RXE RXG RXO RXR SAC SCH SFT SID SPM TCD TQ1 TQ2 TXA UAC UB1 UB2""".split()  # noqa: SIM905
)
_PLAIN_STARTS = frozenset(f"{name}|" for name in _WELL_KNOWN)
STRAY = "???"
"""The name given to a line that is no segment and continues none."""


def segment_lines(text: str) -> list[str]:
    """The text of each segment, with any line break inside a field as LF."""
    lines = text.split("\r") if "\n" not in text else _TIDY_BREAK.split(text)
    if _PLAIN_STARTS.issuperset([line[:4] for line in lines]):
        return lines
    return _mended(*_BREAK.split(text))


def _mended(first: str, *rest: str) -> list[str]:
    segments = [[first]]
    separators = 0
    for line_break, line in zip(rest[::2], rest[1::2], strict=True):
        # Taken for stray text, a PID would leave its results with the patient before it.
        line = _MANGLED_PID.sub("PID|", line)
        name = segments[-1][0][:3]
        in_text = name == "NTE" or (name == "OBX" and separators == 5)
        odd_break = "\r" in rest[0] and "\r" not in line_break
        if _starts_segment(line, in_text, odd_break):
            segments.append([line.lstrip()])
            separators = 0
        elif not line.strip() and not in_text:
            continue
        elif in_text or odd_break or ("|" in line and not _MISSPELT_SEGMENT.match(line)):
            segments[-1].append("\n" * len(line_break.replace("\r\n", "\n")) + line)
        else:
            segments.append([f"{STRAY}|{line}"])
        separators += line.count("|")
    return ["".join(pieces) for pieces in segments]


def _starts_segment(line: str, in_text: bool, odd_break: bool) -> bool:
    """A line of a note may look like a segment: `ICU` alone, or `NEG||||||F` as the end of an OBX."""
    match = _SEGMENT.match(line)
    if not match:
        return False
    name, has_fields = match[1], match[2] == "|"
    if not has_fields:
        return not odd_break and (not in_text or name[0] == "Z")
    return name in _WELL_KNOWN or name[0] == "Z" or not (odd_break or (in_text and line[3:5] == "||"))
