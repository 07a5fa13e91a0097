"""The list of patients, and the pages of one chart."""

from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec
from fastapi import APIRouter, Depends, Form, Request, Response

from fhir_mapping.errors import ChartgateError
from fhir_mapping.pages.model import Citation
from fhir_mapping.wearables.reports import SymptomReport
from gateway.agents.schedules import ENROLMENTS
from gateway.memory.asking import QUESTION_CHARACTERS, ask
from gateway.memory.browsing import browse
from gateway.memory.pages.summary import SUMMARY
from gateway.memory.resources import show_resource
from gateway.memory.trends import list_tests, trend, trends_at_a_glance, usual_test
from gateway.review.patient_banner import patient_banner
from gateway.review.timeline import timeline
from gateway.store.directory import chart_path, record_for, search_charts
from gateway.store.slices import Window
from gateway.store.trail import last_position
from gateway.sync.wearables.reports import report_symptom
from gateway.web.api.charts import Days, Monitoring, VersionNumber, Words, set_monitoring, show_monitoring
from gateway.web.console.plots import FULL, SMALL, Plot
from gateway.web.console.rendering import done, page
from gateway.web.requests import OpenStore, Visitor, chart_named

ROWS_IN_A_LIST = 25
PLOTS_AT_A_GLANCE = 4

router = APIRouter(prefix="/patients")


class OpenChart:
    """A chart that the visitor may read. Each of its pages stands under the patient's banner."""

    def __init__(self, request: Request, store: OpenStore, visitor: Visitor, patient: str) -> None:
        self._request = request
        self._position = last_position(store)
        self.id = chart_named(store, visitor, patient)
        self.access = store, visitor, self.id
        self.zone = ZoneInfo(store.settings.time_zone)

    def page(self, template: str, **context: Any) -> Response:
        frame = {"banner": patient_banner(*self.access), "chart": self.id, "base": chart_path(self.id)}
        return page(self._request, template, position=self._position, **frame, **context)


Chart = Annotated[OpenChart, Depends()]


@router.get("")
def patients(request: Request, store: OpenStore, visitor: Visitor, search: Words = "", cursor: str = "") -> Response:
    return page(request, "patients", found=search_charts(store, visitor, search, Window(cursor, ROWS_IN_A_LIST)))


@router.get("/{patient}")
def overview(chart: Chart, visitor: Visitor) -> Response:
    plots = [Plot(each, SMALL, chart.zone) for each in trends_at_a_glance(*chart.access, PLOTS_AT_A_GLANCE)]
    enrolled = show_monitoring(*chart.access) if visitor.may("read", ENROLMENTS) else None
    return chart.page(
        "overview", summary=browse(*chart.access, f"{SUMMARY}.md").content, plots=plots, enrolled=enrolled
    )


@router.post("/{patient}/monitoring")
def monitor(chart: Chart, is_on: Annotated[bool, Form()] = False) -> Response:
    set_monitoring(*chart.access, Monitoring(is_on=is_on))
    return done(chart_path(chart.id), "settle")


@router.get("/{patient}/record/{path:path}")
def record(chart: Chart, path: str) -> Response:
    return chart.page("record", place=browse(*chart.access, path))


@router.get("/{patient}/resources/{type}/{id:path}")
def resource(chart: Chart, type: str, id: str, source: str = "", version: VersionNumber = 0) -> Response:
    return chart.page("resource", resource=show_resource(*chart.access, Citation(source, type, id, version)))


@router.get("/{patient}/trends")
def trends(chart: Chart, store: OpenStore, test: str = "", days: Days = None) -> Response:
    tests = list_tests(*chart.access)
    code = test or usual_test(store.tables, tests)
    plot = Plot(trend(*chart.access, code, days), FULL, chart.zone) if code else None
    return chart.page("trends", tests=tests, plot=plot, days=days)


@router.get("/{patient}/timeline")
def deeds(chart: Chart, cursor: str = "") -> Response:
    return chart.page("timeline", found=timeline(*chart.access, Window(cursor, ROWS_IN_A_LIST)))


@router.get("/{patient}/ask")
def question_form(chart: Chart) -> Response:
    return chart.page("ask", question="", answer=None)


@router.post("/{patient}/ask")
def answer(chart: Chart, question: Annotated[str, Form(max_length=QUESTION_CHARACTERS)] = "") -> Response:
    """Posted, so that the question is in no address and no browser's history."""
    return chart.page("ask", question=question, answer=ask(*chart.access, question))


@router.post("/{patient}/symptoms")
def report(
    store: OpenStore,
    visitor: Visitor,
    patient: str,
    text: Annotated[str, Form()] = "",
    severity: Annotated[int | None, Form()] = None,
) -> Response:
    subject = record_for(store, visitor, "receive", "reported", patient)
    try:
        symptom = msgspec.convert({"at": store.clock(), "text": text, "severity": severity}, SymptomReport)
    except msgspec.ValidationError:
        raise ChartgateError("the symptom", "it needs a few words, and any severity is from 0 to 10") from None
    report_symptom(store, visitor, subject.id, symptom)
    return done(chart_path(subject.chart), "report")
