"""What patients and their devices post: readings, symptoms and doses."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from fhir_mapping.exact_json import Json
from fhir_mapping.wearables.json_records import records_in
from fhir_mapping.wearables.open_mhealth import DataPoint, read_data_points
from fhir_mapping.wearables.reports import DoseReport, SymptomReport
from gateway.store.directory import record_for
from gateway.store.tables import Record
from gateway.sync.wearables.readings import ReadingIntake
from gateway.sync.wearables.reports import report_dose, report_symptom
from gateway.web.api.routing import REFUSALS
from gateway.web.requests import Body, Caller, OpenStore, PatientName

MAX_DATA_POINTS = 10_000


class Receipt(BaseModel):
    """It follows the commit."""

    changed: int
    unchanged: int = Field(description="The chart held these already.")
    refused: list[str] = Field(default=[], description="Each record that was not stored, with its place and the cause.")
    not_charted: dict[str, int] = Field(default={}, description="Counts of the types that have no place in a chart.")


router = APIRouter(prefix="/api/patients/{patient}", tags=["patients' reports"], responses=REFUSALS)


def _record(store: OpenStore, caller: Caller, patient: PatientName) -> Record:
    return record_for(store, caller, "receive", "", patient)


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


def _decoded[T](body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except ValueError as error:
        raise HTTPException(400, f"the body: {error}") from None


def _receipt(is_change: bool) -> Receipt:
    return Receipt(changed=int(is_change), unchanged=int(not is_change))
