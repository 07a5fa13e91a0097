"""What a load balancer and a monitor ask. Neither answer says anything of a patient."""

from hmac import compare_digest
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from gateway.operations.metrics import exposition
from gateway.web.requests import OpenStore

router = APIRouter(tags=["operations"])


@router.get("/ready", responses={503: {"description": "Send nothing to this gateway for now."}})
def ready(store: OpenStore) -> dict[str, str]:
    """Answers 200 while this gateway can write the store. It needs no broker to take messages and raise alerts."""
    if not store.is_ready():
        raise HTTPException(503, "the store cannot be written")
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse, responses={401: {"description": "The token is wrong."}})
def metrics(store: OpenStore, authorization: Annotated[str, Header()] = "") -> Response:
    """In Prometheus's format. If `monitoring.metrics_token` is set, it is needed as a bearer token."""
    token = store.settings.monitoring.metrics_token
    if token and not compare_digest(authorization.encode(), f"Bearer {token.get_secret_value()}".encode()):
        raise HTTPException(401, "this is not monitoring.metrics_token", headers={"WWW-Authenticate": "Bearer"})
    return Response(exposition(store), media_type=CONTENT_TYPE_LATEST)
