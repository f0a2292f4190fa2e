"""`plan`'s odds against how gates really ended on a stock cluster.

`python -m tests.consumer.gate_scores FILE` prints the figures for a file that `SAMPLING_GATES=1 make sampling` wrote.
"""

import math
import sys
from itertools import pairwise
from typing import NamedTuple

from resource_consumer._run.options import RunOptions
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.repeats import Repeats
from tests.consumer.stock_scores import read_recordings

BANDS = 0, 0.1, 0.4, 0.7, 0.9, 1.001


class Gate(NamedTuple):
    seed: int
    chance: float
    has_passed: bool


class Band(NamedTuple):
    """`deviation` is the standard one of `passed`, if the odds are true."""

    gates: int
    passed: int
    predicted: float
    deviation: float

    @classmethod
    def of(cls, gates):
        variance = sum(each.chance * (1 - each.chance) for each in gates)
        passed, predicted = sum(each.has_passed for each in gates), sum(each.chance for each in gates)
        return cls(len(gates), passed, predicted, math.sqrt(variance))


def got_its_load(recording):
    """A run that the node starved says nothing of the odds."""
    steps = recording["steps"]
    return not any(step["result"] == "undelivered" or step.get("cause") == "disturbed" for step in steps)


def judged(recording):
    scenario = read_scenario(recording["scenario"])
    settings = RunOptions().settings(scenario)
    repeats = Repeats(scenario, scenario.resolve(scenario.autoscaler, settings.period), settings, bool)
    results = [step["result"] for step in recording["steps"]]
    return Gate(recording["seed"], repeats.pass_chance, results == ["passed"] * len(scenario.steps))


def in_bands(gates):
    return {
        (low, high): Band.of([each for each in gates if low <= each.chance < high]) for low, high in pairwise(BANDS)
    }


if __name__ == "__main__":
    recordings = read_recordings(sys.argv[1])
    gates = [judged(each) for each in recordings if got_its_load(each)]
    print(f"{len(gates)} gates; {len(recordings) - len(gates)} more did not get their load")
    for (low, high), band in (in_bands(gates) | {(0, 1): Band.of(gates)}).items():
        counts = f"{band.passed} of {band.gates} passed, {band.predicted:.1f} ± {band.deviation:.1f} predicted"
        print(f"{low:.0%} to {high:.0%}: {counts}")
    print(f"Brier score: {sum((each.chance - each.has_passed) ** 2 for each in gates) / len(gates):.3f}")
