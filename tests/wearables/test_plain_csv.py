import pytest

from tests.wearables.devices import EXPORTS, read


@pytest.fixture
def sheet(tmp_path):
    def write_and_read(text, name="sheet.csv", **told):
        (tmp_path / name).write_bytes(text.encode())
        return read(tmp_path / name, **told)

    return write_and_read


def test_a_column_for_each_metric():
    found = read(EXPORTS / "diary.csv")
    assert found.readings[:4] == [
        ("heart_rate", "02-03 12:30", "72"),
        ("systolic_pressure", "02-03 12:30", "142"),
        ("diastolic_pressure", "02-03 12:30", "91"),
        ("weight", "02-03 12:30", "70.5"),
    ]
    assert (len(found.readings), found.not_charted, found.problems) == (13, ["notes"], [])


def test_a_column_that_names_the_metric():
    assert [value for _, _, value in read(EXPORTS / "readings.csv").readings] == ["96", "71", "99.09", "37"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffDATE;TIME;WEIGHT (KG);STEPS\r\n14.02.2026;19:05;70,25;12.040\r\n;;;\r\n",
        "sep=\t\nMy diary\n\nTimestamp\tweight_kg\tStep count\n\n2/14/26 7:05 PM\t70.250\t12,040\n",
        'Date,Weight,Steps,\n"Feb 14, 2026 at 7:05:00\u202fpm",70.25 kg,12 040,\nDate,Weight,Steps\n',
        "Time (UTC)|Body mass [g]|Steps\n2026/02/15 00:05|70,250|12040\n",
        "timestamp,weight \uff08kg\uff09,steps\n1771113900,70.25,12040.0\n",
        "day,time,time zone,weight kg,steps\n15 February 2026,01:05,Europe/Paris,70.25,12040\n",
        "timestamp,weight kg,steps\n2026-02-15 01:05:00 +0100,70.25,12040\n",
    ],
)
def test_each_spelling_gives_the_same_readings(sheet, text):
    found = sheet(text)
    assert (found.readings, found.problems) == (
        [("weight", "02-15 00:05", "70.25"), ("steps", "02-15 00:05", "12040")],
        [],
    )


def test_the_order_of_day_and_month_is_never_guessed(sheet):
    text = "date,pulse\n01/02/2026 12:00,70\n"
    assert sheet(text).problems == [
        "sheet.csv, line 2: it is not clear whether dates such as 01/02/2026 start with the day or the month; "
        "add --day-first or --month-first"
    ]
    assert [sheet(text, is_day_first=told).readings[0][1] for told in (True, False)] == ["02-01 17:00", "01-02 17:00"]
    assert sheet(text + "13/02/2026,70\n").readings[0][1] == "02-01 17:00"
    assert sheet(text + "13/02/2026,70\n02/14/2026,70\n").readings == []


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2026-02-01,spo2,0.97,%", "Oxygen saturation of 0.97 % is outside 2 to 100 %"),
        ("2026-02-01,temperature,98.6,C", "Body temperature of 98.6 C is outside 10 to 50 Cel"),
        ("2026-02-01,weight,70,", "Weight: it has no unit"),
        ("2026-02-01,pulse,70,kg", "'kg' is not a unit of it"),
        ("2026-02-01,pulse,>200,", "'>200' is not a number"),
        ("2026-02-01,bp,120,", "'120' is not a blood pressure such as 120/80"),
        ("2026-02-01,weight,70,5,kg", "more cells than there are headings"),
        ("2026-02-30,pulse,70,", "'2026-02-30' is not a date or time"),
        ("2026-03-02T12:16Z,pulse,70,", "is in the future"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_load(sheet, row, cause):
    found = sheet(f"date,metric,value,unit\n{row}\n2026-03-02T12:15Z,pulse,70,\n2026-02-01,pulse,n/a,\n")
    (problem,) = found.problems
    assert (problem.startswith("sheet.csv, line 2: "), cause in problem, len(found.readings)) == (True, True, 1)


def test_a_unit_can_be_told(sheet):
    assert sheet("date,weight\n2026-02-01,154.3\n", units={"weight": "lb"}).readings[0][2] == "69.99"


def test_variability_must_say_that_it_is_sdnn(sheet):
    found = sheet("date,HRV,RMSSD,SDNN\n2026-02-01,40,41,42\n")
    assert (found.not_charted, found.readings) == (["hrv", "rmssd"], [("heart_rate_variability", "02-01 05:00", "42")])


def test_ones_own_steps_file_is_not_taken_for_fitbits(sheet):
    assert sheet("timestamp,steps\n2026-02-01 08:00,9\n", "steps.csv").readings == [("steps", "02-01 13:00", "9")]


@pytest.mark.parametrize(
    "text", ["MRN,date,pulse\n1,2026-02-01,70\n2,2026-02-01,80\n", "date,hr,HR\n2026-02-01,70,80\n"]
)
def test_a_file_of_several_people_or_with_a_heading_twice_is_refused_whole(sheet, text):
    found = sheet(text)
    assert (found.readings, len(found.problems)) == ([], 1)
