"""Rest-hook subscriptions. A notification carries nothing and only starts a pull, so a forged one can plant nothing."""

from hmac import compare_digest

from fhir_mapping.exact_json import Json
from gateway.store.store import Store
from gateway.sync.pull.requests import request_pull
from gateway.sync.sources import connected

SUBSCRIBED_TYPES = (
    *("Patient", "Encounter", "Observation", "DiagnosticReport", "Condition", "AllergyIntolerance"),
    *("MedicationRequest", "Procedure", "Immunization", "DocumentReference"),
)
_ALSO_ON_DELETE = {
    "url": "http://hapifhir.io/fhir/StructureDefinition/subscription-send-delete-messages",
    "valueBoolean": True,
}


def subscribe(store: Store, source: str) -> None:
    """Under ids of our own, so that each start replaces the last one's."""
    with connected(store, source) as client:
        for resource_type in SUBSCRIBED_TYPES:
            client.update(_subscription(store, source, resource_type), etag=None)


def take_notification(store: Store, source: str, authorization: str) -> bool:
    """Whether it is genuine."""
    settings = store.settings.sources.get(source)
    if not (
        settings
        and settings.callback_url
        and compare_digest(authorization.encode(), _authorization(store, source).encode())
    ):
        return False
    store.write(lambda transaction: request_pull(transaction, source, record=""))
    return True


def _subscription(store: Store, source: str, resource_type: str) -> Json:
    channel = {
        "extension": [_ALSO_ON_DELETE],
        "type": "rest-hook",
        "endpoint": f"{store.settings.sources[source].callback_url}/hooks/{source}",
        "header": [f"Authorization: {_authorization(store, source)}"],
    }
    return {
        "resourceType": "Subscription",
        "id": f"chartgate-{store.signer.key_id}-{resource_type}",
        "status": "requested",
        "reason": "Chartgate pulls when it hears of a change",
        "criteria": f"{resource_type}?",
        "channel": channel,
    }


def _authorization(store: Store, source: str) -> str:
    return f"Bearer {store.signer.secret_for(f'notifications from {source}')}"
