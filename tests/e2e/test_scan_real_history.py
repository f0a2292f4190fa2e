"""`scan` on what a real kube-state-metrics and a real kubelet exported, of real HPAs. `make history` recorded it."""

import json
import lzma
import time
from pathlib import Path

import pytest

from tests.consumer.processes import cli

from .backfill import backfill, serving

TIMES = ("kube_pod_created", "kube_pod_status_ready_time", "kube_pod_status_scheduled_time")


def moved_to_now():
    rows = [
        line.rsplit(" ", 2)
        for line in lzma.decompress(Path(__file__).with_name("real-history.xz").read_bytes()).decode().splitlines()
    ]
    shift = (time.time() - max(float(when) for _, _, when in rows)) // 3600 * 3600 - 3600
    for series, value, when in rows:
        yield f"{series} {float(value) + shift * series.startswith(TIMES)} {float(when) + shift:.3f}\n"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    backfill(folder, moved_to_now())
    with serving(folder) as url:
        done = cli("scan", url, "--json")
    print(done.stderr)
    assert done.returncode == 0
    return {each["namespace"].removeprefix("history-"): each for each in json.loads(done.stdout)["workloads"]}


@pytest.mark.parametrize("name", ["wave", "sidecar", "slow-start", "oversized", "memory"])
def test_the_model_fits_a_real_hpa(found, name):
    fit = found[name]["fit"]
    assert (fit["is_trusted"], abs(fit["replica_hours_error"]) <= 0.05) == (True, True)


def test_it_finds_what_was_done_to_each(found):
    assert {name: [each["code"] for each in one["findings"]] for name, one in found.items()} == {
        "capped": ["at_maximum", "throttled"],
        "memory": ["idle_above_target", "at_maximum"],
        "oversized": ["at_minimum"],
        "wave": [],
        "sidecar": ["flapping", "overloaded"],  # its load jumps every three minutes, by up to five times
        "slow-start": ["overloaded"],
    }
    assert (next(iter(found)), found["capped"]["fit"]["is_trusted"]) == ("capped", False)


def test_it_measures_how_the_pods_start(found):
    """They were told to use 100m for 30 s, and to be ready after 35 s. The server's own start comes on top."""
    measured = found["slow-start"]["measured"]
    assert measured["ready_after_seconds"] == pytest.approx(38, abs=3)
    assert measured["startup_cpu"] * measured["startup_seconds"] == pytest.approx(3000, rel=0.3)
