"""FHIR's RESTful API and SMART's token endpoint over HTTP. Every route is async, so all share one thread."""

from urllib.parse import parse_qsl

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp

from gateway.demo.practice_ehr import export, writes
from gateway.demo.practice_ehr.bundles import process_bundle
from gateway.demo.practice_ehr.calls import BASE_PATH, TOKEN_PATH, Admitted, Call
from gateway.demo.practice_ehr.capabilities import capability_statement, smart_configuration
from gateway.demo.practice_ehr.ehr import PracticeEhr
from gateway.demo.practice_ehr.refusals import MethodNotAllowed, NotFound, Refusal
from gateway.demo.practice_ehr.responses import (
    binary_response,
    fhir_response,
    refusal_response,
    saved_response,
    version_response,
)
from gateway.demo.practice_ehr.search import search
from gateway.demo.practice_ehr.tokens import elements_at
from gateway.demo.practice_ehr.wire import on_the_wire

router = APIRouter(prefix=BASE_PATH)


def create_app(ehr: PracticeEhr) -> ASGIApp:
    app = FastAPI(openapi_url=None, exception_handlers={Refusal: _refuse, 404: _unknown_path, 405: _unknown_method})
    app.state.ehr = ehr
    app.post(TOKEN_PATH)(token)
    app.include_router(export.router)
    app.include_router(router)
    return on_the_wire(app, ehr)


async def token(request: Request) -> Response:
    call, form = Call(request), dict(parse_qsl((await request.body()).decode("latin-1")))
    client = await call.ehr.authority.authenticate(form, call.header("Authorization"), call.token_url)
    answer = call.ehr.authority.issue_token(client, form.get("scope", ""), call.ehr.token_seconds)
    return JSONResponse(answer, headers={"Cache-Control": "no-store"})


@router.get("/.well-known/smart-configuration")
async def discovery(request: Request) -> Response:
    call = Call(request)
    return JSONResponse(smart_configuration(call.behaviour, call.token_url))


@router.get("/metadata")
async def metadata(request: Request) -> Response:
    call = Call(request)
    call.ehr.faults.check_throttle()
    call.check_accept()
    return fhir_response(call, capability_statement(call.behaviour, call.base_url, call.token_url))


@router.post("")
@router.post("/")
async def transaction_or_batch(call: Admitted) -> Response:
    if not call.behaviour.bundles:
        raise MethodNotAllowed("request", "transactions and batches are not supported")
    return fhir_response(call, process_bundle(call, await call.body()))


@router.get("/{resource_type}")
async def search_type(call: Admitted, resource_type: str) -> Response:
    call.check_accept()
    call.require(resource_type, "search-type")
    return fhir_response(call, search(call, resource_type))


@router.post("/{resource_type}")
async def create(call: Admitted, resource_type: str) -> Response:
    call.check_accept()
    resource = writes.accept_create(call, resource_type, await call.body())
    return saved_response(call, writes.save_alone(call.ehr.records, resource))


@router.put("/{resource_type}/{resource_id}")
async def update(call: Admitted, resource_type: str, resource_id: str) -> Response:
    call.check_accept()
    resource = writes.accept_update(call, resource_type, resource_id, await call.body())
    with call.ehr.records.lock:
        writes.check_version(call, resource)
        return saved_response(call, writes.save_alone(call.ehr.records, resource))


@router.delete("/{resource_type}/{resource_id}")
async def delete(call: Admitted, resource_type: str, resource_id: str) -> Response:
    call.require(resource_type, "delete")
    call.ehr.records.delete(f"{resource_type}/{resource_id}")
    return Response(status_code=204)


@router.get("/Binary/{binary_id}")
async def read_binary(call: Admitted, binary_id: str) -> Response:
    call.require("Binary", "read")
    version = call.read(f"Binary/{binary_id}")
    # Oracle also wants the right to read the document, and the same is assumed elsewhere.
    for owner in map(str, elements_at(version.resource, "securityContext.reference")):
        call.require(owner.partition("/")[0], "read")
    return binary_response(call, version)


@router.get("/{resource_type}/{resource_id}")
async def read(call: Admitted, resource_type: str, resource_id: str) -> Response:
    call.check_accept()
    call.require(resource_type, "read")
    return version_response(call, call.read(f"{resource_type}/{resource_id}"))


@router.get("/{resource_type}/{resource_id}/_history/{version_id}")
async def read_version(call: Admitted, resource_type: str, resource_id: str, version_id: str) -> Response:
    call.require(resource_type, "vread")
    return version_response(call, call.ehr.records.read_version(f"{resource_type}/{resource_id}", version_id))


async def _refuse(request: Request, refusal: Refusal) -> Response:
    return refusal_response(Call(request), refusal)


async def _unknown_path(request: Request, _: Exception) -> Response:
    return await _refuse(request, NotFound(request.url.path, "no such path"))


async def _unknown_method(request: Request, _: Exception) -> Response:
    return await _refuse(request, MethodNotAllowed(request.url.path, f"{request.method} is not supported here"))
