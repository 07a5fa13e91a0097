"""What a load balancer and a monitor ask. Neither answer says anything of a patient."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from gateway.operations.metrics import exposition
from gateway.settings import Settings, is_loopback
from gateway.store.credentials.tokens import bearer_of
from gateway.web.requests import OpenStore

router = APIRouter(tags=["operations"])


@router.get("/ready", responses={503: {"description": "Send nothing to this gateway for now."}})
def ready(store: OpenStore) -> dict[str, str]:
    """Answers 200 while this gateway can write the store. It needs no broker to take messages and raise alerts."""
    if not store.is_ready():
        raise HTTPException(503, "the store cannot be written")
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse, responses={401: {"description": "A token is needed."}})
def metrics(
    store: OpenStore, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> Response:
    """In Prometheus's format. A gateway that other machines can reach asks for a monitor's token."""
    if _is_published(store.settings):
        caller = bearer and bearer_of(store, bearer.credentials)
        if not (caller and caller.may("read", "sources")):
            remedy = "make a token with `chartgate tokens create NAME --role monitor`"
            raise HTTPException(401, remedy, headers={"WWW-Authenticate": "Bearer"})
    return Response(exposition(store), media_type=CONTENT_TYPE_LATEST)


def _is_published(settings: Settings) -> bool:
    return bool(not is_loopback(settings.http.host) or settings.http.public_url or settings.paging.public_url)
