"""The model's seeded runs against sequences recorded on a stock cluster.

`python -m tests.consumer.stock_scores FILE` prints the figures for a file that `make sampling` wrote.
"""

import json
import sys
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from resource_consumer._run.options import RunOptions
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.repeats import MOST_RUNS
from resource_consumer._simulation.simulator import Simulator
from tests.consumer.stock_samples import modelled_timing, recorded_timing, spread

DEADLINES = (30, 45, 60, 75)  # for `within`; on the way down, after the HPA's window
HOLD = 30


def read_recordings(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def predict_counts(scenario, runs):
    scenario = read_scenario(scenario | {"model": {"new_hpa": True}})
    settings = RunOptions().settings(scenario)
    steps = scenario.resolve(scenario.autoscaler, settings.period)
    for seed in range(runs):
        simulator = Simulator(scenario, settings, seed)
        simulator.run(steps)
        yield simulator.counts


class Move:
    """One step of one run, real or predicted. It should go from the count `origin` to the count `goal`."""

    def __init__(self, counts, step, origin, goal, window):
        first = [count for time, count in counts if time <= step["start"]][-1]
        changes = [(time - step["start"], count) for time, count in counts if step["start"] < time <= step["end"]]
        self.path = [first, *(count for _, count in changes)]
        self.decided = next((time for time, count in changes if count == goal and first != goal), None)
        sign = 1 if goal > origin else -1
        passes_goal = any(sign * (count - goal) > 0 for count in self.path[1:])
        self.turns_wrong = passes_goal or any(sign * (after - before) < 0 for before, after in pairwise(self.path))
        reached = 0 if first == goal else self.decided
        self.gates = {
            f"within {deadline}s": reached is not None and reached <= deadline + window * (sign < 0)
            for deadline in DEADLINES
        }
        self.gates["never beyond"] = not passes_goal
        self.gates["hold"] = reached is not None and not any(reached < time <= reached + HOLD for time, _ in changes)


@dataclass
class Scores:
    """`left_out` counts, by result, the steps whose load was not delivered. Nothing else includes them."""

    steps: int = 0
    left_out: Counter = field(default_factory=Counter)
    decisions: int = 0
    outside: list = field(default_factory=list)
    widths: list = field(default_factory=list)
    wrong_turns: int = 0
    predicted_wrong_turns: float = 0.0
    unforeseen_paths: list = field(default_factory=list)
    gates: list = field(default_factory=list)  # the predicted chance, whether it really passed, and a name

    @property
    def failed_sure_gates(self):
        return [name for chance, passed, name in self.gates if chance > 0.99 and not passed]

    def add(self, name, real, predicted):
        self.steps += 1
        self.wrong_turns += real.turns_wrong
        self.predicted_wrong_turns += sum(move.turns_wrong for move in predicted) / len(predicted)
        if real.path not in [move.path for move in predicted]:
            self.unforeseen_paths.append(f"{name}: {real.path}")
        for gate, passed in real.gates.items():
            chance = sum(move.gates[gate] for move in predicted) / len(predicted)
            self.gates.append((chance, passed, f"{name}, {gate}: {real.path}"))
        if real.decided is not None:
            self.decisions += 1
            times = decision_times(predicted)
            self.widths += [times[-1] - times[0]] if times else []
            if not is_in_range(real.decided, times):
                self.outside.append(f"{name}: {real.decided:.1f}s, predicted {times[:1] + times[-1:]}")


def moves(recording, counts):
    scenario, goals = recording["scenario"], recording["goals"]
    window = scenario["hpa"]["behavior"]["scaleDown"]["stabilizationWindowSeconds"]
    origins = [scenario["workload"]["replicas"], *goals]
    return [Move(counts, *each, window) for each in zip(recording["steps"], origins, goals, strict=False)]


def score(recordings, least_runs=MOST_RUNS):
    """With fewer `least_runs`, a scenario's runs stop once more could not change `outside` or `failed_sure_gates`."""
    scores = Scores()
    for recording in recordings:
        real, runs = moves(recording, recording["counts"]), []
        for counts in predict_counts(recording["scenario"], MOST_RUNS):
            runs.append(moves(recording, counts))
            if len(runs) >= least_runs and all(map(is_foreseen, real, zip(*runs, strict=True))):
                break
        for index, step in enumerate(recording["steps"]):
            if step["result"] != "passed":
                scores.left_out[step["result"]] += 1
            else:
                scores.add(f"seed {recording['seed']}, step {index + 1}", real[index], [run[index] for run in runs])
    return scores


def is_foreseen(real, predicted):
    failed = [gate for gate, passed in real.gates.items() if not passed]
    in_range = real.decided is None or is_in_range(real.decided, decision_times(predicted))
    return in_range and not any(all(move.gates[gate] for move in predicted) for gate in failed)


def decision_times(predicted):
    return sorted(round(move.decided, 1) for move in predicted if move.decided is not None)


def is_in_range(decided, times):
    return bool(times) and times[0] <= round(decided, 1) <= times[-1]


def describe(scores):
    yield f"{scores.steps} steps whose load was delivered; left out: {dict(scores.left_out) or 'none'}"
    inside, width = scores.decisions - len(scores.outside), sorted(scores.widths)[len(scores.widths) // 2]
    yield f"decision times in the predicted range: {inside} of {scores.decisions}; its median width is {width:.0f}s"
    yield from (f"  {each}" for each in scores.outside)
    yield f"wrong turns: {scores.wrong_turns} real, {scores.predicted_wrong_turns:.1f} predicted"
    yield f"paths that no predicted run took: {len(scores.unforeseen_paths)}"
    yield from (f"  {each}" for each in scores.unforeseen_paths)
    for low, high in pairwise([-1, 0, 0.5, 0.9, 0.99, 1]):
        gates = [(chance, passed) for chance, passed, _ in scores.gates if low < chance <= high]
        real, predicted = sum(passed for _, passed in gates), sum(chance for chance, _ in gates)
        yield f"gates with a chance up to {high:.0%}: {real} of {len(gates)} passed, {predicted:.1f} predicted"
    yield from (f"  {each}" for each in scores.failed_sure_gates)


if __name__ == "__main__":
    recorded, modelled = read_recordings(sys.argv[1]), modelled_timing()
    print(*describe(score(recorded)), sep="\n")
    for figure, seconds in recorded_timing(recorded).items():
        print(f"{figure}, of {len(seconds)}: {spread(seconds)}, modelled {spread(modelled[figure])}")
