"""FHIR's RESTful API over HTTP. Every route is async, so that one thread alone touches the records."""

import msgspec
from fastapi import APIRouter, FastAPI, Request, Response

from fhir_mapping.exact_json import Json, decode, encode
from gateway.demo.practice_ehr.bundles import process_bundle
from gateway.demo.practice_ehr.capabilities import FHIR_JSON, capability_statement
from gateway.demo.practice_ehr.records import Records, Saved, Version
from gateway.demo.practice_ehr.refusals import MethodNotAllowed, NotFound, Refusal
from gateway.demo.practice_ehr.search import search
from gateway.demo.practice_ehr.writes import accept_create, accept_update, save_alone

BASE_PATH = "/fhir"

router = APIRouter(prefix=BASE_PATH)


def create_app() -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers={Refusal: _refuse, 404: _unknown_path, 405: _unknown_method})
    app.state.records = Records()
    app.include_router(router)
    return app


@router.get("/metadata")
async def metadata(request: Request) -> Response:
    return _json_response(capability_statement(_base_url(request)))


@router.post("")
@router.post("/")
async def transaction_or_batch(request: Request) -> Response:
    return _json_response(process_bundle(_records(request), await _body(request)))


@router.get("/{resource_type}")
async def search_type(request: Request, resource_type: str) -> Response:
    query = request.query_params.multi_items()
    return _json_response(search(_records(request), _base_url(request), resource_type, query))


@router.post("/{resource_type}")
async def create(request: Request, resource_type: str) -> Response:
    resource = accept_create(resource_type, await _body(request))
    return _saved_response(request, save_alone(_records(request), resource))


@router.put("/{resource_type}/{resource_id}")
async def update(request: Request, resource_type: str, resource_id: str) -> Response:
    resource = accept_update(resource_type, resource_id, await _body(request))
    return _saved_response(request, save_alone(_records(request), resource))


@router.get("/{resource_type}/{resource_id}")
async def read(request: Request, resource_type: str, resource_id: str) -> Response:
    return _version_response(_records(request).read(f"{resource_type}/{resource_id}"))


@router.get("/{resource_type}/{resource_id}/_history/{version_id}")
async def read_version(request: Request, resource_type: str, resource_id: str, version_id: str) -> Response:
    return _version_response(_records(request).read_version(f"{resource_type}/{resource_id}", version_id))


def _records(request: Request) -> Records:
    records: Records = request.app.state.records
    return records


def _base_url(request: Request) -> str:
    return str(request.base_url).rstrip("/") + BASE_PATH


async def _body(request: Request) -> object:
    try:
        return decode(await request.body())
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal("request", f"the body is not JSON: {error}") from error


def _json_response(resource: Json, status: int = 200) -> Response:
    return Response(encode(resource), status, media_type=FHIR_JSON)


def _version_response(version: Version, status: int = 200) -> Response:
    return Response(version.body, status, headers={"ETag": version.etag}, media_type=FHIR_JSON)


def _saved_response(request: Request, saved: Saved) -> Response:
    response = _version_response(saved.version, 201 if saved.created else 200)
    response.headers["Location"] = f"{_base_url(request)}/{saved.version.location}"
    return response


async def _refuse(_: Request, refusal: Refusal) -> Response:
    return _json_response(refusal.outcome(), refusal.status)


async def _unknown_path(request: Request, _: Exception) -> Response:
    return await _refuse(request, NotFound(request.url.path, "no such path"))


async def _unknown_method(request: Request, _: Exception) -> Response:
    return await _refuse(request, MethodNotAllowed(request.url.path, f"{request.method} is not supported here"))
