"""The two things that an EHR asks of the gateway."""

from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response

from fhir_mapping.exact_json import Json
from gateway.sync.client_keys import jwks
from gateway.sync.pull.subscriptions import take_notification
from gateway.web.api.routing import REFUSALS
from gateway.web.requests import OpenStore

router = APIRouter(tags=["EHR"])


@router.get("/.well-known/jwks.json")
def public_keys(store: OpenStore) -> Json:
    """The public halves of the keys that the gateway signs in with."""
    return jwks(store.home)


@router.post("/hooks/{source}", response_class=Response, responses={401: REFUSALS[401], 422: REFUSALS[422]})
def notify(store: OpenStore, source: str, authorization: Annotated[str, Header()] = "") -> None:
    """A subscription's notification. Its body is not read."""
    if not take_notification(store, source, authorization):
        raise HTTPException(401, "this is not the secret that the subscription was given")
