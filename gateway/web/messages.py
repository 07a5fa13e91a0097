"""HL7 v2 over HTTP."""

from io import BytesIO
from itertools import batched

from fastapi import APIRouter, HTTPException, Response

from fhir_mapping.v2 import split_messages
from gateway.store.directory import admit
from gateway.sync.hl7v2.acknowledging import acknowledgement
from gateway.sync.hl7v2.inbox import MESSAGES_AT_ONCE, Inbox
from gateway.web.api.routing import REFUSALS
from gateway.web.requests import Body, Caller, OpenStore

ER7 = "x-application/hl7-v2+er7"
_TEXT = {"schema": {"type": "string"}}

router = APIRouter(prefix="/api", tags=["messages"], responses=REFUSALS)


@router.post(
    "/messages",
    response_class=Response,
    responses={200: {"content": {ER7: _TEXT}}},
    openapi_extra={"requestBody": {"content": {ER7: _TEXT, "text/plain": _TEXT}}},
)
def post_messages(store: OpenStore, caller: Caller, body: Body) -> Response:
    """Take one HL7 v2 message or a batch. The answer follows the commit, and holds an ACK for each, in order."""
    admit(store, caller, "receive")
    inbox = Inbox(store, caller, is_live=True)
    batches = batched(map(inbox.prepare, split_messages(BytesIO(body))), MESSAGES_AT_ONCE)
    receipts = (receipt for batch in batches for receipt in inbox.commit(batch))
    if not (replies := [acknowledgement(receipt.header, "A", receipt.error, store.clock()) for receipt in receipts]):
        raise HTTPException(400, "the body holds no message")
    return Response(b"".join(replies), media_type=ER7)
