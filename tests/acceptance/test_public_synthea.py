import gzip
import json
from collections import defaultdict
from decimal import Decimal

from gateway.store.store import Store
from gateway.sync.exporting import export_chart, export_shared
from tests.samples import OPERATOR


def exactly(text):
    """Read with the standard library, and with each decimal as its text, so that 1.50 is not 1.5."""
    return json.loads(text, parse_float=lambda number: (Decimal(number), number))


def resources_in(file):
    content = gzip.decompress(file.read_bytes())
    if ".ndjson" in file.name:
        return [resource for resource in map(exactly, content.splitlines()) if "resourceType" in resource]
    return [entry["resource"] for entry in exactly(content)["entry"]]


def test_all_of_it_imports_and_comes_back_with_nobody_merged_and_no_alert(chartgate, corpus, home):
    counts = chartgate.json("import", corpus / "synthea")
    sent = defaultdict(list)
    for file in (corpus / "synthea").rglob("*.gz"):
        for resource in resources_in(file):
            sent[resource["resourceType"], resource["id"]].append(resource)
    total = sum(map(len, sent.values()))
    assert (counts["changed"] + counts["unchanged"], counts["refused"]) == (total, 0)

    charts, returned = chartgate.json("patients"), set()
    assert len(charts) == sum(kind == "Patient" for kind, _ in sent) == 31
    with Store(home) as store:
        for lines in [export_shared(store, OPERATOR), *(export_chart(store, OPERATOR, c["id"]) for c in charts)]:
            owners = set()
            for resource in map(exactly, lines):
                # A few organisations are in two of the sets, with different figures.
                assert resource in sent[resource["resourceType"], resource["id"]]
                returned.add((resource["resourceType"], resource["id"]))
                owners.update(
                    resource[field]["reference"][-36:] for field in ("subject", "patient") if field in resource
                )
            assert len(owners) <= 1
    assert returned == sent.keys()
    assert chartgate.json("import", corpus / "synthea") == {"changed": 0, "unchanged": total, "refused": 0}
    assert chartgate.json("alerts") == []
    chartgate("audit", "verify")
