"""One run of a week under each autoscaler, in process, and the VPA against vasim.

vasim pins old libraries, so it needs an environment of its own: set VASIM_PYTHON to that interpreter.
"""

import json
import os
import subprocess
from datetime import datetime
from functools import partial

from ._figure import Figure, Limit, SkipError
from ._versions import COMPILE, OURS, beside_the_release, medians
from .driver_week import MINUTES, TURNS, on_a_trace, save, write_trace

# Each gives a run's scores in its own quickest way. The first run warms up, and the median of the others counts.
ONE_RUN = """
import statistics, sys, time
from resource_consumer._core.scores import ScoreKeeper
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.simulator import Simulator
scenario, times = read_scenario(sys.argv[1]), []
steps = scenario.resolve(scenario.autoscaler)
for seed in range(4):
    start = time.perf_counter()
    keeper = None if hasattr(Simulator, "scores") else ScoreKeeper()
    simulator = Simulator(scenario, Settings(), seed, keeper)
    simulator.run(steps)
    assert (keeper or simulator).scores().replica_hours > 168
    times.append(time.perf_counter() - start)
print(statistics.median(times[1:]))
"""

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


def time_a_run(version, path):
    script = f"{COMPILE}\n{ONE_RUN}" if version is OURS else ONE_RUN
    return float(version.python("-c", script, path).output.split()[-1])


def run():
    with beside_the_release() as (folder, release):
        write_trace(folder / "week.csv", MINUTES)
        cases = {"an HPA": on_a_trace(20), "KEDA": with_keda("week.csv"), "a VPA": with_vpa("week.csv")}
        for case, written in cases.items():
            path = save(folder, case, written)
            jobs = {version: partial(time_a_run, version, path) for version in (OURS, release)}
            ours, theirs = medians(TURNS, jobs).values()
            measured = f"{ours * 1000:.1f}ms, release {theirs * 1000:.0f}ms: x{theirs / ours:.1f}"
            limit = Limit("25 times faster", theirs >= 25 * ours, "a run is set up and judged uncompiled")
            goal = () if case == "a VPA" else ("50 times faster", theirs >= 50 * ours, limit)
            yield Figure(f"one run of a week under {case}", measured, *goal)
        if not (python := os.environ.get("VASIM_PYTHON")):
            raise SkipError("set VASIM_PYTHON to an interpreter that has vasim")
        write_trace(folder / "eight.csv", 8 * 24 * 60)
        ours = time_a_run(OURS, save(folder, "eight", with_vpa("eight.csv")))
        theirs = time_vasim(python, folder / "eight.csv", folder / "vasim")
        measured = f"{ours:.2f}s, {theirs:.1f}s: x{theirs / ours:.0f}"
        yield Figure("eight days under a VPA, and in vasim", measured, "20 times faster", theirs >= 20 * ours)
