"""Answers, in the format and with the headers that the behaviour gives them."""

from base64 import b64decode
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import Response
from fastapi.responses import JSONResponse

from fhir_mapping.exact_json import Json, encode
from gateway.demo.practice_ehr.calls import FHIR_JSON, Call, media_types
from gateway.demo.practice_ehr.records import Saved, Version
from gateway.demo.practice_ehr.refusals import Forbidden, Refusal, TokenRefusal, Unauthenticated


def fhir_response(call: Call, resource: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    if call.behaviour.unless_json_is_asked == "xml" and not call.asks_for_json:
        return Response(tostring(_xml(resource)), status, headers, media_type="application/fhir+xml")
    return Response(encode(resource), status, headers, media_type=FHIR_JSON)


def version_response(call: Call, version: Version) -> Response:
    return fhir_response(call, call.shown(version), headers=_etag(call, version))


def binary_response(call: Call, version: Version) -> Response:
    binary = version.resource
    content_type = binary.get("contentType", "application/octet-stream")
    if media_types(content_type) & media_types(call.header("Accept")):
        return Response(b64decode(binary.get("data", "")), headers={"Content-Type": content_type})
    call.check_accept()
    return version_response(call, version)


def saved_response(call: Call, saved: Saved) -> Response:
    rules, version, status = call.behaviour.writes, saved.version, 201 if saved.created else 200
    location = rules.location.format(base_url=call.base_url, reference=version.reference, version=version.number)
    headers = _etag(call, version) | {"Location": location}
    preferred = "return=representation" in call.header("Prefer")
    if rules.returns_resource == "always" or (rules.returns_resource == "if preferred" and preferred):
        return fhir_response(call, call.shown(version), status, headers)
    return Response(status_code=status, headers=headers)


def refusal_response(call: Call, refusal: Refusal) -> Response:
    answer, explains = call.behaviour.answer_to(refusal), call.behaviour.auth.explains_refusals
    if isinstance(refusal, TokenRefusal):
        description = {"error_description": str(refusal)} if explains else {}
        return JSONResponse({"error": refusal.error} | description, answer.status)
    if isinstance(refusal, Unauthenticated | Forbidden) and not explains:
        return Response(status_code=answer.status, headers=refusal.headers)
    return fhir_response(call, refusal.outcome(answer.number), answer.status, refusal.headers)


def _etag(call: Call, version: Version) -> dict[str, str]:
    return {"ETag": version.etag} if call.behaviour.shows_versions else {}


def _xml(resource: Json) -> Element:
    """Near enough to FHIR's XML to show a client that it has not been sent JSON."""
    root = Element(resource["resourceType"], xmlns="http://hl7.org/fhir")
    _fill(root, {name: value for name, value in resource.items() if name != "resourceType"})
    return root


def _fill(element: Element, content: object) -> None:
    if not isinstance(content, dict):
        element.set("value", content if isinstance(content, str) else encode(content).decode())
    elif "resourceType" in content:
        element.append(_xml(content))
    else:
        for name, value in content.items():
            for item in value if isinstance(value, list) else [value]:
                _fill(SubElement(element, name), item)
