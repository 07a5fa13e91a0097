"""The root of the tree and the list of patients, which splits by the first digits of chart ids."""

from functools import partial

from sqlalchemy import func
from sqlmodel import Session, col, select

from fhir_mapping.wording import counted
from gateway.memory.fitting import Gist
from gateway.memory.nodes import Folder, Node
from gateway.store.directory import CHARTS_PER_FOLDER, Listing, group_name, id_range, listings
from gateway.store.tables import Record


class ListedChart(Folder):
    """A chart as the list shows it. Its inside is read under its own grant."""


def root_folder(session: Session) -> Folder:
    return Folder("", "Chartgate", partial(Gist, ""), lambda: [_group(session, "")])


def _group(session: Session, prefix: str) -> Folder:
    in_range = col(Record.chart).between(*id_range(prefix))
    charts = select(Record.chart).where(in_range).distinct()

    def describe() -> Gist:
        size = counted(session.exec(select(func.count()).select_from(charts.subquery())).one(), "chart")
        return Gist(f"{size} whose ids start with {prefix}" if prefix else size)

    def members() -> list[Node]:
        if len(session.exec(charts.limit(CHARTS_PER_FOLDER + 1)).all()) > CHARTS_PER_FOLDER:
            return [_group(session, f"{prefix}{digit:x}") for digit in range(16)]
        return [ListedChart(chart.id, chart.name, partial(_banner, chart), list) for chart in listings(session, prefix)]

    return Folder(group_name(prefix) if prefix else "patients", "Patients", describe, members, CHARTS_PER_FOLDER)


def _banner(chart: Listing) -> Gist:
    return Gist(f"{chart.name}, born {chart.birth_date}" if chart.birth_date else chart.name)
