"""The two links in a page. Neither tells anything about a patient to someone who has not signed in."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from gateway.review.paging.acknowledging import acknowledge_by_secret
from gateway.review.paging.listing import subject_of
from gateway.web.api.routing import REFUSALS
from gateway.web.console.addresses import page_url
from gateway.web.requests import OpenStore, Visitor

router = APIRouter(prefix="/paging", tags=["paging"])


@router.get("/{id}", include_in_schema=False)
def follow_link(store: OpenStore, visitor: Visitor, id: str) -> Response:
    """Leads a clinician, once signed in, to what the page was about."""
    subject = subject_of(store, visitor, id)
    return RedirectResponse(page_url(*subject) if subject else "/board", 303)


@router.post("/{id}/acknowledge/{secret}", status_code=204, responses={404: REFUSALS[404], 422: REFUSALS[422]})
def acknowledge(store: OpenStore, id: str, secret: str) -> None:
    """A page's `acknowledge_url`. It works once. Its body is not read."""
    if not acknowledge_by_secret(store, id, secret):
        raise HTTPException(404, "no page awaits acknowledgement at this address")
