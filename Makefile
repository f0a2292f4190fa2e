PYTHON ?= python3
# Another interpreter needs its own: make test PYTHON=python3.14 VENV=.venv-3.14
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: demo test faults e2e controllers differential differential-keda differential-vpa upstream repeat sampling history queues lint bench

demo: $(INSTALLED)
	$(BIN)/resource-consumer run examples/demo.yaml

# Without bytecode, each worker and each command that a test starts would compile the source anew.
# Some tests wait for real time to pass, so there are more workers than two cores could keep busy.
test: export PYTHONDONTWRITEBYTECODE =
test: $(INSTALLED)
	$(BIN)/python -m compileall -q consumer server
	$(BIN)/pytest -n 3 --dist worksteal -m 'not slow' $(ARGS)

faults: $(INSTALLED)
	$(BIN)/python -m tests.consumer.fault_matrix 10000 --processes 2 $(ARGS)

e2e: $(INSTALLED)
	PYTHON=$(BIN)/python tests/testbed/run-e2e $(BIN)/pytest $(ARGS)

differential: $(INSTALLED)
	DIFFERENTIAL_CASES=300 DIFFERENTIAL_RECORD=tests/consumer/data/real-hpa.jsonl \
		E2E_ONLY=tests/e2e/kubernetes/test_differential.py $(MAKE) e2e ARGS=-rP

differential-keda: CASES = 210
differential-vpa: CASES = 120
differential-keda differential-vpa: differential-%: $(INSTALLED)
	DIFFERENTIAL_CASES=$(CASES) DIFFERENTIAL_RECORD=tests/consumer/data/real-$*.jsonl \
		E2E_ONLY=tests/e2e/kubernetes/test_$*_differential.py $(MAKE) e2e ARGS=-rsP

controllers: $(INSTALLED)
	E2E_AT_ONCE=2 E2E_ONLY=tests/e2e/kubernetes $(MAKE) e2e ARGS="-k 'test_keda or test_vpa' -rs $(ARGS)"

upstream: export TESTBED_HPA_STABILIZATION = 60s
upstream: export E2E_AT_ONCE = 3
upstream: export E2E_ONLY = tests/e2e/kubernetes/upstream_cases.py
upstream: $(INSTALLED)
	$(MAKE) e2e ARGS=-rP
	TESTBED_HPA_SYNC=15s $(MAKE) e2e ARGS=-rP

repeat: $(INSTALLED)
	E2E_AT_ONCE=0 E2E_ONLY=tests/e2e/kubernetes/repeated_runs.py $(MAKE) e2e ARGS=-rP

sampling: $(INSTALLED)
ifdef TESTBED_METRICS_SERVER
	E2E_AT_ONCE=0 E2E_ONLY=tests/e2e/kubernetes/record_sampling.py $(MAKE) e2e ARGS=-rP
else
	@echo "Skipped: this needs the real metrics-server. Set TESTBED_METRICS_SERVER to the program's path."
endif

history: export TESTBED_HPA_STABILIZATION = 5m
history: $(INSTALLED)
	E2E_AT_ONCE=0 E2E_ONLY=tests/e2e/kubernetes/record_history.py $(MAKE) e2e ARGS=-rsP

queues: export TESTBED_HPA_SYNC = 15s
queues: $(INSTALLED)
	E2E_AT_ONCE=0 E2E_ONLY=tests/e2e/kubernetes/record_queues.py $(MAKE) e2e ARGS="-rsP $(ARGS)"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks

$(INSTALLED): pyproject.toml hatch_build.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
