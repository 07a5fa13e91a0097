import re
import tomllib
from pathlib import Path
from textwrap import dedent

import pytest

from gateway.settings import checked_settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """Each linked file, with the anchor in it if there is one."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", re.sub(r"`[^`]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each_page
def test_each_file_that_a_page_names_or_links_is_there(page):
    named = re.findall(r"`((?:gateway|skills|connectors|fhir_mapping|tests|benchmarks|docker)/[\w./-]*)`", prose(page))
    paths = [*(ROOT / name for name in named), *(path for path, _ in links(page))]
    assert [path for path in paths if not path.exists()] == []


@each_page
def test_each_heading_that_a_page_links_is_there(page):
    assert [(path, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []


def test_the_readme_leads_to_every_page():
    assert set((ROOT / "docs").resolve().rglob("*.md")) <= {path for path, _ in links(ROOT / "README.md")}


def test_the_engineers_examples_are_settings_that_work_together():
    guides = "".join(page.read_text() for page in PAGES if page.parent.name == "engineer")
    examples = [tomllib.loads(dedent(block)) for block in re.findall(r"```toml\n(.*?)```", guides, re.DOTALL)]
    values = {}
    for example in examples:
        for name, value in example.items():
            values[name] = values[name] | value if name in values else value
    settings = checked_settings(values, "the guides")
    assert settings.http.oidc
    assert settings.mllp.tls
    assert settings.paging.last_resort == "switchboard"
