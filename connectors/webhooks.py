"""Signed webhooks, which carry pages and technical alerts."""

import hmac
from datetime import datetime

lazy import httpx

from connectors.failures import NotSent, OutcomeUnknown
from connectors.tls import usual_client_context

TIMEOUT_SECONDS = 5


def post_webhook(url: str, secret: str, id: str, body: bytes, now: datetime) -> None:
    """Only a 2xx counts as delivered. Errors leave out the URL and the answer: either may hold a secret."""
    # No proxy from the environment and no redirect, so that a page goes only where the settings say.
    client = httpx.Client(
        timeout=TIMEOUT_SECONDS, trust_env=False, follow_redirects=False, verify=usual_client_context()
    )
    try:
        with client, client.stream("POST", url, content=body, headers=_headers(secret, id, body, now)) as response:
            if not response.is_success:
                raise NotSent("the webhook", f"it answered {response.status_code}")
    except httpx.HTTPError as error:
        raise OutcomeUnknown("the webhook", f"it did not answer ({type(error).__name__})") from None


def _headers(secret: str, id: str, body: bytes, now: datetime) -> dict[str, str]:
    timestamp = str(int(now.timestamp()))
    signature = hmac.digest(secret.encode(), f"{timestamp}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "Chartgate-Id": id,
        "Chartgate-Timestamp": timestamp,
        "Chartgate-Signature": f"sha256={signature.hex()}",
    }
