from datetime import timedelta

import pytest

from fhir_mapping.pages.model import Citation
from gateway.store.directory import find_chart
from gateway.store.whole_chart import WholeChart
from tests.samples import OPERATOR, load, oru, patient, potassium, receive, resources


def shown(store, document="labs"):
    with store.read_chart(OPERATOR, find_chart(store, "1001"), document) as chart:
        versions = chart.versions(document=document)
        assert sum(section.size for section in chart.sections(document)) == len(versions)
        whole = WholeChart(chart.session, OPERATOR, chart.id)
        assert (whole.sections(document), whole.newest(document)) == (chart.sections(document), chart.newest(document))
        return sorted(version.source for version in versions)


def pulled(clock, id="k1", value="4.10", minutes=30, **elements):
    return potassium(id, value, (clock.now - timedelta(minutes=minutes)).isoformat(), **elements)


def order(number):
    return [{"identifier": {"value": number}}]


@pytest.mark.parametrize(
    ("difference", "sources"),
    [
        ({}, ["hl7v2"]),
        ({"basedOn": order("F1")}, ["hl7v2"]),
        ({"interpretation": [{"text": "High"}]}, ["files"]),
        ({"basedOn": order("F2")}, ["files", "hl7v2"]),
        ({"value": "4.2"}, ["files", "hl7v2"]),
        ({"minutes": 31}, ["files", "hl7v2"]),
        ({"valueQuantity": {"value": 4.1, "unit": "mg/dL"}}, ["files", "hl7v2"]),
        ({"code": {"coding": [{"system": "http://loinc.org", "code": "2828-2"}]}}, ["files", "hl7v2"]),
    ],
)
def test_a_result_by_both_routes_shows_once_if_all_agrees(store, clock, difference, sources):
    load(store, patient(), pulled(clock, **difference))
    receive(store, oru(clock.now, "4.1"))
    assert shown(store) == sources
    assert len(resources(store, "1001", "Observation")) == 2


def test_results_within_one_source_are_never_collapsed(store, clock):
    load(store, patient(), pulled(clock), pulled(clock, "k2"))
    assert shown(store) == ["files", "files"]
    receive(store, oru(clock.now, "4.1"))
    assert shown(store) == ["files", "hl7v2"]


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ({}, 1),
        ({"status": "amended"}, 2),
        ({"encounter": {"reference": "Encounter/another"}}, 2),
        ({"meta": {"tag": [{"code": "checked"}]}}, 2),
    ],
)
def test_a_servers_copy_of_a_file_shows_once_unless_it_says_something_else(store, change, count):
    filed = {"encounter": {"reference": "urn:uuid:e1"}, "performer": [{"reference": "Practitioner?identifier=npi|1"}]}
    served = {"encounter": {"reference": "Encounter/e1"}, "performer": [{"reference": "Practitioner/7"}]}
    stamp = {"meta": {"versionId": "1", "lastUpdated": "2026-03-01T10:00:00Z"}}
    load(store, patient(), potassium() | filed)
    load(store, patient(), stamp | potassium() | served | change, source="other")
    assert len(shown(store)) == count


def test_a_test_that_two_sources_hold_has_one_extent_and_one_latest_result(store):
    load(store, patient(), potassium("k1", at="2026-01-01T08:00:00Z"), potassium("k3", at="2026-01-03T08:00:00Z"))
    load(store, patient(), potassium("k2", at="2026-01-02T08:00:00Z"), source="other")
    with store.read_chart(OPERATOR, find_chart(store, "1001"), "labs") as chart:
        (section,) = chart.sections("labs")
        assert (section.size, section.first[:10], section.last[:10]) == (3, "2026-01-01", "2026-01-03")
        assert [version.id for version in chart.newest("labs")[section.name]] == ["k3"]


def test_references_to_the_same_version_of_two_resources_differ(store):
    for source, id in (("files", "e1"), ("other", "e2")):
        load(store, patient(), potassium() | {"encounter": {"reference": f"Encounter/{id}/_history/1"}}, source=source)
    assert shown(store) == ["files", "other"]


def test_the_same_resource_under_two_sources_shows_once_and_can_still_be_cited(store):
    load(store, patient(), potassium(), potassium("k2"))
    load(store, patient(), potassium(), potassium("k2", "5.0"), source="other")
    assert shown(store) == ["files", "files", "other"]
    assert shown(store, "demographics") == ["files", "other"]
    with store.read_chart(OPERATOR, find_chart(store, "1001"), "labs") as chart:
        assert chart.current_of(Citation("other", "Observation", "k1", 1))
