import json
import tracemalloc
from datetime import date
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from benchmarks.wearables import write_export
from connectors.wearables import exports
from gateway.sync.wearables import importing
from tests.samples import import_paths
from tests.wearables.devices import EXPORTS, LONG_AGO, connector, days, import_exports, read, readings

APPLE = (EXPORTS / "export.xml").read_text("utf-8")


def saved(folder, text, name="export.xml"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def zipped(folder, members):
    with ZipFile(folder / "export.zip", "w", ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return folder / "export.zip"


def test_apple_health_loads_once_from_its_zip_or_its_xml(ward, tmp_path):
    members = {"apple_health_export/导出.xml": APPLE, "apple_health_export/export_cda.xml": "<ClinicalDocument/>"}
    first = import_exports(ward, zipped(tmp_path, members))
    assert (first.counts, first.problems, len(first.notices)) == ((11, 2), [], 1)
    assert first.not_charted == {"ActiveEnergyBurned": 1, "SleepAnalysis (awake or in bed)": 1}
    metrics = ("oxygen_saturation", "weight", "temperature", "glucose", "systolic_pressure")
    assert [readings(ward, metric) for metric in metrics] == [["97", "100"], ["69.99"], ["38.5"], ["99.09"], ["142"]]
    assert [(day.day, day.total) for metric in ("steps", "sleep") for day in days(ward, metric)] == [
        (date(2026, 3, 1), 1000),
        (date(2026, 3, 1), 450),
    ]
    # A later export spells the same moments in the zone that the phone is in by then.
    later = APPLE.replace("08:00:00 -0500", "22:00:00 +0900").replace("08:02:00", "08:03:00")
    assert import_exports(ward, saved(tmp_path, later)).counts == (1, 12)


def test_another_persons_export_is_refused_whole(ward, tmp_path):
    result = import_exports(ward, saved(tmp_path, APPLE.replace("1950-04-05", "1981-01-01")))
    assert (result.counts, "born on 1981-01-01, and the chart says 1950-04-05" in result.problems[0]) == ((0, 0), True)


def test_a_bad_record_is_named_and_a_cut_off_file_loads_as_far_as_it_goes(tmp_path):
    text = APPLE.replace('value="72"', 'value="fast"').replace(' value="154.3"', "").replace("Meter", "Me\x0bter")
    found = read(saved(tmp_path, text[: text.index("<Correlation") + 20]))
    assert found.problems == [
        "export.xml, line 10: 'fast' is not a number",
        "export.xml, line 15: the Record has no value",
        "export.xml, line 25: the XML is damaged (unclosed token); the rest of the file was not read",
    ]
    assert len(found.readings) == 9


@pytest.mark.parametrize("declared", ['"Watch"', 'SYSTEM "name.txt"'])
def test_no_entity_is_expanded_or_fetched(tmp_path, declared):
    saved(tmp_path, "Watch", "name.txt")
    found = read(saved(tmp_path, f"<!DOCTYPE HealthData [<!ENTITY name {declared}>]><HealthData>&name;</HealthData>"))
    assert "undefined entity" in found.problems[0]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", lambda: "<HealthData>" + "<a>" * 40, "nested over 32 deep"),
        ("a.xml", lambda: '<HealthData><Record type="' + "x" * 5 * 2**20, "a tag of over 4 MiB"),
        ("a.xml", lambda: "<HealthData>" + "".join(f"<a{n}/>" for n in range(1001)), "1,000 different names"),
        ("a.json", lambda: '[{"schema_id":' + "[" * 400_000, "nested too deeply"),
        ("a.csv", lambda: "date,pulse\n" + "2026-01-01,70\n" * 40_000, "split it"),
    ],
)
def test_what_is_past_a_limit_is_refused(tmp_path, monkeypatch, name, text, cause):
    monkeypatch.setattr(exports, "MAX_TEXT_BYTES", 2**19)
    (problem,) = read(saved(tmp_path, text(), name)).problems
    assert cause in problem


