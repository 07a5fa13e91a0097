"""A model's summary of a note that code has already drafted. Without it the note is whole, and nobody waits for it."""

from msgspec.structs import replace

from connectors.contracts import Page, heading
from connectors.model.errors import ModelError
from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.tasks.loop import BudgetSpent, Loop
from gateway.agents.turn import Turn

_GOAL = (
    "Sum up this draft note for a busy clinician in a few sentences, with citations. First read whatever else "
    "in the chart bears on it. Recommend no drug and no dose.\n\n"
)


def word_note(sandbox: Sandbox, turn: Turn) -> None:
    note, settings = turn.chart.cause(), turn.store.settings.model
    # A note that has been approved, edited or redrafted since is left alone.
    if not (settings and note) or turn.chart.open_page(note.document, note.key) != note:
        return
    skills = [name for name in turn.principal.grants.skills if not sandbox.declaration(name).writes]
    loop = Loop(sandbox, turn, settings, skills)
    try:
        summary = loop.pursue(_GOAL + loop.show(Page("", note.title, note.lines)))
    except (ModelError, BudgetSpent) as error:
        turn.problem = f"the note stays as it was drafted: {error.cause}"
        return
    if not summary.cites:
        turn.problem = "the note stays as it was drafted: the model's summary cites nothing"
        return
    lead = next((place for place, line in enumerate(note.lines) if line.style == "heading"), len(note.lines))
    lines = (*note.lines[:lead], heading("Summary, worded by a model"), summary, *note.lines[lead:])
    turn.chart.append(replace(note, lines=lines))
