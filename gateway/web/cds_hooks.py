"""A CDS Hooks service, which shows a patient's open alerts when their chart is opened in the EHR."""

import re
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from connectors.signed_tokens import BadToken, Issuer, claimed_issuer
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Principal
from gateway.review.worklists import Work, worklist
from gateway.settings.http import HttpSettings
from gateway.store.credentials.claims import spend_token
from gateway.store.records import record_id
from gateway.store.slices import Window
from gateway.store.tables import Record
from gateway.web.api.routing import REFUSALS
from gateway.web.console.addresses import page_url
from gateway.web.requests import OpenStore

SERVICE = "open-alerts"

router = APIRouter(prefix="/cds-services", tags=["CDS Hooks"])

Indicator = Literal["critical", "warning", "info"]
_INDICATORS: dict[str, Indicator] = {"emergency": "critical", "urgent": "warning", "routine": "info"}
_SUMMARY_CHARACTERS = 138
_MARKDOWN = re.compile(r"[\\`*_\[\]<>#!|~&+-]")


class HookContext(BaseModel):
    patient_id: str = Field(alias="patientId")
    user_id: str = Field("", alias="userId")


class Hook(BaseModel):
    """Its FHIR server, access token and prefetch are not used."""

    hook: Literal["patient-view"]
    context: HookContext


class Card(BaseModel):
    summary: str
    detail: str
    indicator: Indicator
    source: dict[str, str]
    links: list[dict[str, str]]


class Cards(BaseModel):
    cards: list[Card]


class Client(NamedTuple):
    name: str
    source: str


def issuers_of(settings: HttpSettings) -> dict[str, Issuer]:
    return {name: Issuer(client.issuer, client.jwks_url) for name, client in settings.cds_clients.items()}


def _client(
    request: Request,
    store: OpenStore,
    bearer: Annotated[
        HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False, scheme_name="ehr_jwt"))
    ],
) -> Client:
    token, settings = bearer.credentials if bearer else "", store.settings.http
    issuer = claimed_issuer(token)
    if not (name := next((name for name, each in settings.cds_clients.items() if each.issuer == issuer), None)):
        raise BadToken("its issuer is not one of http.cds_clients")
    audience = f"{settings.public_url}{router.prefix}/{SERVICE}"
    spend_token(store, request.app.state.cds_issuers[name].claims_of(token, audience, store.clock()))
    return Client(name, settings.cds_clients[name].source)


@router.get("")
async def discover_services() -> dict[str, list[dict[str, str]]]:
    """The same for every caller, and so open."""
    description = "The patient's open alerts in Chartgate, most urgent first."
    return {
        "services": [{"hook": "patient-view", "id": SERVICE, "title": "Chartgate alerts", "description": description}]
    }


@router.post(f"/{SERVICE}", responses=REFUSALS)
def show_open_alerts(store: OpenStore, client: Annotated[Client, Depends(_client)], hook: Hook) -> Cards:
    """A card for each open alert. A patient whom the gateway does not know has none."""
    with store.database.snapshot() as session:
        record = session.get(
            Record, record_id(client.source, one_line(hook.context.patient_id).removeprefix("Patient/"))
        )
    if not record:
        return Cards(cards=[])
    viewer = Principal(
        f"{client.name} for {clip(one_line(hook.context.user_id), 100) or 'a user'}", "cds-client", record.chart
    )
    alerts = worklist(store, viewer, "alerts", Window(), chart=record.chart).items
    return Cards(cards=[_card(alert, store.settings.http.public_url) for alert in alerts])


def _card(alert: Work, public_url: str) -> Card:
    page, writing, seen = alert.authored.page, alert.authored.writing, alert.acknowledgement
    lines = [line.text for line in writing.lines] + ([f"Acknowledged by {seen.by}"] if seen and seen.is_current else [])
    return Card(
        summary=clip(one_line(writing.title), _SUMMARY_CHARACTERS),
        detail="\n".join("- " + _MARKDOWN.sub(lambda mark: "\\" + mark[0], one_line(line)) for line in lines),
        indicator=_INDICATORS[page.priority],
        source={"label": "Chartgate", "url": public_url},
        links=[{"label": "Open in Chartgate", "url": public_url + page_url("alerts", page.id), "type": "absolute"}],
    )
