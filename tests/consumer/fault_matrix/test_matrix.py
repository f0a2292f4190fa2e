"""The first few hundred cases of the matrix. `make faults` runs ten thousand."""

import ast
import sys
from pathlib import Path

import pytest

from tests.consumer.fault_matrix import oracle
from tests.consumer.fault_matrix.cases import FAULTS
from tests.consumer.fault_matrix.matrix import run_seed


@pytest.mark.parametrize("seeds", [range(120), pytest.param(range(120, 400), marks=pytest.mark.slow)], ids=str)
def test_no_false_pass_no_blame_and_no_failure_of_a_healthy_run(seeds):
    results = {seed: run_seed(seed) for seed in seeds}
    wrong = {seed: result.violations for seed, result in results.items() if result.violations}
    assert not wrong, "see one with: python -m tests.consumer.fault_matrix --replay SEED"
    assert {fault.kind for result in results.values() for fault in result.faults} == set(FAULTS)
    assert {result.status for result in results.values() if result.faults} >= {0, 1, 3}


@pytest.mark.parametrize("seed", [1233, 6802, 9973])
def test_crashes_that_the_load_did_not_cause_are_no_failure_of_the_autoscaler(seed):
    result = run_seed(seed)
    assert (result.status, result.ended.cause, result.violations) == (3, "disturbed", [])


def test_the_oracle_imports_nothing_of_the_project():
    nodes = list(ast.walk(ast.parse(Path(oracle.__file__).read_text())))
    modules = [node.module or "." for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names
