import gzip
import os
import shutil
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors import files
from fhir_mapping.bundles import resources_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode, encode
from fhir_mapping.outline import BadResource, Outline
from gateway import read_ahead
from gateway.store.directory import find_chart
from gateway.store.processes import GATEWAY_JOB, Heartbeat
from gateway.store.tables import Event
from gateway.sync import inputs
from gateway.sync.exporting import export_chart
from gateway.sync.importing import Import
from tests.samples import (
    MRN_SYSTEM,
    OPERATOR,
    SYNTHEA,
    bundle,
    charts,
    field_case,
    import_paths,
    load,
    patient,
    potassium,
    resources,
    rows,
    text,
    values,
)


def ndjson(*resources):
    return b"".join(encode(resource) + b"\n" for resource in resources)


def test_a_synthea_bundle_comes_back_as_it_went_in_and_a_second_import_changes_nothing(store):
    sent = [entry["resource"] for entry in decode(gzip.decompress((SYNTHEA / "child.json.gz").read_bytes()))["entry"]]
    assert import_paths(store, SYNTHEA / "child.json.gz").changed == len(sent)
    exported = set(export_chart(store, OPERATOR, charts(store)[0].id))
    assert exported == {encode(each) for each in sent if each["resourceType"] != "PractitionerRole"}
    events = len(rows(store, Event))
    again = import_paths(store, SYNTHEA / "child.json.gz")
    assert (again.changed, again.unchanged, len(rows(store, Event))) == (0, len(sent), events)


def test_decimals_keep_their_precision(store):
    import_paths(store, field_case(15))
    (chart,) = charts(store)
    exported = b"\n".join(export_chart(store, OPERATOR, chart.id)).decode()
    shown = text(store, f"{chart.path}/observations")
    for number in ("1.10", "0.0400", "140", "1.1E+2", "0.12345678901234567", "0.00000050"):
        assert f'"value":{number},' in exported
        assert f"latest {number.replace('1.1E+2', '110')} " in shown


def test_contained_resources_belong_to_their_container(store):
    assert import_paths(store, field_case(16)).changed == 3
    lines = text(store, "/patients/700116/medications/current.md").splitlines()
    assert any("Lisinopril 10 mg tablet" in line and "Harrowgate" in line for line in lines)
    assert any("Metformin 500 mg tablet" in line and "Underbough" in line for line in lines)
    assert all("id" in resource for resource in resources(store, "700116"))


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_files_load_in_any_order_with_conditional_references(store, order):
    doctor = {"resourceType": "Practitioner", "id": "d", "identifier": [{"system": "npi", "value": "9"}]}
    by_search = potassium(of=f"Patient?identifier={MRN_SYSTEM}%7C1001")
    by_search["performer"] = [{"reference": "Practitioner?identifier=npi|9"}]
    parts = [[patient()], [by_search, potassium("k2", "5.0")], [doctor | {"name": [{"family": "Thorne"}]}]]
    for part in order:
        load(store, *parts[part])
    assert len(charts(store)) == 1
    assert values(store, "ada") == ["4.1", "5.0"]
    assert "performer: Thorne" in text(store, "/patients/ada/labs/potassium-2823-3.md")


def test_an_ambiguous_reference_shows_its_display_text(store):
    doctors = [
        {
            "resourceType": "Practitioner",
            "id": id,
            "identifier": [{"system": "npi", "value": "9"}],
            "name": [{"family": id}],
        }
        for id in ("Thorne", "Vale")
    ]
    load(
        store,
        patient(),
        *doctors,
        potassium(performer=[{"reference": "Practitioner?identifier=npi|9", "display": "Dr T"}]),
    )
    assert "performer: Dr T |" in text(store, "/patients/ada/labs/potassium-2823-3.md")


def test_a_urn_is_resolved_even_when_it_is_not_the_id(store):
    drug = {"resourceType": "Medication", "id": "m1", "code": {"text": "Warfarin"}}
    order = {"resourceType": "MedicationRequest", "id": "o1", "status": "active"}
    order |= {"subject": {"reference": "urn:uuid:aaa"}, "medicationReference": {"reference": "urn:uuid:bbb"}}
    load(
        store, order, {"fullUrl": "urn:uuid:aaa", "resource": patient()}, {"fullUrl": "urn:uuid:bbb", "resource": drug}
    )
    assert "Warfarin" in text(store, "/patients/ada/medications/current.md")
    assert drug in resources(store, "ada")


