"""What a paging system is told. Unless its recipient has opted in, nothing of it says who is ill, or with what."""

from fhir_mapping.exact_json import Json
from gateway.access.policy import GATEWAY
from gateway.review.paging.acknowledging import secret_of
from gateway.review.paging.locations import places_of
from gateway.review.paging.states import NEEDING_NO_ANSWER, page_behind
from gateway.store.charts import ChartReader
from gateway.store.pages import chart_of, current_page, writing_of
from gateway.store.store import Store
from gateway.store.tables import PagerMessage
from gateway.store.transaction import Transaction

# A paging system may refuse a large body. The rest are counted, and `chartgate paging` lists them.
ITEMS_IN_A_SUMMARY = 50

_TEXTS = {
    "alert": "{priority} alert",
    "code": "{priority} call for a response team",
    "withdrawal": "Withdrawn: the {priority} alert that was paged earlier no longer stands",
    "correction": "The {priority} alert that was paged earlier still stands, but one of its results has a correction",
    "summary": "{priority}: {count} more, too many to page one by one",
}
_FALLBACK_TEXTS = {
    "": "",
    "unacknowledged": ", which nobody has acknowledged",
    "undeliverable": ", which could not be delivered",
}


def body_of(store: Store, transaction: Transaction, message: PagerMessage, carried: list[PagerMessage]) -> Json:
    body = _item(store, transaction, message, count=len(carried))
    if message.kind == "summary":
        shown = sorted(carried, key=lambda each: each.priority != "emergency")[:ITEMS_IN_A_SUMMARY]
        body |= {"count": len(carried), "items": [_item(store, transaction, each) for each in shown]}
    if message.kind not in NEEDING_NO_ANSWER:
        body["acknowledge_url"] = f"{body['link']}/acknowledge/{secret_of(store, message.id)}"
    return body


def _item(store: Store, transaction: Transaction, message: PagerMessage, count: int = 1) -> Json:
    paging = store.settings.paging
    text = (
        _TEXTS[message.kind].format(priority=message.priority, count=count) + _FALLBACK_TEXTS[message.fallback_reason]
    )
    item: Json = {
        **message.model_dump(include={"id", "kind", "recipient", "priority"}),
        "text": text[0].upper() + text[1:],
        "link": f"{paging.public_url}/paging/{message.id}",
        "alert": message.alert or None,
        "fallback_reason": message.fallback_reason or None,
    }
    recipient = paging.recipients.get(message.recipient)
    if message.about and recipient and recipient.include_details:
        item["details"] = _details(transaction, message)
    return item


def _details(transaction: Transaction, message: PagerMessage) -> Json:
    page, chart_id = page_behind(transaction.session, message), chart_of(transaction.session, message.record)
    if message.kind == "correction":
        page = current_page(transaction.session, "alerts", message.alert)
    transaction.note(GATEWAY, "read", chart_id, page.document, f"{page.id} for {message.recipient}")
    writing, chart = writing_of(page), ChartReader(transaction.session, GATEWAY, chart_id)
    return {
        "patient": chart.name if chart_id else None,
        "chart": chart_id or None,
        "locations": places_of(chart),
        "code": page.key if page.document == "codes" else None,
        "title": writing.title,
        "lines": [line.text for line in writing.lines],
    }
