"""A week under KEDA and under a VPA against one under an HPA, and the VPA against vasim.

vasim pins old libraries, so it needs an environment of its own: set VASIM_PYTHON to that interpreter.
"""

import json
import os
import statistics
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

from ._figure import Figure, SkipError
from .driver_week import MINUTES, TURNS, in_process, scenario, write_trace

# The values of its own eight-day example.
VASIM_SETTINGS = {
    "algo_specific_config": {"addend": 2},
    "general_config": {"window": 20, "lag": 10, "max_cpu_limit": 25, "min_cpu_limit": 2.0, "granularity": 1},
    "prediction_config": {
        "waiting_before_predict": 1440,
        "frequency_minutes": 1,
        "minutes_to_predict": 10,
        "forecasting_models": "naive",
        "total_predictive_window": 30,
    },
}
# Its imports and its chart are not timed.
VASIM = """
import sys, time
from vasim.simulator.InMemorySimulator import InMemoryRunnerSimulator as Simulator
Simulator.get_metrics.__defaults__ = (False,)
start = time.perf_counter()
assert Simulator(sys.argv[1], initial_cpu_limit=14, algorithm="additive").run_simulation()
print(time.perf_counter() - start)
"""


def with_vpa(trace):
    workload = {"replicas": 4, "requests": {"cpu": "500m", "memory": "1Gi"}}
    return {"workload": workload, "vpa": {}, "steps": [{"cpu": {"trace": trace, "peak": "7000m"}}]}


def with_keda(trace):
    keda = {"maxReplicaCount": 20, "triggers": [{"type": "redis", "metadata": {"listLength": 350}}]}
    return {
        "workload": {"replicas": 2},
        "keda": keda,
        "steps": [{"external": {"redis": {"trace": trace, "peak": 7000}}}],
    }


def time_vasim(python, trace, folder):
    folder.mkdir()
    rows = (line.split(",") for line in trace.read_text().splitlines()[1:])
    lines = [f"{datetime.fromisoformat(time):%Y.%m.%d-%H:%M:%S}:000,{3 * float(value):.2f}" for time, value in rows]
    (folder / "perf_event_log.csv").write_text("\n".join(["TIMESTAMP,CPU_USAGE_ACTUAL", *lines]))
    (folder / "metadata.json").write_text(json.dumps(VASIM_SETTINGS))
    done = subprocess.run([python, "-c", VASIM, folder], capture_output=True, text=True, check=True, cwd=folder)
    return float(done.stdout.split()[-1])


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_trace(folder / "week.csv", MINUTES)
        write_trace(folder / "eight.csv", 8 * 24 * 60)
        cases = {"an HPA": scenario(20, {"cpu": {"trace": "week.csv", "peak": "7000m"}})}
        cases |= {"KEDA": with_keda("week.csv"), "a VPA": with_vpa("week.csv"), "eight days": with_vpa("eight.csv")}
        times = {case: [] for case in cases}
        for _ in range(TURNS):
            for case, written in cases.items():
                (path := folder / "scenario.json").write_text(json.dumps(written))
                times[case].append(in_process(path))
        times = {case: statistics.median(each) for case, each in times.items()}
        yield Figure(f"a week under an HPA, in process, median of {TURNS}", f"{times['an HPA']:.2f}s")
        for case in ("KEDA", "a VPA"):
            ratio = times[case] / times["an HPA"]
            yield Figure(f"a week under {case}", f"{times[case]:.2f}s, x{ratio:.1f}", "at most x2", ratio <= 2)
        if not (python := os.environ.get("VASIM_PYTHON")):
            raise SkipError("set VASIM_PYTHON to an interpreter that has vasim")
        ours, theirs = times["eight days"], time_vasim(python, folder / "eight.csv", folder / "vasim")
        measured = f"{ours:.2f}s, {theirs:.1f}s: x{theirs / ours:.0f}"
        yield Figure("eight days under a VPA, and in vasim", measured, "20 times faster", theirs >= 20 * ours)