def test_importing_an_old_file_again_does_not_undo_a_newer_one(store):
    for value in ("4.1", "4.2"):
        load(store, patient(), potassium(value=value))
    assert load(store, patient(), potassium(value="4.1")).changed == 0
    assert values(store, "ada") == ["4.2"]


def test_an_id_is_not_moved_to_another_patient(store):
    load(store, patient(), potassium())
    tally = load(store, patient("bob", "1002"), potassium(of="Patient/bob"))
    assert (tally.changed, tally.refused) == (1, 1)
    assert "--source" in str(tally.problems[0])
    assert (values(store, "ada"), values(store, "bob")) == (["4.1"], [])


def test_a_stranger_with_a_used_id_is_refused_with_all_their_data_until_given_a_source(store, tmp_path):
    load(store, patient())
    export = tmp_path / "export"
    export.mkdir()
    (export / "Observation.ndjson").write_bytes(ndjson(potassium("k9", "7.7")))
    (export / "Patient.ndjson").write_bytes(ndjson(patient(number="77", family="Stranger", born="1999-01-01")))
    assert import_paths(store, export).refused == 2
    assert ([chart.name for chart in charts(store)], values(store, "1001")) == (["Ada Quill"], [])
    assert import_paths(store, export, source="clinic").refused == 0
    assert (values(store, "77"), values(store, "1001")) == (["7.7"], [])


def test_a_change_of_name_is_not_a_stranger(store):
    load(store, patient())
    assert load(store, patient(family="Married")).changed == 1
    assert [chart.name for chart in charts(store)] == ["Ada Married"]


def test_a_bad_line_is_named_and_the_rest_loads(store, tmp_path):
    bad = [b'{"resourceType": "Observation", "id"', b"[1]", b'{"id": "x"}', b'{"resourceType":"Basic","id":"a/b"}']
    bad += [b'{"resourceType":"Basic","text":"caf\xe9"}', b'{"resourceType":"Basic","a":' + b"[" * 400_000, b"", b"  "]
    (file := tmp_path / "mixed.ndjson").write_bytes(ndjson(potassium()) + b"\n".join(bad) + b"\n" + ndjson(patient()))
    tally = import_paths(store, file)
    assert (tally.changed, values(store, "ada")) == (2, ["4.1"])
    causes = ["not valid UTF-8 JSON", "JSON object", "resourceType", "id must be", "not UTF-8", "nested too deeply"]
    for line, (problem, cause) in enumerate(zip(tally.problems, causes, strict=True), 2):
        assert problem.where == f"{file}, line {line}"
        assert cause in problem.cause


def test_bad_files_are_named_and_other_kinds_are_skipped(store, tmp_path):
    folder, notices = tmp_path / "in", []
    folder.mkdir()
    (folder / "good.JSON").write_bytes(b"\xef\xbb\xbf" + encode(bundle(patient())))
    (folder / "cut.json.gz").write_bytes(gzip.compress(encode(bundle(potassium())))[:-20])
    (folder / "wide.json").write_text(encode(patient()).decode(), "utf-16")
    (folder / "run.json").write_text('{"seed": 1}')
    (folder / "log.ndjson").write_text('{"exportId": "1", "eventId": "kickoff"}\n')
    (folder / "README.md").write_text("MSH|^~\\&|an example")
    tally = import_paths(store, folder, tmp_path / "absent.json", notify=notices.append)
    assert tally.changed == 1
    assert sorted(p.where.rpartition("/")[2] for p in tally.problems) == ["absent.json", "cut.json.gz", "wide.json"]
    assert len(notices) == 3


