import re
import stat

import pytest

from fhir_mapping.errors import ChartgateError
from gateway.memory.mirror import write_mirror
from tests.memory.records import CHART
from tests.samples import OPERATOR, charts, load, patient, potassium, text


@pytest.fixture
def mirror(tmp_path):
    return tmp_path / "mirror"


def test_the_mirror_is_the_tree_as_private_files(store, mirror):
    load(store, *CHART, *(patient(f"p{number}", f"n{number}") for number in range(45)))
    written = write_mirror(store, OPERATOR, mirror)
    files = list(mirror.rglob("*.md"))
    assert len(files) == written
    assert {stat.S_IMODE(each.stat().st_mode) for each in [mirror, *mirror.rglob("*")]} == {0o600, 0o700}
    assert all((mirror / chart.path[1:] / "manifest.md").is_file() for chart in charts(store))
    links = {file.parent / link for file in files for link in re.findall(r"\]\(([^)]+)\)", file.read_text())}
    assert links == set(files) - {mirror / "manifest.md"}
    assert all(file.read_text() == text(store, str(file.relative_to(mirror))) for file in files[::9])


def test_a_mirrored_chart_says_what_its_pages_say_when_read_one_by_one(store, mirror):
    load(store, *CHART, *(potassium(f"k{day}", at=f"20{day:02}-01-01T08:00:00Z") for day in range(45)))
    write_mirror(store, OPERATOR, mirror)
    mirrored = {str(file.relative_to(mirror)): file.read_text() for file in mirror.rglob("*.md")}
    assert any(path.endswith("/page-2.md") for path in mirrored)
    assert mirrored == {path: text(store, path) for path in mirrored}


def test_a_second_run_removes_its_own_stale_pages_and_nothing_else(store, mirror):
    load(store, patient(), potassium())
    write_mirror(store, OPERATOR, mirror)
    (page,) = mirror.rglob("potassium-*.md")
    (own := page.with_name("mine.md")).write_text("Keep this")
    load(store, potassium(status="entered-in-error"))
    write_mirror(store, OPERATOR, mirror)
    assert (page.exists(), own.read_text()) == (False, "Keep this")


def test_a_file_that_the_mirror_did_not_write_is_not_replaced(store, mirror):
    mirror.mkdir()
    (mirror / "manifest.md").write_text("Someone else's")
    with pytest.raises(ChartgateError, match="not written by the mirror"):
        write_mirror(store, OPERATOR, mirror)
    assert (mirror / "manifest.md").read_text() == "Someone else's"


def test_the_mirror_follows_no_link_out_of_its_folder(store, mirror, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    mirror.mkdir()
    (mirror / "patients").symlink_to(outside)
    with pytest.raises(ChartgateError, match="a link is in the way"):
        write_mirror(store, OPERATOR, mirror)
    assert list(outside.iterdir()) == []


def test_the_command_names_a_folder_that_it_cannot_use(chartgate, mirror):
    assert "7 files" in chartgate("mirror", mirror).stderr
    assert "manifest.md" in chartgate("mirror", mirror / "manifest.md", status=1).stderr
