import re

import pytest

from gateway.memory import model_chooser
from gateway.memory.asking import ask
from gateway.memory.descriptions import Describer
from gateway.memory.grounding import is_grounded
from gateway.store.directory import find_chart
from gateway.store.store import Store
from tests.memory.records import CHART, note
from tests.samples import OPERATOR, load, patient, potassium, text

IDENTIFIERS = ("Ada", "Quill", "Fern Row", "555-0142", "1001")


@pytest.fixture
def store_with(home, clock, monkeypatch):
    def opened(model, chart=CHART):
        monkeypatch.setenv("CHARTGATE_MODEL__URL", str(model.url))
        monkeypatch.setenv("CHARTGATE_MODEL__NAME", model.name)
        store = Store(home, clock)
        load(store, *chart)
        return store

    return opened


@pytest.fixture
def modelled(store_with, scripted_model):
    with store_with(scripted_model) as store:
        yield store


def ask_ada(store, question):
    return ask(store, OPERATOR, find_chart(store, "ada"), question)


def browsing(wanted, answer):
    """A model that opens the entries, and chooses the lines, in which `wanted` is found."""

    def reply(request):
        (field,) = request.schema["properties"]
        start = r"^- \[(.+?)\]" if field == "open" else r"^(\d+)\."
        found = re.findall(rf"{start}(?=.*(?:{wanted}))", request.prompt, re.MULTILINE)
        return {field: {"open": found[:3], "lines": [int(n) for n in found if n.isdigit()], "answer": answer}[field]}

    return reply


def test_the_model_chooses_the_branches_and_sees_no_identifier(modelled, scripted_model):
    scripted_model.answer = browsing("Clinical notes|2025-11-20 ?$|Walks", "She walks 3 miles a day.")
    answer = ask_ada(modelled, "Does Ada Quill exercise?")
    assert answer.evidence == ["DocumentReference/note-25"]
    assert "She walks 3 miles a day." in answer.answer
    assert answer.characters_read == sum(len(text(modelled, path)) for path in answer.pages)
    assert not any(each in request.prompt for request in scripted_model.requests for each in IDENTIFIERS)


@pytest.mark.parametrize("invention", ["It was 118/78.", "See Observation/bp-99.", "It was taken on 2025-11-21."])
def test_what_the_model_invents_is_not_shown(modelled, scripted_model, invention):
    scripted_model.answer = browsing("Vital signs|128/78", invention)
    answer = ask_ada(modelled, "blood pressure")
    assert answer.evidence == ["Observation/bp-25"]
    assert invention not in answer.answer


@pytest.mark.parametrize("reply", ["not JSON", {"open": ["../bob/"]}, {"open": []}])
def test_a_model_that_fails_or_finds_nothing_gives_way_to_the_words(modelled, scripted_model, reply):
    scripted_model.answer = lambda request: reply
    assert ask_ada(modelled, "latest A1c").evidence == ["Observation/a1c-25"]


def test_a_model_that_opens_everything_is_stopped(modelled, scripted_model, monkeypatch):
    monkeypatch.setattr(model_chooser, "MOST_STEPS", 3)
    scripted_model.answer = browsing("", "All of it.")
    assert "may be incomplete" in ask_ada(modelled, "anything").answer
    assert len(scripted_model.requests) == 4


def test_the_digits_of_an_id_ground_no_number():
    assert is_grounded("4.1 mmol/L in 2020", "2020-01-01 4.1 mmol/L `Observation/k-77`")
    assert not is_grounded("77 mmol/L", "2020-01-01 4.1 mmol/L `Observation/k-77`")


def test_notes_are_described_in_one_step_and_again_when_they_change(modelled, scripted_model):
    describer = Describer(modelled, modelled.settings.model)
    scripted_model.queue({"note_1": "Well; walks [daily](x)", "note_2": "Admitted for 9 days"}, {"note_1": "Now limps"})
    describer.describe_notes()
    describer.describe_notes()
    (request,) = scripted_model.requests
    assert not any(each in request.prompt for each in IDENTIFIERS)
    assert r"A model's description: Well; walks [daily]\(x)" in text(modelled, "/patients/ada/notes/2025")
    assert "description" not in text(modelled, "/patients/ada/notes/2022")
    load(modelled, note("note-25", "Limps.", "2025-11-20"))
    assert "description" not in text(modelled, "/patients/ada/notes/2025")
    describer.describe_notes()
    assert "Now limps" in text(modelled, "/patients/ada/notes/2025")


def test_a_real_model_of_poor_judgement_cites_only_the_chart(store_with, real_model, monkeypatch):
    monkeypatch.setenv("CHARTGATE_MODEL__MAX_OUTPUT_TOKENS", "40")
    monkeypatch.setattr(model_chooser, "MOST_STEPS", 2)
    with store_with(real_model, [patient(), potassium()]) as store:
        answer = ask_ada(store, "What is her potassium?")
    assert answer.evidence
    assert set(answer.evidence) <= {"Patient/ada", "Observation/k1"}
