from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode, encode
from fhir_mapping.wearables import plain_csv
from fhir_mapping.wearables.apple_health import read_export
from fhir_mapping.wearables.csv_tables import find_table
from fhir_mapping.wearables.days import total_of
from fhir_mapping.wearables.json_records import records_in
from fhir_mapping.wearables.metrics import METRICS
from fhir_mapping.wearables.open_mhealth import read_data_points
from fhir_mapping.wearables.samples import Measurement, Sample
from fhir_mapping.wearables.spellings import read_time
from fhir_mapping.wearables.stretches import Stretch
from tests.wearables.devices import EXPORTS, SETTING

DAY = date(2026, 3, 1)
SAMPLES = st.builds(
    lambda start, length, value: Sample(start, start + length, value),
    *(st.integers(0, 10**8), st.integers(0, 10**6), st.decimals(0, 500, places=3)),
)
SCRAPS = ["", "0", "-", "1e999", "nan", "9999", "0001", '"', ",", "\n", "\x00", "/", "<", "null", "[", "é", "PM"]


def read_csv(text):
    table = find_table(text.decode(errors="replace"), "file", plain_csv.are_headings)
    return plain_csv.read_table(table, SETTING) if table else ()


READERS = {
    "diary.csv": read_csv,
    "readings.csv": read_csv,
    "export.xml": lambda text: read_export([text], "file", SETTING),
    "open-mhealth.json": lambda text: read_data_points(records_in(text, "file"), "file", SETTING),
}


@given(st.dictionaries(SAMPLES, st.booleans(), min_size=1))
def test_an_observation_gives_back_every_sample_and_mark(samples):
    stretch = Stretch.of("Watch", DAY, samples)
    stored = Stretch.read(decode(encode(stretch.observation("id", "heart_rate", "Patient/ada"))))
    assert (stored, stored.samples()) == (stretch, samples)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 50), st.integers(1, 20)), min_size=1))
def test_one_pace_seen_by_any_devices_counts_each_moment_once(walks):
    stretches = [Stretch.of(by, DAY, {Sample(at, at + length, Decimal(length)): False}) for by, at, length in walks]
    assert total_of(stretches) == len({moment for _, at, length in walks for moment in range(at, at + length)})


@given(
    st.datetimes(datetime.fromisoformat("1990-01-01"), datetime.fromisoformat("2060-01-01")),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y"]),
    st.sampled_from([" %H:%M", "T%H:%M:00", ", %I:%M %p"]),
)
def test_a_time_reads_back_however_it_is_spelled(moment, day, clock):
    assert read_time(moment.strftime(day + clock), day.startswith("%d")) == moment.replace(second=0, microsecond=0)


@settings(max_examples=400)
@given(st.sampled_from(list(READERS)), st.floats(0, 1), st.integers(0, 5), st.sampled_from(SCRAPS))
def test_a_damaged_file_gives_possible_values_or_named_problems(name, place, length, scrap):
    text = (EXPORTS / name).read_bytes()
    at = int(place * len(text))
    with suppress(ChartgateError):
        for item in READERS[name](text[:at] + scrap.encode() + text[at + length :]):
            if isinstance(item, Measurement):
                assert METRICS[item.metric].lowest <= item.sample.value <= METRICS[item.metric].highest
