"""The full fault test: `python -m tests.faults embedded|redis|rabbitmq [SEED]`."""

import sys
import time
from pathlib import Path
from tempfile import mkdtemp

from tests.faults.ordeal import Ordeal

deployment, seed = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1
folder, began = Path(mkdtemp(prefix="chartgate-faults-")), time.monotonic()
print(f"The homes and logs are in {folder}", flush=True)
ordeal = Ordeal(folder, deployment, messages=10_000, rounds=5, seed=seed)
print(f"{len(ordeal.senders.accepted):,} messages in {time.monotonic() - began:.0f} s")
print(f"Faults: {dict(ordeal.inflicted)}, and {len(ordeal.model.bodies)} failed calls to the model")
print(f"Answers: {dict(ordeal.senders.answers)}\nRuns: {dict(ordeal.runs)}\nFilings: {dict(ordeal.filings)}")
print("\n".join(ordeal.broken_promises) or "Every promise held.")
sys.exit(bool(ordeal.broken_promises))
