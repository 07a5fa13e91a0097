"""A message on the terminal, with its FHIR beside it."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fhir_mapping.exact_json import Json, encode
from fhir_mapping.pages.values import time_text
from fhir_mapping.wording import clip, counted, one_line
from gateway.sync.hl7v2.message_log import Outcome
from gateway.sync.hl7v2.message_view import ExplainedSegment

_LONGEST_VALUE = 400


def print_message(outcome: Outcome, segments: list[ExplainedSegment]) -> None:
    message = outcome.message
    print(f"Message {message.id}: {message.type or 'no type'} from {message.sender}, {time_text(message.received_at)}")
    if message.problem:
        print(f"It is {message.state}: {message.problem}")
    else:
        print(f"It wrote {counted(outcome.versions, 'version')}" + "".join(f", chart {c}" for c in outcome.charts))
    if not segments:
        print(repr(message.content[:2000]))
        return
    table = Table(box=box.SIMPLE_HEAD, show_lines=True, expand=True, pad_edge=False)
    for heading in ("HL7 v2", "FHIR, from this message alone"):
        table.add_column(heading, ratio=1, overflow="fold")
    for segment in segments:
        table.add_row(_fields(segment), Text("\n\n").join(map(_resource, segment.fhir)))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)


def _fields(segment: ExplainedSegment) -> Text:
    text = Text.assemble((segment.segment, "bold"), _note(segment.note))
    for field in segment.fields:
        label = f"{field.field} {field.name}".rstrip()
        text += Text.assemble("\n", (f"{label}: ", "dim"), _short(field.value), _note(field.note))
    return text


def _resource(resource: Json) -> Text:
    text = Text.assemble((resource["resourceType"], "bold"))
    for name, value in resource.items():
        if name not in ("resourceType", "id"):
            text += Text.assemble("\n", (f"{name}: ", "dim"), _short(encode(value).decode()))
    return text


def _note(note: str) -> tuple[str, str]:
    return (f"  [{note}]" if note else "", "yellow")


def _short(value: str) -> str:
    return clip(one_line(value), _LONGEST_VALUE)
