PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test e2e differential lint bench

demo: $(INSTALLED)
	$(BIN)/resource-consumer run examples/demo.yaml

test: $(INSTALLED)
	$(BIN)/pytest

e2e: $(INSTALLED)
	PYTHON=$(BIN)/python tests/testbed/run-e2e $(BIN)/pytest $(ARGS)

differential: $(INSTALLED)
	DIFFERENTIAL_CASES=300 DIFFERENTIAL_RECORD=tests/consumer/data/real-hpa.jsonl $(MAKE) e2e ARGS="-k differential -s"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
