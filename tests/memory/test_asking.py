from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, Refused
from gateway.home import Home
from gateway.memory import asking
from gateway.memory.asking import ask
from gateway.memory.questions.periods import Calendar
from gateway.store.directory import find_chart
from gateway.store.store import Store
from gateway.store.tables import Event
from tests.fixtures import Clock
from tests.memory.records import CHART, not_pulled, result
from tests.samples import OPERATOR, SYNTHEA, charts, import_paths, load, patient, potassium, resources, rows, text

# The clock stands at 2 March 2026.
EVIDENCE = {
    "What's her latest HbA1c?": "a1c-25",
    "Could you pull up Ada's most recent glycated haemoglobin for me, please?": "a1c-25",
    "latest haemoglobin": "hb",
    "first and last A1c": "a1c-18 a1c-25",
    "the two most recent A1c results": "a1c-23 a1c-25",
    "List her A1c from oldest to newest": "a1c-18 a1c-19 a1c-23 a1c-25",
    "Is her diabetes under control?": "a1c-25",
    "She has hypertension. What was her lowest A1c?": "a1c-23",
    "A1c in 2019": "a1c-19",
    "A1c in 2018 and 2023": "a1c-18 a1c-23",
    "A1c after 2018 and before 2025": "a1c-19 a1c-23",
    "A1c since November": "a1c-25",
    "A1c over the last three years": "a1c-23 a1c-25",
    "last A1c before the last admission": "a1c-19",
    "Before starting metformin, what was her A1c?": "a1c-18",
    "A1c in the year after she started Glucophage": "a1c-19",
    "creatinine during her last hospital stay": "cr-22",
    "Has her A1c ever been above 7?": "a1c-18 a1c-19",
    "Has her A1c ever been above 10?": "a1c-18",
    "Is her A1c above 7?": "a1c-25",
    "creatnine trend": "cr-19 cr-22 cr-25",
    "How are her kidneys doing?": "cr-25 gfr",
    "peak serum creatinine": "cr-22",
    "blood sugar": "glucose",
    "glucose in the urine": "urine-glucose",
    "latest potassium and LDL": "k ldl",
    "lipids": "chol ldl",
    "cholesterol": "chol",
    "Any abnormal labs?": "k",
    "zorbulin": "odd",
    "highest BP": "bp-19",
    "highest diastolic": "bp-22",
    "Was her blood pressure ever over 140/90?": "bp-19 bp-22",
    "vitals at her last visit": "bp-25",
    "What is she taking?": "lisinopril metformin-24",
    "What is she on for her blood pressure?": "lisinopril",
    "What was she given for the broken ankle?": "oxycodone",
    "What does she take for diabetes or hypertension?": "lisinopril metformin-24",
    "Is she on any ACEIs?": "lisinopril",
    "List all her metformin prescriptions, including the stopped ones.": "metformin-18 metformin-24",
    "Which drugs has she stopped?": "losartan metformin-18 oxycodone",
    "What was she taking in 2020?": "lisinopril oxycodone",
    "medications other than metformin": "lisinopril",
    "Has she ever had an opioid?": "oxycodone",
    "Is she still on Cozaar?": "losartan",
    "When did she start metformin?": "metformin-18",
    "Why is she on an ACE inhibitor?": "lisinopril",
    "What's her latest A1c, and what is she taking for it?": "a1c-25 metformin-24",
    "active problems": "dm htn neuropathy",
    "When was her T2DM diagnosed?": "dm",
    "diabetic neuropathy": "neuropathy",
    "Has she ever broken a bone?": "ankle",
    "When did she have a first degree burn?": "burn",
    "Which conditions resolved in 2021?": "ankle",
    "Any family history of stroke?": "mother",
    "How many times has she been admitted?": "stay-20 stay-22",
    "Last trip to A&E": "er",
    "admissions for pneumonia": "stay-22",
    "When was her last colonoscopy?": "colonoscopy",
    "When was the last Assessment of health and social care needs?": "needs",
    "latest flu and tetanus jabs": "flu-25 td",
    "What is she allergic to?": "penicillin shellfish",
    "Is she allergic to any antibiotics?": "penicillin",
    "food allergies": "shellfish",
    "Does she use a CPAP machine?": "cpap",
    "What does the last note say?": "note-25",
    "Do the notes mention shortness of breath?": "note-22",
    "How old is she?": "ada",
    "Is she alive?": "ada",
    "A1c from 2023 to date": "a1c-23 a1c-25",
    "A1c when she was 68": "a1c-19",
    "A1c since '23": "a1c-23 a1c-25",
    "A1c prior to going on metformin": "a1c-18",
    "A1c 2023+": "a1c-23 a1c-25",
    "A1c up to but not including 2019": "a1c-18",
    "What's the most her A1c has been?": "a1c-18",
    "Is her creatinine heading the right way?": "cr-19 cr-22 cr-25",
    "A1c at the first and the last test": "a1c-18 a1c-25",
    "What does she take to lower her blood pressure?": "lisinopril",
    "Is there documentation of hypertension?": "htn",
    "urine ACR": "acr",
    "h/o HTN?": "htn",
    "How long has it been since her last colonoscopy?": "colonoscopy",
    "I can't remember when I had my tetanus jab": "td",
    "Which problems are not resolved?": "dm htn neuropathy",
    "Which drugs are not for diabetes?": "lisinopril",
    "Reel off her allergies": "penicillin shellfish",
    "My wife keeps asking about my cholesterol": "chol",
    "What is my daughter's LDL?": "ldl",
    "opioid prescriptions": "oxycodone",
    "latest Creatinine [Mass/volume] in Blood": "cr-19",
    "Do the notes mention dizziness?": "note-22",
}
UNANSWERABLE = [
    "vitamin D level",
    "Is she taking vitamin B12?",
    "Is she taking potassium?",
    "metformin level",
    "urine creatinine",
    "creatinine clearance",
    "fasting glucose",
    "A1c in 2021",
    "A1c before starting insulin",
    "family history of diabetes",
    "Has she had a stroke?",
    "Has she had the flu?",
    "type 1 diabetes",
    "gestational diabetes",
    "fracture of the shoulder",
    "Is narcolepsy on her problem list?",
    "Is she allergic to strawberries?",
    "Is she allergic to lisinopril?",
    "When was her last echo?",
    "When did she die?",
    "What is the name of her dog?",
    "Is her daughter on metformin?",
    "How old is her mother?",
    "What is her doctor's phone number?",
    "target A1c",
    "Where can I park at the clinic?",
    "Is there a cure for diabetes?",
    "Metformin 500 MG / Sitagliptin 50 MG Oral Tablet",
    "her last waking glucose",
    "non-HDL cholesterol",
    "What will her A1c be?",
    "Which opioids is she on now?",
    "last Hep B, adult vaccine",
    "hello",
    "?",
]


