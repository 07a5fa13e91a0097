"""A chart says what its source withheld, so that missing data is not read as nothing to report."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from itertools import batched

from fhir_mapping.exact_json import Json
from gateway.store.records import record_id
from gateway.store.transaction import Transaction
from gateway.sync.charting import Charting
from gateway.sync.pull.landing import Landing

_PREFIX = "chartgate-not-pulled-"


def record_gaps(landing: Landing, patients: Collection[str], gaps: Collection[str]) -> None:
    def record(some: Collection[str], transaction: Transaction) -> None:
        charting = Charting(transaction, landing.principal, landing.source, is_live=False)
        ids = {patient: record_id(landing.source, patient) for patient in some}
        charting.records.load(ids.values())
        charting.versions.load([_PREFIX + id for id in ids.values()])
        for patient, id in ids.items():
            if found := charting.records.get(id):
                revise = partial(_statement, _PREFIX + id, patient, gaps)
                charting.revise(found, "Basic", _PREFIX + id, revise)
        charting.write()

    for some in batched(patients, 500):
        landing.store.write(partial(record, some))


def by_cause(gaps: Collection[str]) -> list[str]:
    """Each gap is `what: why`. Those with one cause are told together."""
    lacking = defaultdict(list)
    for gap in sorted(gaps):
        what, _, why = gap.partition(": ")
        lacking[why].append(what)
    return [f"{', '.join(whats)}: {why}" for why, whats in lacking.items()]


def _statement(id: str, patient: str, gaps: Collection[str], stored: Json | None) -> Json | None:
    if not (gaps or stored):
        return None
    extensions = [{"url": "urn:chartgate:not-pulled", "valueString": gap} for gap in by_cause(gaps)]
    statement: Json = {"resourceType": "Basic", "id": id, "code": {"text": "Not pulled"}}
    return statement | {"subject": {"reference": f"Patient/{patient}"}} | ({"extension": extensions} if gaps else {})
