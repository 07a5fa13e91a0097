PYTHON ?= python3
BIN := .venv/bin
HAPI_PORT ?= 8090

.PHONY: install demo test lint bench hapi fixtures lock

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt $(wildcard fixtures/synthea/*.gz)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Chartgate needs Python 3.15 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: install
	@$(BIN)/chartgate demo

# Three fill two cores, since many tests wait for a lease to end or a server to stop.
test: install
	$(BIN)/python -m pytest --numprocesses 3

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Java 25 and Maven 3.10.
bench: install
	$(BIN)/python -m benchmarks

# A real HAPI FHIR JPA server on loopback. Needs Java 25 and Maven 3.10.
hapi:
	tests/hapi/run server $(HAPI_PORT)

# Generates the Synthea patients again from their seeds. Needs Java 25 and Maven 3.10.
fixtures:
	$(PYTHON) fixtures/synthea/generate.py

# Pins the versions that are installed now.
lock:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
