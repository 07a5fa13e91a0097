from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from fhir_mapping.rewinding import rewound
from gateway.agents.trials.trying import Plan, try_role
from gateway.demo.stage import Stage
from gateway.store.directory import find_chart
from gateway.store.tables import AuthoredPage, Event, Run
from tests.samples import OPERATOR, SYNTHEA, load, patient, rows
from tests.skills.charts import ago, creatinine, observation, order, problem, resource

DECLINE = [creatinine(value, days=2 + 90 * back) for back, value in enumerate(("2.0", "1.75", "1.5", "1.3", "1.1"))]


def tried(store, sandbox, role, *who, **options):
    charts = [find_chart(store, each) for each in who or ["ada"]]
    outcomes = list(try_role(store, sandbox, OPERATOR, Plan(role, **options), charts))
    assert [each.problems for each in outcomes] == [[]] * len(charts)
    return [[each.page for each in outcome.pages] for outcome in outcomes]


def documents(pages):
    return sorted(page.document for page in pages)


def test_a_trial_shows_what_would_be_written_and_writes_nothing(store, sandbox):
    load(store, patient(gender="male"), *DECLINE, patient("bea", "2002"))
    alone, nothing = tried(store, sandbox, "clinician-agent", "ada", "bea")
    (followed,) = tried(store, sandbox, "clinician-agent", follow=True)
    assert (documents(alone), nothing) == (["population", "risks"], [])
    assert documents(followed) == ["plans", "population", "proposals", "risks", "schedules"]
    assert rows(store, AuthoredPage) == rows(store, Run) == list(store.home.folder("scratch").iterdir()) == []
    assert len(rows(store, Event, page="copy for a trial")) == 3


def test_as_of_a_past_time_later_data_is_hidden_and_that_days_results_are_news(store, sandbox):
    critical = observation("2823-3", "6.9", "mmol/L", ago(days=100), issued=ago(days=100, hours=-2).isoformat())
    load(store, patient(gender="male", deceasedDateTime=ago(days=1).isoformat()), *DECLINE, critical)
    assert (
        tried(store, sandbox, "clinician-agent")
        == tried(store, sandbox, "clinician-agent", as_of=ago(days=150))
        == [[]]
    )
    ((risk, _),) = tried(store, sandbox, "clinician-agent", as_of=ago(days=50))
    assert len({cite for line in risk.lines for cite in line.cites}) == 4
    for hours, is_raised in ((1, False), (3, True), (30, False)):
        (pages,) = tried(store, sandbox, "patient-agent", as_of=ago(days=100, hours=-hours))
        assert ("escalations" in documents(pages)) == is_raised


def test_readings_later_in_the_same_stretch_are_hidden(store, sandbox, clock):
    load(store, patient())
    Stage(store, clock, find_chart(store, "ada"), None, print).wear(
        "oximeter", {"oxygen_saturation": [97, 97, 79, 78, 77]}
    )
    found = [documents(tried(store, sandbox, "patient-agent", as_of=ago(minutes=ago_))[0]) for ago_ in (0, 2)]
    assert ["alerts" in each for each in found] == [True, False]


def test_an_order_that_points_to_its_drug_keeps_it(store, sandbox):
    drug = {"resourceType": "Medication", "id": "m1", "code": {"text": "everolimus 10 MG"}}
    pointing = resource("MedicationRequest", status="active", medicationReference={"reference": "Medication/m1"})
    load(store, patient(), drug, pointing, order("lisinopril", authoredOn=ago(hours=1).isoformat()))
    (pages,) = tried(store, sandbox, "cardiology-agent", follow=True)
    assert "Reconciled plan: everolimus with lisinopril" in [page.title for page in pages]


def day(number):
    return datetime(2025, 1, 1, tzinfo=UTC).replace(month=number)


@pytest.mark.parametrize(
    ("written", "elements", "renewed", "expected"),
    [
        (day(3), {}, None, "stopped"),
        (day(3), {}, day(9), "active"),
        (day(3), {}, day(4), "stopped"),
        (day(6), {}, None, "active"),
        (day(3), {"dispenseRequest": {"validityPeriod": {"end": "2025-07-01"}}}, None, "active"),
        (day(3), {"dispenseRequest": {"validityPeriod": {"end": "2025-05-01"}}}, day(9), "stopped"),
    ],
)
def test_whether_an_ended_order_was_running(written, elements, renewed, expected):
    ended = order("drug", status="stopped", authoredOn=written.isoformat(), **elements)
    orders = [ended, *([order("drug", authoredOn=renewed.isoformat())] if renewed else [])]
    assert rewound(ended, day(6), orders)["status"] == expected


def test_what_has_ended_since_was_under_way():
    ill = problem("Pneumonia") | {"abatementDateTime": ago(days=5).isoformat()}
    stay = resource(
        "Encounter", status="finished", period={"start": ago(days=30).isoformat(), "end": ago(days=5).isoformat()}
    )
    assert "abatementDateTime" not in rewound(ill, ago(days=10), [])
    assert (rewound(stay, ago(days=10), [])["status"], rewound(stay, ago(days=40), [])) == ("in-progress", None)


def test_a_day_with_no_time_is_the_sites_day():
    evening = datetime(2025, 6, 30, 23, 59, tzinfo=ZoneInfo("America/New_York"))
    assert [bool(rewound(order("drug", authoredOn=on), evening, [])) for on in ("2025-06-30", "2025-07-01")] == [
        True,
        False,
    ]


def test_the_commands(chartgate, sandbox, tmp_path):
    chartgate("import", SYNTHEA / "diabetes.json.gz")
    (chart,) = (each["id"] for each in chartgate.json("patients"))
    assert "nothing runs until" in chartgate("enrol", chart).stderr
    assert chartgate.json("enrol")[0]["every_hours"] == {"patient-agent": 24, "clinician-agent": 168}
    chartgate("enrol", chart, "--stop")
    assert "in the future" in chartgate("run", "clinician-agent", "--as-of", "2999-01-01", status=1).stderr
    assert "give one of" in chartgate("run", "nurse", status=1).stderr
    told = chartgate("demo", "prevention", "--patient", chart).stdout
    assert "Proposed referral: nephrology" in told
    assert chartgate.json("enrol") == chartgate.json("timeline", chart) == chartgate.json("runs") == []
