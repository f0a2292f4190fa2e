"""How long the whole `plan` command takes for an hour of scenario."""

import compileall
import json
import statistics
import sys
import tempfile
from pathlib import Path

import resource_consumer

from ._figure import Figure
from .driver_help import time_once

TARGET = {"type": "Utilization", "averageUtilization": 50}
WAVE = [
    {"cpu": "250m", "for": "5m", "expect": {"replicas": [3, 4]}},
    {"cpu": {"ramp_to": "460m"}, "for": "5m"},
    {"cpu": "60m", "for": "10m", "expect": {"replicas": 1}},
]
NINE_STEPS = [{"repeat": 3, "steps": WAVE}]
HOURS = {
    "nine steps, three of them ramps": {"steps": NINE_STEPS},
    "sixty steps": {"steps": [{"repeat": 30, "steps": [{"cpu": "250m", "for": "1m"}, {"cpu": "460m", "for": "1m"}]}]},
    "one ramp of CPU and memory": {"steps": [{"cpu": {"ramp_to": "560m"}, "memory": {"ramp_to": "1Gi"}, "for": "1h"}]},
    "40 replicas, then 20": {"steps": [{"cpu": "4", "for": "30m"}, {"cpu": "2", "for": "30m"}]},
    "one ramp to 80 replicas": {"steps": [{"cpu": {"ramp_to": "8"}, "for": "1h"}]},
    "the nine steps at a period of 2s": {"steps": NINE_STEPS, "period": "2s"},
    "the nine steps at a period of 1s": {"steps": NINE_STEPS, "period": "1s"},
}
START_UP = "one tick"


def run():
    # As pip leaves an installed package. An editable one stays uncompiled under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(Path(resource_consumer.__file__).parent, quiet=1)
    hpa = {"maxReplicas": 100, "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": TARGET}}]}
    scenarios = {START_UP: {"steps": [{"cpu": "50m", "for": "5s"}]}, **HOURS}
    times = {name: [] for name in scenarios}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "hour.json"
        # In turns, so that a slow minute of the machine falls on all alike.
        for _ in range(9):
            for name, scenario in scenarios.items():
                path.write_text(json.dumps({"workload": {"requests": {"cpu": "200m"}}, "hpa": hpa, **scenario}))
                times[name].append(time_once(sys.executable, "-m", "resource_consumer", "plan", path))
    start_up = statistics.median(times[START_UP])
    yield Figure(f"{START_UP}, median of 9", f"{start_up:.2f}s")
    for name in HOURS:
        taken = statistics.median(times[name])
        measured = f"{taken:.2f}s, x{taken / start_up:.1f}, worst {max(times[name]):.2f}s"
        yield Figure(f"an hour: {name}", measured, "under 2s", taken < 2)