@pytest.fixture(scope="module")
def ask_ada(tmp_path_factory):
    with Store(Home(tmp_path_factory.mktemp("asking") / "home"), Clock()) as store:
        load(store, *CHART)
        yield lambda question: ask(store, OPERATOR, find_chart(store, "ada"), question)


def ids(answer):
    return sorted(reference.partition("/")[2] for reference in answer.evidence)


@pytest.mark.parametrize(("question", "evidence"), EVIDENCE.items())
def test_an_answer_cites_just_what_it_rests_on(ask_ada, question, evidence):
    answer = ask_ada(question)
    assert ids(answer) == sorted(evidence.split()), answer.answer
    assert all(reference in answer.answer for reference in answer.evidence)


@pytest.mark.parametrize("question", UNANSWERABLE)
def test_nothing_is_cited_when_the_chart_does_not_say(ask_ada, question):
    answer = ask_ada(question)
    assert answer.evidence == [], answer.answer
    assert "The chart does not say" in answer.answer


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("A1c trend", "from 8.9 % (2018-02-01) to 6.9 % (2025-11-20); lowest 6.6 % (2023-06-01)"),
        ("average A1c", "mean of 4: 7.45 %"),
        ("BP trend", "from 152/84 mm[Hg] (2019-03-05) to 128/78 mm[Hg]"),
        ("Does she have hypertension?", "Yes."),
        ("Is she still on losartan?", "None is current"),
        ("Was her creatinine ever abnormal?", "has not been judged"),
        ("Can she take penicillin?", "an allergy to Penicillin V"),
        ("Do the notes mention a rash?", "only as absent"),
        ("last A1c before the last admission", "Encounter/stay-22"),
        ("Which opioids is she on now?", "It does list: Acetaminophen 325 MG / Oxycodone"),
        ("last note", "Walks 3 miles"),
        ("age", "75 years"),
    ],
)
def test_an_answer_says_what_its_evidence_means(ask_ada, question, words):
    assert words in ask_ada(question).answer


@pytest.mark.parametrize("question", ["", " ", "a" * 1001, "A1c on 2025-02-30"])
def test_a_question_that_cannot_be_read_is_an_error(ask_ada, question):
    with pytest.raises(ChartgateError):
        ask_ada(question)