def test_input_past_the_limit_is_refused(store, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_JSON_BYTES", 2**20)
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 2**20)
    for name in ("big.json.gz", "big.ndjson.gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"{" + b" " * 2**21))
        assert "over 1 MiB" in import_paths(store, tmp_path / name).problems[0].cause


def test_an_ambiguous_patient_is_an_error(store):
    load(store, patient())
    load(store, patient(number="2"), source="other")
    with pytest.raises(Exception, match="ambiguous"):
        find_chart(store, "ada")


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=5)
    | st.sampled_from(["Patient/1", "2020", "urn:uuid:1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["reference", "coding", "code", "text", "value", "start", "given"]), inner)
    ),
    max_leaves=6,
)
fields = ["id", "subject", "code", "category", "identifier", "name", "meta", "period", "status", "encounter", "entry"]


@given(
    st.sampled_from(["Patient", "Observation", "Condition", "Provenance", "Bundle"]),
    st.dictionaries(st.sampled_from(fields), json_values, max_size=4),
)
def test_any_json_is_outlined_as_sent_or_refused(resource_type, elements):
    content = encode({"resourceType": resource_type, **elements})
    for item in resources_in(content.replace(b"{", b"{\n ", 1), "here"):
        assert isinstance(item, BadResource) or (isinstance(item, Outline) and item.content == content)


def test_a_strangers_resources_in_files_of_their_own_are_refused_too(store, tmp_path):
    load(store, patient())
    (folder := tmp_path / "loose").mkdir()
    (folder / "Observation-k9.json").write_bytes(encode(potassium("k9", "7.7")))
    (folder / "Patient-ada.json").write_bytes(encode(patient(number="77", family="Stranger", born="1999-01-01")))
    assert (import_paths(store, folder).refused, values(store, "ada")) == (2, [])


def test_another_servers_patient_is_not_the_bundles_own_with_that_id(store):
    own = {"fullUrl": "http://here.example/Patient/ada", "resource": patient()}
    load(store, own, potassium(of=own["fullUrl"]), potassium("k2", "7.7", of="http://there.example/Patient/ada"))
    assert values(store, "ada") == ["4.1"]


def test_a_malformed_link_costs_only_its_patient(store):
    tally = load(store, patient(link="x"), patient("bob", "1002", link=None))
    assert (tally.refused, len(charts(store))) == (1, 1)


def test_a_second_process_reads_what_one_would(store, tmp_path, monkeypatch):
    def outcome(source):
        notices = []
        total = import_paths(store, tmp_path / "in", source=source, notify=notices.append)
        return total.changed, total.refused, [str(problem) for problem in total.problems], notices

    (tmp_path / "in/other").mkdir(parents=True)
    shutil.copy(SYNTHEA / "child.json.gz", tmp_path / "in")
    (tmp_path / "in/other/cut.ndjson").write_text('{"resourceType": "Patient", "id": "p"}\n{"resourceType": \n')
    (tmp_path / "in/other/package.json").write_text('{"name": "not FHIR"}')
    alone = outcome("one")
    monkeypatch.setattr(inputs, "READ_AHEAD_BYTES", 0)
    assert outcome("two") == alone
    assert (alone[0] > 100, alone[1], len(alone[3])) == (True, 1, 1)


def test_a_reading_process_that_dies_fails_the_import():
    with pytest.raises(ChartgateError, match="the reading process: it ended with status 3"):
        list(read_ahead.in_a_process(os._exit, 3))


def test_a_large_file_may_be_named_by_its_descriptor(store, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "READ_AHEAD_BYTES", 0)
    (file := tmp_path / "ada.json").write_bytes(encode(patient()))
    with file.open() as redirected:
        tally = import_paths(store, Path(f"/dev/fd/{redirected.fileno()}"))
    assert (tally.changed, tally.problems) == (1, [])


@pytest.mark.parametrize(("is_served", "commits"), [(False, [1200]), (True, [500, 500, 200])])
def test_commits_are_short_while_a_gateway_may_be_taking_a_feed(is_served, commits, store, tmp_path):
    file = tmp_path / "many.ndjson"
    file.write_text("".join(f'{{"resourceType": "Practitioner", "id": "p{number}"}}\n' for number in range(1200)))
    if is_served:
        Heartbeat(store, GATEWAY_JOB).beat()
    steps = Import(store, OPERATOR, "files", print).steps(inputs.Inputs([file]))
    assert [step.changed for step in steps if step.changed] == commits
