"""Patients on a stage, and short ways to see what the agents wrote about them."""

from itertools import count

from gateway.demo.stage import Stage
from gateway.store.directory import find_chart
from gateway.store.pages import writing_of
from gateway.store.tables import AuthoredPage, Event
from tests.samples import load, patient, rows

RAISED = (
    "alerts",
    "escalations",
    "codes",
    "responses",
    "drafts",
    "proposals",
    "population",
    "appointments",
    "adherence",
)
DAILY = {"dosageInstruction": [{"timing": {"repeat": {"frequency": 1, "period": 1, "periodUnit": "d"}}}]}
_numbers = count(1)


def admit(store, clock, work, *history, **who):
    id = f"p{next(_numbers)}"
    person = patient(id, number=f"n-{id}", **{"gender": "female", "born": "1970-04-05"} | who)
    load(store, person, *(each | {"subject": {"reference": f"Patient/{id}"}} for each in history))
    return Stage(store, clock, find_chart(store, id), work, tell=lambda _: None)


def happen(stage, act, *arguments, **named):
    with stage.scene(""):
        act(*arguments, **named)


def titles(stage, document, status=None):
    return [writing_of(page).title for page in stage.pages(document) if status in (None, page.status)]


def text_of(page):
    return "\n".join(line.text for line in writing_of(page).lines)


def raised(stage):
    return [title for document in RAISED for title in titles(stage, document)]


def history(stage, page):
    return sorted(rows(stage.store, AuthoredPage, id=page.id), key=lambda version: version.number)


def causes(stage, page):
    """Who wrote to which document, from the first cause down to this page."""
    events, chain = {event.id: event for event in rows(stage.store, Event)}, [page.event]
    while events[chain[-1]].cause:
        chain.append(events[chain[-1]].cause)
    return [(events[id].role, events[id].document) for id in reversed(chain)]
