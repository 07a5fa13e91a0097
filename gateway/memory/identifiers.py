"""The names and identifiers in a chart's structured fields, which are kept from a model."""

from collections.abc import Iterator
from typing import Any

from fhir_mapping.exact_json import decode
from fhir_mapping.pages.markdown import as_text
from gateway.access.policy import GATEWAY
from gateway.store.charts import ChartReader

_IDENTIFYING = {"name", "identifier", "address", "telecom", "valueAddress", "valueHumanName"}
_WORDED = {"family", "given", "text", "value", "line", "city", "district", "postalCode"}


def identifiers_in(chart: ChartReader) -> set[str]:
    """Also those that the reader's own role may not see, and former ones, since notes repeat them."""
    whole = ChartReader(chart.session, GATEWAY, chart.id)
    people = [*whole.versions(document="demographics"), *whole.replaced("demographics")]
    found = {text for person in people for text in _texts(decode(person.content), inside=False)}
    found |= {chart.id, *(record.patient for record in whole.records)}
    # An initial would take every "a" out of the prompt. A page may show the others escaped.
    return {form for text in found for form in (text, as_text(text)) if len(text.strip(". ")) > 1}


def _texts(element: Any, inside: bool) -> Iterator[str]:
    if isinstance(element, list):
        yield from (text for each in element for text in _texts(each, inside))
    elif isinstance(element, dict):
        if str(element.get("url")).endswith("MaidenName"):
            yield from str(element.get("valueString", "")).split()
        for field, value in element.items():
            if not inside or field in _WORDED:
                yield from _texts(value, inside or field in _IDENTIFYING)
    elif inside and isinstance(element, str):
        yield element
