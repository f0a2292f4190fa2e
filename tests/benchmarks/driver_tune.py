"""How long `tune` takes for a week of traffic."""

import json
import sys
import tempfile
from pathlib import Path

from ._figure import Figure
from .driver_help import time_once
from .driver_week import MINUTES, scenario, write_trace


def run():
    with tempfile.TemporaryDirectory() as name:
        write_trace(Path(name, "week.csv"), MINUTES)
        (path := Path(name, "week.json")).write_text(
            json.dumps(scenario(40, {"cpu": {"trace": "week.csv", "peak": 7}}))
        )
        plan, tune = (time_once(sys.executable, "-m", "resource_consumer", each, path) for each in ("plan", "tune"))
    yield Figure(
        "a week: tune, and plan", f"{tune:.0f}s, {plan:.1f}s: x{tune / plan:.0f}", "under 2 minutes", tune < 120
    )
