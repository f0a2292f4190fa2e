"""The model against sequences that a real controller made. `make differential` records them."""

import json
from pathlib import Path

import pytest

from tests.consumer.hpa_cases import SYNC_PERIOD, SYNCS, predict, random_case

RECORDED = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data" / "real-hpa.jsonl").read_text().splitlines()
]


@pytest.mark.parametrize("own_clock", [False, True], ids=["at the real syncs", "on a clock of its own"])
def test_the_model_makes_the_same_changes_at_the_same_times(own_clock):
    assert len(RECORDED) >= 300
    for real in RECORDED:
        # A real controller waits one period after each sync, so it is always a little later than the grid.
        times = [sync * (SYNC_PERIOD + 0.001) for sync in range(SYNCS)] if own_clock else real["syncs"]
        predicted = [
            (pytest.approx(times[sync], abs=2 * SYNC_PERIOD), count)
            for sync, count in predict(random_case(real["seed"]), times)
        ]
        assert [tuple(change) for change in real["changes"]] == predicted, real["seed"]
