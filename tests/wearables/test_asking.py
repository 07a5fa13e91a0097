"""What the patient and their devices report is found by a question, and is told from what a clinician recorded."""

from datetime import timedelta

import pytest

from fhir_mapping.wearables.reports import SymptomReport
from gateway.memory.asking import ask
from gateway.store.directory import find_record
from gateway.sync.wearables.reports import report_symptom
from tests.samples import OPERATOR, load, text
from tests.skills.charts import problem, vitals
from tests.wearables.devices import MORNING, measured, wear

DAY = 24 * 60


@pytest.fixture
def record(ward):
    record = find_record(ward, "ada").id
    load(ward, problem("Chest pain", days=900))
    report_symptom(ward, OPERATOR, record, SymptomReport(MORNING, "Chest pain on the stairs", 6))
    report_symptom(ward, OPERATOR, record, SymptomReport(MORNING - timedelta(days=3), "Felt dizzy"))
    wear(ward, measured(61), measured(75, -DAY), measured(9000, 0, "steps"), measured(100, -DAY, "steps"))
    return record


@pytest.mark.parametrize(
    ("question", "said", "count"),
    [
        ("Any chest pain?", "The patient reported: Chest pain on the stairs", 2),
        ("Any dizziness?", "Felt dizzy", 1),
        ("What symptoms has she reported?", "Felt dizzy", 2),
        ("latest heart rate", "Heart rate by wearable: 61", 1),
        ("How many steps yesterday?", "9,000 steps", 1),
        ("problems", "Chest pain", 1),
    ],
)
def test_reports_and_readings_answer(ward, record, question, said, count):
    answer = ask(ward, OPERATOR, record, question)
    assert (said in answer.answer, len(answer.evidence)) == (True, count)


def test_a_clinicians_measurement_answers_unless_the_device_is_named(ward, record):
    load(ward, *vitals(pulse=88))
    answers = [ask(ward, OPERATOR, record, f"latest heart rate{where}").answer for where in ("", " on her watch")]
    assert ["by wearable" in answer for answer in answers] == [False, True]


def test_the_summary_has_the_last_symptoms(ward, record):
    assert "Chest pain on the stairs; severity 6" in text(ward, f"/patients/{record}/summary.md")
