"""Bulk `$export` of a Group: kickoff, polling, files and deletion (FHIR Bulk Data Access 2.0)."""

import re
from urllib.parse import parse_qsl

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from fhir_mapping.exact_json import Json, encode
from gateway.demo.practice_ehr.behaviours import ExportRules
from gateway.demo.practice_ehr.calls import BASE_PATH, Admitted, Call
from gateway.demo.practice_ehr.criteria import Criterion, criterion, meeting
from gateway.demo.practice_ehr.jobs import RETRY_SOON, Job
from gateway.demo.practice_ehr.records import Version, now
from gateway.demo.practice_ehr.refusals import NotFound, Refusal
from gateway.demo.practice_ehr.tokens import elements_at

ROWS_PER_FILE = 1000
BETWEEN_FILTERS = re.compile(r",(?=\w+\?)")

router = APIRouter()


@router.get(BASE_PATH + "/Group/{group_id}/$export")
async def kick_off(call: Admitted, group_id: str) -> Response:
    rules = _checked_rules(call)
    # Assumed: exporting a Group takes the right to read it.
    call.require("Group", "read")
    with call.ehr.records.lock:
        members = set(map(str, elements_at(call.read(f"Group/{group_id}").resource, "member.entity.reference")))
        rows = {resource_type: _rows(call, resource_type, members) for resource_type in _types(call)}
        job = Job(call.client_id, group_id, str(call.request.url), now(), rows)
    job_id = call.ehr.jobs.start(job, rules)
    return Response(status_code=202, headers={"Content-Location": f"{call.origin}/bulk/{job_id}"})


@router.get("/bulk/{job_id}")
async def poll(call: Admitted, job_id: str) -> Response:
    job = call.ehr.jobs.find(job_id, call.client_id)
    job.polls += 1
    if not job.complete:
        return Response(status_code=202, headers=RETRY_SOON | {"X-Progress": "in progress"})
    return JSONResponse(_manifest(job, f"{call.origin}/bulk/{job_id}"))


@router.get("/bulk/{job_id}/{resource_type}/{start:int}")
async def download(call: Admitted, job_id: str, resource_type: str, start: int) -> Response:
    call.require(resource_type, "read")
    rows = call.ehr.jobs.find(job_id, call.client_id).rows_by_type.get(resource_type, [])[start : start + ROWS_PER_FILE]
    if not rows:
        raise NotFound("$export", "the job has no such file")
    return Response(b"".join(encode(call.shown(row)) + b"\n" for row in rows), media_type="application/fhir+ndjson")


@router.delete("/bulk/{job_id}")
async def delete(call: Admitted, job_id: str) -> Response:
    call.ehr.jobs.delete(job_id, call.client_id)
    return Response(status_code=202)


def _checked_rules(call: Call) -> ExportRules:
    rules = call.behaviour.export
    if rules is None:
        raise NotFound("$export", "this server has no such operation")
    if not call.asks_for_json or "respond-async" not in call.header("Prefer"):
        raise Refusal("$export", "needs Accept: application/fhir+json and Prefer: respond-async")
    if unknown := dict(call.query).keys() - rules.parameters:
        raise Refusal("$export", f"{min(unknown)} is not supported", f"use {', '.join(rules.parameters)}")
    if len(call.request.query_params.getlist("_type")) > 1:
        raise Refusal("$export", "_type is repeated", "join the types with commas")
    return rules


def _types(call: Call) -> list[str]:
    exportable = [name for name, rules in call.behaviour.types.items() if "search-type" in rules.interactions]
    if "_type" not in call.request.query_params:
        return [resource_type for resource_type in exportable if call.may(resource_type, "read")]
    asked = call.request.query_params["_type"].split(",")
    for resource_type in asked:
        if resource_type not in exportable:
            raise Refusal("$export", f"{resource_type} cannot be exported")
        call.require(resource_type, "read")
    return asked


def _rows(call: Call, resource_type: str, members: set[str]) -> list[Version]:
    rows = [row for row in call.ehr.records.candidates(resource_type) if _concerns(row, members)]
    if since := call.request.query_params.get("_since"):
        rows = meeting([criterion("_lastUpdated", f"ge{since}")], rows)
    if filters := _type_filters(call, resource_type):
        rows = [row for row in rows if any(meeting(criteria, [row]) for criteria in filters)]
    return rows + rows[::10] if call.behaviour.export and call.behaviour.export.repeats_rows else rows


def _concerns(row: Version, members: set[str]) -> bool:
    """What belongs to no patient, such as a Medication, goes into every export."""
    if row.reference.startswith("Patient/"):
        return row.reference in members
    return "patient" not in row.tokens or not members.isdisjoint(row.codes("patient"))


def _type_filters(call: Call, resource_type: str) -> list[list[Criterion]]:
    values = call.request.query_params.getlist("_typeFilter")
    searches = (text.partition("?") for value in values for text in BETWEEN_FILTERS.split(value))
    queries = [parse_qsl(query) for filtered_type, _, query in searches if filtered_type == resource_type]
    names = {name for query in queries for name, _ in query}
    if unknown := names.difference(call.behaviour.parameters_of(resource_type)):
        raise Refusal("_typeFilter", f"unknown search parameter {min(unknown)}")
    return [[criterion(name, value) for name, value in query] for query in queries]


def _manifest(job: Job, job_url: str) -> Json:
    files = [
        {"type": resource_type, "url": f"{job_url}/{resource_type}/{start}"}
        for resource_type, rows in job.rows_by_type.items()
        for start in range(0, len(rows), ROWS_PER_FILE)
    ]
    manifest = {"transactionTime": job.transaction_time, "request": job.request_url, "requiresAccessToken": True}
    return manifest | {"output": files, "error": []}
