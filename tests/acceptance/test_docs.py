import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_file_that_a_page_names_or_links_is_there(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    named = re.findall(r"`((?:gateway|skills|connectors|fhir_mapping|tests|benchmarks|docker)/[\w./-]*)`", text)
    linked = re.findall(r"\]\((?!https?:)([^)#]+)", re.sub(r"`[^`]*`", "", text))
    paths = [*(ROOT / name for name in named), *(page.parent / link for link in linked)]
    assert [path for path in paths if not path.exists()] == []
