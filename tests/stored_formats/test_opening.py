"""Every format that was ever released opens whole. Never make an archive again once its release is out."""

import json
import tarfile
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlmodel import SQLModel

from gateway.operations.restoring import move_to_postgresql
from gateway.store.audit import Audit
from gateway.store.migrations import FORMAT
from gateway.store.store import Store
from gateway.store.tables import Filing, Message
from gateway.sync.exporting import export_chart
from tests.samples import OPERATOR, alerts, charts, notes, oru, receive, rows, values

ARCHIVES = {file.name.partition(".")[0]: file for file in sorted(Path(__file__).parent.glob("*.tar.gz"))}


def test_the_first_format_and_todays_are_kept():
    assert {"0001", FORMAT} <= ARCHIVES.keys(), "run `python -m tests.stored_formats.make`"


@pytest.mark.parametrize("format", ARCHIVES)
@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_it_opens_whole_and_goes_on(format, target, home, request, monkeypatch):
    with tarfile.open(ARCHIVES[format]) as archive:
        archive.extractall(home.path, filter="data")
    expected = json.loads((home.path / "expected.json").read_text())
    if target == "postgresql":
        monkeypatch.setenv("CHARTGATE_DATABASE_URL", request.getfixturevalue("postgresql_url"))
        move_to_postgresql(home, OPERATOR)
    with Store(home) as store:
        with store.database.engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
            for table, count in expected["rows"].items():
                assert connection.scalar(text(f"SELECT count(*) FROM {table}")) >= count, table
        (chart,) = [chart.id for chart in charts(store)]
        assert [chart] == expected["patients"]
        assert sorted(each.decode() for each in export_chart(store, OPERATOR, chart)) == sorted(expected["resources"])
        assert [[each.page.id for each in found(store)] for found in (alerts, notes)] == [
            expected["alerts"],
            expected["notes"],
        ]
        assert [filing.state for filing in rows(store, Filing)] == ["filed"]
        assert sorted(message.state for message in rows(store, Message)) == ["charted", "held"]
        receive(store, oru(store.clock(), "4.4", order="F3"))
        assert values(store, "1001") == ["4.10", "4.10", "4.4", "6.8"]
        store.seal()
        assert list(Audit(store).problems()) == []
