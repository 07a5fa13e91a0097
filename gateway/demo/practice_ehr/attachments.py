"""Vendors serve a document's content as a Binary, which takes a second read."""

from hashlib import sha256

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.tokens import elements_at

ATTACHMENT_PATHS = ("content.attachment", "presentedForm")


def binaries_of(resource: Json) -> list[Json]:
    return [_binary(resource, attachment) for attachment in _inline_attachments(resource)]


def link_to_binaries(resource: Json, url_prefix: str) -> None:
    for attachment in _inline_attachments(resource):
        attachment["url"] = f"{url_prefix}Binary/{_binary(resource, attachment)['id']}"
        del attachment["data"]


def _inline_attachments(resource: Json) -> list[Json]:
    found = (element for path in ATTACHMENT_PATHS for element in elements_at(resource, path))
    return [attachment for attachment in found if isinstance(attachment, dict) and "data" in attachment]


def _binary(resource: Json, attachment: Json) -> Json:
    owner = f"{resource['resourceType']}/{resource['id']}"
    content_type = attachment.get("contentType", "application/octet-stream")
    digest = sha256(f"{owner} {content_type} {attachment['data']}".encode()).hexdigest()
    return {
        "resourceType": "Binary",
        # Longer than FHIR allows, as Epic's are.
        "id": f"B.{digest}",
        "contentType": content_type,
        "securityContext": {"reference": owner},
        "data": attachment["data"],
    }
