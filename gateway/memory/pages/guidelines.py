"""The institution's guidelines, as pages beside the patients' charts."""

from functools import partial

from fhir_mapping.pages.model import Line, paragraph
from fhir_mapping.wording import counted
from gateway.memory.fitting import Gist
from gateway.memory.nodes import Folder, Sheet
from skills.guidelines import GUIDELINES, Advice, Guideline
from skills.tables import Tables


def guidelines_folder(tables: Tables) -> Folder:
    sheets = [
        Sheet(topic, each.title, partial(Gist, each.title), partial(_lines, each))
        for topic, each in tables[GUIDELINES].items()
    ]
    gist = Gist(f"The institution's guidelines for prevention: {counted(len(sheets), 'page')}")
    return Folder(GUIDELINES.name, "Guidelines", lambda: gist, lambda: sheets)


def _lines(guideline: Guideline) -> list[Line]:
    return [paragraph(f"Source: {guideline.source}."), *map(_step, guideline.steps)]


def _step(advice: Advice) -> Line:
    condition = f"With {' or '.join(sorted(advice.when))}: " if advice.when else ""
    interval = f" Monitor every {advice.monitor_every_hours:g} hours." if advice.monitor_every_hours else ""
    return Line(condition + advice.text + interval)