@pytest.mark.parametrize(
    ("wording", "period"),
    [
        ("in 2019", "from 2019-01-01 up to 2019-12-31"),
        ("on the 3rd of april, 2020", "on 2020-04-03"),
        ("on 4/3/2020", "on 2020-04-03"),
        ("on 13/4/2020", "on 2020-04-13"),
        ("in feb 2020", "from 2020-02-01 up to 2020-02-29"),
        ("since march", "from 2026-03-01"),
        ("since last march", "from 2025-03-01"),
        ("since may", "from 2025-05-01"),
        ("between march and june 2020", "from 2020-03-01 up to 2020-06-30"),
        ("2019-2021", "from 2019-01-01 up to 2021-12-31"),
        ("after 2019", "from 2020-01-01"),
        ("no later than 2019", "up to 2019-12-31"),
        ("before 2019", "up to 2018-12-31"),
        ("last year", "from 2025-01-01 up to 2025-12-31"),
        ("in the last year", "from 2025-03-02"),
        ("past 6 months", "from 2025-09-02"),
        ("q2 2020", "from 2020-04-01 up to 2020-06-30"),
        ("she may take 2000 mg", ""),
    ],
)
def test_periods(wording, period):
    found = []
    Calendar(date(2026, 3, 2)).replace_periods(wording, lambda each: found.append(str(each)) or "")
    assert " ".join(found) == period


def test_the_trace_is_a_walk_down_the_manifests_and_is_counted_truly(store):
    import_paths(store, SYNTHEA / "kidney-disease.json.gz")
    (chart,) = charts(store)
    answer = ask(store, OPERATOR, chart.id, "What is her latest potassium?")
    assert len(rows(store, Event, action="read", page="ask")) == 1
    assert answer.pages[0] == chart.path
    assert all(path.rpartition("/")[0] in answer.pages[:index] for index, path in enumerate(answer.pages) if index)
    assert answer.characters_read == sum(len(text(store, path)) for path in answer.pages) < 20_000
    results = [r for r in resources(store, chart.id, "Observation") if r["code"]["text"].startswith("Potassium")]
    assert ids(answer) == [max(results, key=lambda each: each["effectiveDateTime"])["id"]]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(" ".join([*EVIDENCE, *UNANSWERABLE, ", ; § * 0 <3 \x00 9999"]).split()), min_size=1))
def test_no_jumble_of_words_breaks_it(ask_ada, words):
    answer = ask_ada(" ".join(words[:30]))
    assert answer.answer
    assert "Observation/a1c-wrong" not in answer.evidence


def test_a_long_series_is_read_only_as_far_as_needed_and_never_past_the_budget(store, monkeypatch):
    load(store, patient(), *(potassium(f"k{year}", at=f"{year}-01-01") for year in range(1825, 2025)))
    chart = find_chart(store, "ada")
    for question, found in {"first K": "k1825", "last K": "k2024", "K in 1925": "k1925"}.items():
        answer = ask(store, OPERATOR, chart, question)
        assert (ids(answer), sum(path.endswith(".md") for path in answer.pages)) == ([found], 1)
    assert len(ask(store, OPERATOR, chart, "potassium trend").evidence) == 200
    monkeypatch.setattr(asking, "BUDGET_CHARACTERS", 3_000)
    cut_short = ask(store, OPERATOR, chart, "potassium trend")
    assert 0 < len(cut_short.evidence) < 200
    assert "may be incomplete" in cut_short.answer


def test_a_day_is_the_day_on_the_senders_clock(store):
    load(store, patient(), potassium(at="2019-12-31T22:00:00-05:00"))
    chart = find_chart(store, "ada")
    assert [ids(ask(store, OPERATOR, chart, f"potassium in {year}")) for year in (2019, 2020)] == [["k1"], []]


def test_values_in_different_units_are_not_compared(store):
    levels = [("a", "1.1", "mg/dL"), ("b", "3.0", "mg/dL"), ("c", "90", "umol/L")]
    load(store, patient(), *(result(id, "2160-0", "Creatinine", *level, "2020-01-01") for id, *level in levels))
    assert ids(ask(store, OPERATOR, find_chart(store, "ada"), "highest creatinine")) == ["b", "c"]


def test_an_answer_tells_of_a_death_and_of_what_was_not_pulled(store):
    load(store, patient(deceasedDateTime="2024-09-03T10:00:00Z"), potassium(), not_pulled("Condition: forbidden"))
    found, lacking = (ask(store, OPERATOR, find_chart(store, "ada"), each) for each in ("potassium", "diabetes"))
    assert "has died (2024-09-03)" in found.answer
    assert found.evidence == ["Observation/k1"]
    assert "Condition: forbidden" in lacking.answer


def test_a_question_is_held_to_the_role_and_the_chart(store):
    load(store, *CHART, patient("bob", "1002", "Other"))
    agent = Principal("patient-agent", "patient-agent", find_chart(store, "ada"))
    answer = ask(store, agent, agent.chart, "What are her allergies?")
    assert (answer.evidence, answer.answer) == ([], "The role patient-agent may not read allergies.")
    with pytest.raises(Refused):
        ask(store, agent, find_chart(store, "bob"), "potassium")


def test_the_command(chartgate, home):
    with Store(home) as store:
        load(store, patient(), potassium())
    answer = chartgate.json("ask", "1001", "latest potassium")
    assert list(answer) == ["answer", "evidence", "pages", "characters_read"]
    assert answer["evidence"] == ["Observation/k1"]
    assert "4.1 mmol/L" in answer["answer"]
