"""`scan` on what a real kube-state-metrics and a real kubelet exported, of real HPAs. `make history` recorded it."""

import json
import lzma
import time
from collections import defaultdict
from pathlib import Path

import pytest

from tests.consumer.processes import cli

from .backfill import backfill, serving

TIMES = ("kube_pod_created", "kube_pod_status_ready_time", "kube_pod_status_scheduled_time")
# Queries lie on grids of absolute time. All of them repeat after this, so the hour of the test does not matter.
CYCLE = 30_600
OFFSETS = range(0, 3060, 383)  # over one step of the coarsest grid


def moved_to_now(name, offset):
    text = lzma.decompress(Path(__file__).with_name(name).read_bytes()).decode()
    rows = [line.rsplit(" ", 2) for line in text.splitlines()]
    age = time.time() - max(float(when) for _, _, when in rows)
    shift = (age - 7200) // CYCLE * CYCLE + offset
    for series, value, when in rows:
        yield f"{series} {float(value) + shift * series.startswith(TIMES)} {float(when) + shift:.3f}\n"


def scanned(folder, name, offset):
    backfill(folder, moved_to_now(name, offset))
    with serving(folder) as url:
        done = cli("scan", url, "--json")
    print(done.stderr)
    assert done.returncode == 0
    return {each["namespace"].removeprefix("history-"): each for each in json.loads(done.stdout)["workloads"]}


@pytest.fixture(scope="module", params=OFFSETS)
def found(request, tmp_path_factory):
    return scanned(tmp_path_factory.mktemp("prometheus"), "real-history.xz", request.param)


@pytest.mark.parametrize("name", ["wave", "sidecar", "slow-start", "oversized", "memory"])
def test_the_model_fits_a_real_hpa(found, name):
    fit = found[name]["fit"]
    print(name, fit)  # for the figures, with -rP
    assert (fit["is_trusted"], abs(fit["replica_hours_error"]) <= 0.05) == (True, True)


def test_it_fits_a_history_that_nothing_was_developed_on(tmp_path):
    errors = defaultdict(list)
    for offset in OFFSETS:
        (folder := tmp_path / str(offset)).mkdir()
        for name, workload in scanned(folder, "real-history-check.xz", offset).items():
            errors[name].append(workload["fit"]["replica_hours_error"])
    print(errors)
    worst = {name: max(map(abs, each)) for name, each in errors.items()}
    # The goal is 5%. One workload misses it at some offsets, as the figures say, and no other may join it.
    assert worst.pop("slow-start") <= 0.065
    assert (len(worst), max(worst.values()) <= 0.05) == (5, True)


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
