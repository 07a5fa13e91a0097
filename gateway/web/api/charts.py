"""Patients and their charts."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import Field

from fhir_mapping.pages.model import Citation
from gateway.agents.schedules import Enrolled, enrol, list_enrolments, stop_monitoring
from gateway.memory.asking import QUESTION_CHARACTERS, Answer, ask
from gateway.memory.browsing import Place, browse
from gateway.memory.resources import Resource, show_resource
from gateway.memory.trends import Test, Trend, list_tests, trend
from gateway.review.patient_banner import Banner, patient_banner
from gateway.review.timeline import Deed, timeline
from gateway.store.directory import Who, search_charts
from gateway.store.slices import Slice
from gateway.web.api.routing import Api, Input
from gateway.web.requests import Caller, OpenStore, PatientName, Wanted, chart_named, needs

router = Api("/api/patients", "charts")

Words = Annotated[str, Query(max_length=200, description="Parts of a name, a birth date or an identifier.")]
Days = Annotated[int | None, Query(ge=1, le=100_000, description="Counted back from the latest result.")]
VersionNumber = Annotated[int, Query(ge=0, le=10**9, description="0 is the current one.")]


class Question(Input):
    question: str = Field(min_length=1, max_length=QUESTION_CHARACTERS)


class Monitoring(Input):
    is_on: bool


def _chart(store: OpenStore, caller: Caller, patient: PatientName) -> str:
    return chart_named(store, caller, patient)


Chart = Annotated[str, Depends(_chart)]


@router.answering("GET", "", needs("read", "demographics"))
def list_patients(store: OpenStore, caller: Caller, window: Wanted, search: Words = "") -> Slice[Who]:
    """By name."""
    return search_charts(store, caller, search, window)


@router.answering("GET", "/{patient}")
def show_patient(store: OpenStore, caller: Caller, chart: Chart) -> Banner:
    """Who and where they are, with their allergies and open alerts."""
    return patient_banner(store, caller, chart)


@router.answering("GET", "/{patient}/tree")
def read_chart(store: OpenStore, caller: Caller, chart: Chart, path: str = "") -> Place:
    """A page or a folder's manifest, by its path from the chart, such as `labs/` or `summary.md`."""
    return browse(store, caller, chart, path)


@router.answering("GET", "/{patient}/resources/{type}/{id:path}")
def read_resource(
    store: OpenStore, caller: Caller, chart: Chart, type: str, id: str, source: str = "", version: VersionNumber = 0
) -> Resource:
    """What a citation names."""
    return show_resource(store, caller, chart, Citation(source, type, id, version))


@router.answering("GET", "/{patient}/trends")
def list_trends(store: OpenStore, caller: Caller, chart: Chart) -> list[Test]:
    """The chart's vital signs and laboratory tests."""
    return list_tests(store, caller, chart)


@router.answering("GET", "/{patient}/trends/{code:path}")
def show_trend(store: OpenStore, caller: Caller, chart: Chart, code: str, days: Days = None) -> Trend:
    """One test's latest results, with its bands and the changes of medication in that time."""
    return trend(store, caller, chart, code, days)


@router.answering("GET", "/{patient}/timeline")
def show_timeline(store: OpenStore, caller: Caller, chart: Chart, window: Wanted) -> Slice[Deed]:
    """What each agent and clinician did, and why. Newest first."""
    return timeline(store, caller, chart, window)


@router.answering("POST", "/{patient}/questions")
def ask_question(store: OpenStore, caller: Caller, chart: Chart, asked: Question) -> Answer:
    """Answer from the chart, in Markdown, with the pages that were read."""
    return ask(store, caller, chart, asked.question)


@router.answering("GET", "/{patient}/monitoring")
def show_monitoring(store: OpenStore, caller: Caller, chart: Chart) -> Enrolled | None:
    """Null unless the care team's schedules run for this patient."""
    return next(iter(list_enrolments(store, caller, chart)), None)


@router.answering("POST", "/{patient}/monitoring")
def set_monitoring(store: OpenStore, caller: Caller, chart: Chart, monitoring: Monitoring) -> None:
    """Start or stop the care team's schedules."""
    (enrol if monitoring.is_on else stop_monitoring)(store, caller, chart)
