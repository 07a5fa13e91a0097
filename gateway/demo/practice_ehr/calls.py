"""One request to the server: who makes it, what they may do and how resources are shown to them."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from fastapi import Depends, Request

from fhir_mapping.exact_json import Json, decode
from gateway.demo.practice_ehr.attachments import link_to_binaries
from gateway.demo.practice_ehr.authority import Grant
from gateway.demo.practice_ehr.behaviours import Behaviour
from gateway.demo.practice_ehr.ehr import PracticeEhr
from gateway.demo.practice_ehr.pages import Query
from gateway.demo.practice_ehr.records import Version
from gateway.demo.practice_ehr.refusals import (
    Forbidden,
    Merged,
    MethodNotAllowed,
    NotAcceptable,
    Refusal,
    UnsupportedMediaType,
)
from gateway.demo.practice_ehr.scopes import LETTERS, letters_for

BASE_PATH = "/fhir"
TOKEN_PATH = "/oauth2/token"
FHIR_JSON = "application/fhir+json"
JSON_TYPES = {FHIR_JSON, "application/json"}


@dataclass(frozen=True)
class Call:
    request: Request
    grant: Grant | None = None

    @property
    def ehr(self) -> PracticeEhr:
        ehr: PracticeEhr = self.request.app.state.ehr
        return ehr

    @property
    def behaviour(self) -> Behaviour:
        return self.ehr.behaviour

    @property
    def origin(self) -> str:
        return str(self.request.base_url).rstrip("/")

    @property
    def base_url(self) -> str:
        return self.origin + BASE_PATH

    @property
    def token_url(self) -> str:
        return self.origin + TOKEN_PATH

    @property
    def client_id(self) -> str:
        return self.grant.client_id if self.grant else ""

    @property
    def query(self) -> Query:
        return self.request.query_params.multi_items()

    @property
    def asks_for_json(self) -> bool:
        return bool(JSON_TYPES & media_types(self.header("Accept")))

    def header(self, name: str) -> str:
        return self.request.headers.get(name, "")

    async def body(self) -> object:
        if self.behaviour.writes.needs_json_content_type and not JSON_TYPES & media_types(self.header("Content-Type")):
            raise UnsupportedMediaType("Content-Type", f"must be {FHIR_JSON}")
        try:
            return decode(await self.request.body())
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Refusal("request", f"the body is not JSON: {error}") from error

    def check_accept(self) -> None:
        if self.behaviour.unless_json_is_asked == "refuse" and not self.asks_for_json:
            raise NotAcceptable("Accept", f"must ask for {FHIR_JSON}")

    def may(self, resource_type: str, interaction: str) -> bool:
        return self.grant is None or LETTERS[interaction] in letters_for(self.grant.scopes, resource_type)

    def require(self, resource_type: str, interaction: str) -> None:
        if interaction not in self.behaviour.rules_for(resource_type).interactions:
            raise MethodNotAllowed(resource_type, f"{interaction} is not supported")
        if not self.may(resource_type, interaction):
            raise Forbidden(resource_type, f"the token's scopes do not allow {interaction}")

    def read(self, reference: str) -> Version:
        if survivor := self.ehr.redirects.get(reference):
            raise Merged(reference, f"was merged into {survivor}", headers={"Location": f"{self.base_url}/{survivor}"})
        return self.ehr.records.read(reference)

    def shown(self, version: Version) -> Json:
        resource = version.resource
        if self.behaviour.attachments != "inline":
            link_to_binaries(resource, f"{self.base_url}/" if self.behaviour.attachments == "absolute" else "")
        if not self.behaviour.shows_versions:
            del resource["meta"]["versionId"], resource["meta"]["lastUpdated"]
        return {name: value for name, value in resource.items() if (name, value) != ("meta", {})}


def media_types(header: str) -> set[str]:
    return {item.partition(";")[0].strip().lower() for item in header.split(",")}


async def _admit(request: Request) -> Call:
    stranger = Call(request)
    stranger.ehr.faults.check_throttle()
    return Call(request, stranger.ehr.authority.grant_for(stranger.header("Authorization")))


Admitted = Annotated[Call, Depends(_admit)]