def test_a_bad_file_costs_no_other(ward, tmp_path):
    bomb, broken = zipped(tmp_path, {"export.xml": "<HealthData>" + " " * 2**21}), saved(tmp_path, "PK", "broken.zip")
    paths = bomb, broken, tmp_path / "absent.csv", saved(tmp_path, "hello", "note.txt"), EXPORTS / "diary.csv"
    result = import_exports(ward, *paths)
    causes = "200 times its size", "damaged zip data", "No such file", "no Apple Health, Fitbit"
    assert all(cause in problem for cause, problem in zip(causes, result.problems, strict=True))
    assert result.counts == (13, 0)


def test_a_fitbit_takeout(ward):
    result = import_exports(ward, EXPORTS / "Fitbit", units={"weight": "lb"})
    assert (result.counts, result.problems, result.not_charted.total()) == ((9, 1), [], 4)
    pulse = connector(ward).readings("heart_rate", LONG_AGO)
    assert [(f"{r.at:%T}", r.value, r.is_poor_signal) for r in pulse] == [
        ("13:00:05", 64, False),
        ("13:00:10", 190, True),
        ("13:00:15", 66, False),
    ]
    metrics = ("resting_heart_rate", "oxygen_saturation", "weight", "steps", "sleep", "heart_rate_variability")
    figures = [(day.day.day, str(day.low)) for metric in (*metrics, "temperature") for day in days(ward, metric)]
    assert figures == [(1, "58.43"), (1, "95.5"), (1, "69.99"), (1, "112"), (1, "431")]


def test_fitbits_clock_unit_and_wrist_are_not_guessed_at():
    assert read(EXPORTS / "Fitbit/sleep-2026-03-01.json").readings == [("sleep", "03-01 04:00", "431")]
    assert "add --unit weight=lb" in read(EXPORTS / "Fitbit/weight-2026-03-01.json").problems[0]
    assert read(EXPORTS / "Fitbit/body_temperature_2026-03-01.csv").not_charted == ["body_temperature"]


def test_open_mhealth_as_an_array_or_a_point_on_each_line(tmp_path):
    found = read(EXPORTS / "open-mhealth.json")
    assert found.readings == [
        ("systolic_pressure", "03-01 12:30", "142"),
        ("diastolic_pressure", "03-01 12:30", "91"),
        ("steps", "03-01 14:00", "5400"),
    ]
    assert found.not_charted == ["heart-rate (maximum)"]
    lines = [*map(json.dumps, json.loads((EXPORTS / "open-mhealth.json").read_bytes())), "{"]
    again = read(saved(tmp_path, "\n".join(lines), "points.ndjson"))
    assert (again.readings, again.problems[0].partition(":")[0]) == (found.readings, "points.ndjson, line 4")


def test_data_points_of_several_users_are_refused_whole(tmp_path):
    text = (EXPORTS / "open-mhealth.json").read_text().replace('"id"', '"user_id"')
    found = read(saved(tmp_path, text, "study.json"))
    assert (found.readings, "several users" in found.problems[0]) == ([], True)


def test_memory_does_not_grow_with_the_export(ward, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "ITEMS_AT_ONCE", 500)

    def peak(days):
        export = write_export(tmp_path / "export.xml", days)
        tracemalloc.start()
        try:
            assert sum(import_exports(ward, export).counts) == 929 * days
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(2)
    assert peak(12) < 1.5 * small


@pytest.mark.parametrize("name", ["export.xml", "diary.csv", "open-mhealth.json", "Fitbit/steps-2026-03-01.json"])
def test_plain_import_names_the_command_that_takes_it(ward, name):
    (problem,) = import_paths(ward, EXPORTS / name).problems
    assert "chartgate wearables import" in str(problem)


def test_the_command(ward, chartgate, tmp_path):
    sheet = saved(tmp_path, "date,weight,mood\n01/02/2026 08:00,154.3,fine\n02/02/2026 08:00,heavy,\n", "diary.csv")
    options = "--day-first", "--unit", "weight=lb", "--time-zone", "Asia/Tokyo"
    counts = chartgate.json("wearables", "import", "1001", sheet, *options, status=1)
    assert counts == {"changed": 1, "unchanged": 0, "refused": 1, "not_charted": {"mood": 1}}
    (reading,) = connector(ward).readings("weight", LONG_AGO)
    assert (reading.at.isoformat(), str(reading.value)) == ("2026-01-31T23:00:00+00:00", "69.99")
