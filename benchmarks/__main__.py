"""Measures Chartgate beside its peers, and prints a table: `make bench`, or `python -m benchmarks [PART...]`."""

import sys
from importlib import import_module

PARTS = ("conversion", "intake", "importing", "pulling", "escalation", "sandbox", "scaling", "commands")

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"there is no part named {', '.join(unknown)}; there are {', '.join(PARTS)}")
print("| Work | Chartgate | Beside | Target |\n|---|--:|---|---|")
for part in sys.argv[1:] or PARTS:
    for figure in import_module(f"benchmarks.{part}").figures():
        print(figure, flush=True)
