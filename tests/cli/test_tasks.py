"""A task on the terminal, and the run that it leaves."""

import pytest

from gateway.store.store import Store
from tests.agents.test_tasks import answer, use
from tests.samples import load, patient
from tests.skills.charts import creatinine


@pytest.fixture(autouse=True)
def chart(migrated_home, scripted_model, sandbox):
    migrated_home.settings_file.write_text(f'model = {{ url = "{scripted_model.url}", name = "scripted" }}')
    with Store(migrated_home) as store:
        load(store, patient(gender="female"), creatinine("1.4", days=3) | {"id": "c1"})


def test_a_task_prints_its_answer_and_its_run_shows_the_steps(chartgate, scripted_model):
    scripted_model.queue(use("assess_kidney_function"), answer("Her creatinine was 1.4.", "Observation/c1"))
    assert "Her creatinine was 1.4." in chartgate("task", "ada", "How are her kidneys?").stdout
    (run,) = chartgate.json("runs", "--patient", "ada")
    assert "assess_kidney_function" in chartgate("runs", "show", run["id"]).stdout
    assert "no parked run has this id" in chartgate("runs", "retry", run["id"], status=1).stderr


def test_an_invented_answer_is_not_given_as_one(chartgate, scripted_model):
    scripted_model.answer = lambda _: answer("Her creatinine was 7.7.", "Observation/c1")
    result = chartgate("task", "ada", "How are her kidneys?", status=1)
    assert (result.stdout, "nothing was written" in result.stderr) == ("", True)
