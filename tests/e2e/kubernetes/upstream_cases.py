"""Kubernetes' own HPA cases on the testbed: `make upstream`. Too long for CI, so only run by name.

Each case is shrunk by one rule. Every duration is divided by 5: windows, policy periods, holds and both kinds of time
bound. Every CPU figure is divided by 5, or by 2 if the case sets a tolerance under 10%, since the HPA rounds each pod
to a millicore. Counts, percentages and memory stay as they are.
"""

import os
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from resource_consumer._core.units import parse_cpu, parse_duration

from .test_custom_resources import deploy_herd

CASES = sorted((Path(__file__).parents[3] / "examples/upstream").glob("*.yaml"))
TIME_FACTOR = 5


def cpu_factor(path):
    return 2 if any(float(each) < 0.1 for each in re.findall(r"tolerance: ['\"]?([0-9.]+)", path.read_text())) else 5


def shrink(node, factor, key=None, of_cpu=False):
    if isinstance(node, dict):
        return {name: shrink(value, factor, name, of_cpu or node.get("name") == "cpu") for name, value in node.items()}
    if isinstance(node, list):
        return [shrink(item, factor, key, of_cpu) for item in node]
    if key == "cpu" or (key == "averageValue" and of_cpu):
        return f"{round(parse_cpu(node) / factor)}m"
    if key in ("for", "within", "not_before", "hold", "period"):
        return parse_duration(node) / TIME_FACTOR
    if key in ("stabilizationWindowSeconds", "periodSeconds"):
        assert node % TIME_FACTOR == 0
        return node // TIME_FACTOR
    return node


@pytest.mark.parametrize(
    "path",
    # A case that is only halved needs most of the node.
    [pytest.param(path, id=path.stem, marks=[pytest.mark.alone] * (cpu_factor(path) == 2)) for path in CASES],
)
def test_case(cluster, path):
    assert os.environ.get("TESTBED_HPA_STABILIZATION") == "60s", "the default window has to shrink like the rest"
    # A Value target is multiplied by the ready pods. From zero, a sync before any is ready goes back to zero.
    if ("to-zero" in path.stem) != (os.environ.get("TESTBED_HPA_SYNC") == "15s"):
        pytest.skip("the case that goes to zero, and only that one, runs with a stock cluster's sync period")
    scenario = shrink({"period": "5s", **YAML(typ="safe").load(path)}, cpu_factor(path))
    for step in scenario["steps"]:
        step["expect"].pop("conditions", None)  # the testbed's controller is older than ScaledToZero
    target = deploy_herd(cluster, scenario["workload"], scenario["hpa"]) if "custom-resource" in path.stem else "k8s"
    external = any("external" in step for step in scenario["steps"])
    run = cluster.run(scenario, target, *["--install-metrics-api"] * external)
    try:
        run.finish(0)
    finally:
        ended = run.events("run_ended")[0]
        real, predicted = (
            " ".join(map(str, each.counts)) for each in (run, cluster.plan(path, on_testbed_timings=False))
        )
        print(f"\nRESULT | {path.stem} | {ended.result} | {real} | {predicted} | {ended.t:.0f} s |")
