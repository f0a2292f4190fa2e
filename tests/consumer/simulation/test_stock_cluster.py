"""The model against what `make sampling` recorded. docs/figures.md has the figures and the method."""

from pathlib import Path
from statistics import quantiles

import pytest

from tests.consumer.gate_scores import Band, got_its_load, judged
from tests.consumer.stock_samples import (
    AGE,
    FIRST_SAMPLE,
    FIRST_WINDOW,
    WINDOW,
    modelled_timing,
    recorded_timing,
    spread,
)
from tests.consumer.stock_scores import Move, read_recordings, score

pytestmark = [pytest.mark.all_seeds, pytest.mark.slow]

CHECK = Path(__file__).parents[1] / "data/stock-check.jsonl"
GATES = CHECK.with_name("stock-gates-check.jsonl")
CALIBRATION = CHECK.with_name("stock-calibration.jsonl")


def test_real_decisions_wrong_turns_and_gates_are_as_predicted():
    scores = score(read_recordings(CHECK), least_runs=5)
    assert scores.decisions >= 100
    assert len(scores.outside) <= 0.05 * scores.decisions, scores.outside
    assert scores.predicted_wrong_turns == pytest.approx(scores.wrong_turns, abs=0.1 * scores.steps)
    assert scores.failed_sure_gates == []


def test_gates_pass_as_often_as_their_odds_say():
    """The whole set takes too long, so these are the first of its seeds."""
    recordings = sorted(read_recordings(GATES), key=lambda each: each["seed"])[:12]
    whole = Band.of([judged(each) for each in recordings if got_its_load(each)])
    assert whole.passed == pytest.approx(whole.predicted, abs=2 * whole.deviation)


def test_a_real_hpa_that_a_run_has_made_syncs_on_the_runs_ticks():
    phases = [time % 15 for each in read_recordings(GATES) for time, _ in each["counts"][1:]]
    assert quantiles(phases, n=20)[-1] < 2


def test_samples_are_as_long_as_old_and_as_early_as_real_ones():
    # A tenth of the windows span two of the kubelet's readings, so one set's p90 jumps by seconds: take both.
    real = recorded_timing([*read_recordings(CHECK), *read_recordings(CALIBRATION)])
    modelled = modelled_timing()
    # The recorder polls, so it sees a sample a second or two after the scrape.
    for figure, slack in {WINDOW: 1, FIRST_WINDOW: 1.5, AGE: 2, FIRST_SAMPLE: 2.5}.items():
        assert spread(modelled[figure]) == pytest.approx(spread(real[figure]), abs=slack), figure


@pytest.mark.parametrize(
    ("path", "decided", "turns_wrong", "failed"),
    [
        ([1, 3], 20, False, set()),
        ([1, 2, 3], 40, False, {"within 30s"}),
        ([1, 3, 4, 3], 20, True, {"never beyond", "hold"}),
        ([1, 2, 1, 3], 60, True, {"within 30s", "within 45s"}),
        ([1, 2], None, False, {"within 30s", "within 45s", "within 60s", "within 75s", "hold"}),
    ],
)
def test_a_step_from_1_to_3_is_read_from_its_counts(path, decided, turns_wrong, failed):
    counts = [(100 + 20 * index, count) for index, count in enumerate(path)]
    move = Move(counts, {"start": 100, "end": 200}, origin=1, goal=3, window=15)
    assert (move.path, move.decided, move.turns_wrong) == (path, decided, turns_wrong)
    assert {gate for gate, passed in move.gates.items() if not passed} == failed
