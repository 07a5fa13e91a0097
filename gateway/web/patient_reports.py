"""What patients and their devices post: readings, symptoms and doses."""

from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Path
from pydantic import BaseModel, Field

from fhir_mapping.exact_json import Json
from fhir_mapping.wearables.json_records import records_in
from fhir_mapping.wearables.open_mhealth import DataPoint, read_data_points
from fhir_mapping.wearables.reports import DoseReport, SymptomReport
from gateway.store.directory import NoOneChart, find_record
from gateway.store.tables import Record
from gateway.sync.wearables.readings import ReadingIntake
from gateway.sync.wearables.reports import report_dose, report_symptom
from gateway.web.requests import Body, Caller, OpenStore, admit_sender

T = TypeVar("T")

MAX_DATA_POINTS = 10_000


class Receipt(BaseModel):
    """It follows the commit."""

    changed: int
    unchanged: int = Field(description="The chart held these already.")
    refused: list[str] = Field(default=[], description="Each record that was not stored, with its place and the cause.")
    not_charted: dict[str, int] = Field(default={}, description="Counts of the types that have no place in a chart.")


class Refusal(BaseModel):
    detail: str


_REFUSALS = {
    400: "The body cannot be charted. Nothing was stored.",
    401: "No valid token.",
    403: "The token may not report on this chart.",
    404: "No one chart has this id. Only a feed is told so.",
    413: "The body is too large.",
}
router = APIRouter(
    prefix="/api/patients/{patient}",
    responses={status: {"description": text, "model": Refusal} for status, text in _REFUSALS.items()},
)


def _record(
    store: OpenStore,
    caller: Caller,
    patient: Annotated[str, Path(description="A chart id, a source's Patient id or an identifier's value.")],
) -> Record:
    """To a token for one chart, a chart that does not exist looks like anyone else's."""
    try:
        record = find_record(store, patient)
    except NoOneChart:
        admit_sender(store, caller)
        raise HTTPException(404, "no chart has this id or identifier, or several do") from None
    admit_sender(store, caller, record.chart)
    return record


Subject = Annotated[Record, Depends(_record)]


def _taking(shape: Any) -> Json:
    """Described by hand, because FastAPI would read a body that it knew of before it checked the token or the size."""
    (schema,), named = msgspec.json.schema_components([shape], ref_template="{name}")

    def inlined(node: Any) -> Any:
        if isinstance(node, dict):
            return inlined(named[node["$ref"]]) if "$ref" in node else {key: inlined(v) for key, v in node.items()}
        return list(map(inlined, node)) if isinstance(node, list) else node

    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined(schema)}}}}


@router.post("/readings", openapi_extra=_taking(DataPoint | list[DataPoint]))
def post_readings(store: OpenStore, caller: Caller, record: Subject, body: Body) -> Receipt:
    """Take Open mHealth data points. A bad one is named, and holds up no other."""
    if len(points := records_in(body, "the body")) > MAX_DATA_POINTS:
        raise HTTPException(413, f"the body holds over {MAX_DATA_POINTS:,} data points")
    intake = ReadingIntake(store, caller, record, is_live=True)
    tally = intake.take(read_data_points(points, "the body", intake.setting()))
    if tally.problems and not (tally.changed or tally.unchanged):
        raise tally.problems[0]
    refused, not_charted = list(map(str, tally.problems)), dict(intake.not_charted)
    return Receipt(changed=tally.changed, unchanged=tally.unchanged, refused=refused, not_charted=not_charted)


@router.post("/symptoms", openapi_extra=_taking(SymptomReport))
def post_symptom(store: OpenStore, caller: Caller, record: Subject, body: Body) -> Receipt:
    """Take one symptom."""
    return _receipt(report_symptom(store, caller, record.id, _decoded(body, SymptomReport)))


@router.post("/doses", openapi_extra=_taking(DoseReport))
def post_dose(store: OpenStore, caller: Caller, record: Subject, body: Body) -> Receipt:
    """Take one dose, taken or missed."""
    return _receipt(report_dose(store, caller, record.id, _decoded(body, DoseReport)))


def _decoded(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except ValueError as error:
        raise HTTPException(400, f"the body: {error}") from None


def _receipt(is_change: bool) -> Receipt:
    return Receipt(changed=int(is_change), unchanged=int(not is_change))
