"""How long the whole `plan` command takes for an hour of scenario."""

import json
import sys
import tempfile
from pathlib import Path

from ._figure import Figure
from .driver_help import seconds

TARGET = {"type": "Utilization", "averageUtilization": 50}
WAVE = [
    {"cpu": "250m", "for": "5m", "expect": {"replicas": [3, 4]}},
    {"cpu": {"ramp_to": "460m"}, "for": "5m"},
    {"cpu": "60m", "for": "10m", "expect": {"replicas": 1}},
]
HOURS = {
    "nine steps, three of them ramps": [{"repeat": 3, "steps": WAVE}],
    "sixty steps": [{"repeat": 30, "steps": [{"cpu": "250m", "for": "1m"}, {"cpu": "460m", "for": "1m"}]}],
    "one ramp of both CPU and memory": [{"cpu": {"ramp_to": "560m"}, "memory": {"ramp_to": "1Gi"}, "for": "1h"}],
}


def run():
    hpa = {"maxReplicas": 6, "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": TARGET}}]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "hour.json"
        for name, steps in HOURS.items():
            path.write_text(json.dumps({"workload": {"requests": {"cpu": "200m"}}, "hpa": hpa, "steps": steps}))
            taken = seconds(sys.executable, "-m", "resource_consumer", "plan", path)
            yield Figure(f"an hour in {name}, median of 9", f"{taken:.2f}s", "under 2s", taken < 2)
