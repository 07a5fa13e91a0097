"""The two links in a page. They need no sign-in, and so tell nothing about a patient."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import PlainTextResponse

from gateway.review.paging.acknowledging import acknowledge_by_secret
from gateway.web.requests import OpenStore

router = APIRouter(prefix="/paging")


@router.get("/{id}", response_class=PlainTextResponse)
async def follow_link(id: str) -> str:
    """Says where to look. The answer is the same for any id."""
    return (
        "Chartgate has paged you. Nothing about a patient is shown here.\n\n"
        "On the gateway's host, `chartgate paging` gives the alert and the chart for the id at the end of this link,\n"
        "`chartgate alerts` says what is wrong, and `chartgate alerts acknowledge ID --clinician NAME` answers it.\n"
    )


@router.post("/{id}/acknowledge/{secret}", status_code=204)
def acknowledge(store: OpenStore, id: str, secret: str) -> None:
    """A page's `acknowledge_url`. It works once. Its body is not read."""
    if not acknowledge_by_secret(store, id, secret):
        raise HTTPException(404, "no page awaits acknowledgement at this address")
