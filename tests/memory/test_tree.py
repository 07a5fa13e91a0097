import re
from base64 import b64encode
from posixpath import dirname, join

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fhir_mapping.pages.markdown import markdown
from fhir_mapping.pages.model import Entry, Line, Manifest, Page
from gateway.memory.fitting import MANIFEST_CHARACTERS, PAGE_CHARACTERS
from gateway.memory.tree import NoSuchPath, read_path
from tests.samples import OPERATOR, SYNTHEA, charts, import_paths, load, patient, potassium, resources, text


def crawl(store, path):
    """Follow the Markdown's own links, as a reader would."""
    node = read_path(store, OPERATOR, path)
    shown = markdown(node)
    assert len(shown) <= (PAGE_CHARACTERS if isinstance(node, Page) else MANIFEST_CHARACTERS), path
    yield node
    for link in re.findall(r"^(?:- |Continued in )\[[^]]+\]\(([^)]+)\)", shown, re.MULTILINE):
        yield from crawl(store, join(dirname(path), link))


def test_every_resource_of_a_chart_is_reached_from_the_root_and_cited(store):
    import_paths(store, SYNTHEA / "diabetes.json.gz")
    lines = [line for node in crawl(store, "/manifest.md") if isinstance(node, Page) for line in node.lines]
    shared = ("Practitioner", "Organization", "Location", "Medication")
    owned = {
        f"{r['resourceType']}/{r['id']}"
        for r in resources(store, charts(store)[0].id)
        if r["resourceType"] not in shared
    }
    assert {citation.reference for line in lines for citation in line.cites} == owned
    assert not any("not valid FHIR" in line.text for line in lines)


def test_long_lists_and_long_texts_split_and_lose_nothing(store):
    words = [f"word{number}" for number in range(9000)]
    attachment = {"contentType": "text/plain", "data": b64encode(" ".join(words).encode()).decode()}
    note = {"resourceType": "DocumentReference", "id": "n", "subject": {"reference": "Patient/ada"}}
    series = [potassium(f"k{number}") for number in range(1300)]
    tests = [potassium(f"t{number}", code={"text": f"Test {number} " + "`<b" * 90}) for number in range(30)]
    others = [patient(f"p{number}", f"n{number}") for number in range(45)]
    load(store, patient(), note | {"content": [{"attachment": attachment}]}, *series, *tests, *others)
    lines = [line for node in crawl(store, "/manifest.md") if isinstance(node, Page) for line in node.lines]
    assert len({citation.id for line in lines for citation in line.cites}) == 1 + 1 + 1300 + 30 + 45
    assert " ".join(line.text for line in lines if line.style == "quote").split() == words


def test_a_retracted_result_is_not_among_the_current_ones(store):
    load(store, patient(), potassium(), potassium("k2", "9.9", "2021-01-01", status="entered-in-error"))
    assert "9.9" not in text(store, "/patients/ada/labs") + text(store, "/patients/ada/labs/potassium-2823-3.md")
    assert "9.9" in text(store, "/patients/ada/labs/retracted.md")


def test_a_result_without_a_value_says_so(store):
    result = potassium()
    del result["valueQuantity"]
    load(store, patient(), result)
    assert "| no value |" in text(store, "/patients/ada/labs/potassium-2823-3.md")


def test_a_malformed_resource_does_not_cost_its_page(store):
    load(store, patient(), potassium(), potassium("k2", referenceRange=[7]))
    page = text(store, "/patients/ada/labs/potassium-2823-3.md")
    assert "4.1 mmol/L" in page
    assert "not valid FHIR" in page


@pytest.mark.parametrize(
    "path", ["/etc/passwd", "/patients/ada/nothing", "/patients/ada/summary.2.md", "/patients/ada/summary.md/x"]
)
def test_a_wrong_path_is_an_error(store, path):
    load(store, patient())
    with pytest.raises(NoSuchPath):
        read_path(store, OPERATOR, path)


hostile = st.lists(
    st.sampled_from([*"#>-*+=_`~[]():<!\\\n\r\x1b 1.a", "[x](y)", "<b>", "```", "---", "[x]: y", "1. ", "    "]),
    max_size=8,
).map("".join)


@given(hostile, st.sampled_from(["item", "text", "quote", "heading"]))
def test_text_from_the_record_cannot_become_structure(words, style):
    def structure(words):
        page = markdown(Page("", f"{words}.", (Line(f"{words} z", style=style),)))
        manifest = markdown(Manifest("", "Title", (Entry("a.md", words),)))
        assert "\x1b" not in page + manifest
        tokens = MarkdownIt().parse(f"{page}\n{manifest}")
        kinds = [each.type for token in tokens for each in [token, *(token.children or ())]]
        return [kind for kind in kinds if not kind.startswith(("text", "em_", "strong_"))]

    assert structure(words) == structure("plain")
