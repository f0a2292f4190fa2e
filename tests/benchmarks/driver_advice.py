"""Whether `tune`'s proposals hold on days that it has not seen, and how much they save.

It tunes on one day of a family, and judges on each of the others, at both resolutions of the metrics. Hindsight is the
cheapest single setting of a grid that keeps the budget wherever today's settings do.

ADVICE_TRACES names a folder with the public traces, which docs/figures.md lists. ADVICE_SEED picks the synthetic days.
"""

import math
import os
import random
import tempfile
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import NamedTuple

from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.compiling import prepare_engine
from resource_consumer._tuning.advice import Adviser
from resource_consumer._tuning.evaluation import evaluate
from resource_consumer._tuning.problem import Problem
from resource_consumer._tuning.variations import Conditions
from resource_consumer._tuning.wording import describe_values

from ._figure import Figure, SkipError

SEED = int(os.environ.get("ADVICE_SEED", "1"))
DAYS, TUNED_DAYS = 14, 3
OVERLOADED = 120
TODAYS_TARGETS = 40, 55, 70
AXES = {
    "target.cpu": [Decimal(percent) for percent in range(35, 101, 5)],
    "minReplicas": [2, 3, 5, 8, 12, 18],
    "scaleDown.window": [0, 300, 900, 3600],
}
GRID = [dict(zip(AXES, values, strict=True)) for values in product(*AXES.values())]
# Each file with the cores that a value of 1 stands for, and its samples in a day.
PUBLIC = {
    "worldcup98-week.csv": (1e-4, 1440),
    "vasim-cpu.csv": (0.5, 1440),
    "nab-ec2-cpu.csv": (0.1, 288),
    "nab-elb-request-count.csv": (0.002, 288),
}


def synthetic_day(rng, spikes, noise):
    """A daily curve with noise that lingers, on a level that differs by day. Spikes rise for 3 minutes, and last 20."""
    level, drift = rng.uniform(0.85, 1.15), 0.0
    bursts = [(rng.uniform(30, 1440), rng.uniform(0.3, 0.8)) for _ in range(rng.randint(spikes // 2, spikes))]
    for minute in range(1440):
        drift = 0.8 * drift + rng.gauss(0, noise)
        burst = sum(height * min((minute - start) / 3, 1) for start, height in bursts if 0 <= minute - start < 20)
        yield level * (5 - 2.6 * math.cos(2 * math.pi * minute / 1440)) * (1 + drift) * (1 + burst)


def families():
    for name, spikes, noise in (("smooth", 0, 0.015), ("spiky", 3, 0.036)):
        rng = random.Random(f"{name} {SEED}")
        yield f"{name}, synthetic", [[*synthetic_day(rng, spikes, noise)] for _ in range(DAYS)]
    if "ADVICE_TRACES" not in os.environ:
        raise SkipError("the other families need public traces: set ADVICE_TRACES")
    for name, (cores, in_a_day) in PUBLIC.items():
        lines = (Path(os.environ["ADVICE_TRACES"]) / name).read_text().splitlines()[1:]
        values = [float(line.split(",")[1]) * cores for line in lines]
        yield name, [values[start : start + in_a_day] for start in range(0, len(values) - in_a_day + 1, in_a_day)]


def problem_of(day, target, folder):
    rows = (f"{1772409600 + number * 86400 // len(day)},{cores:.3f}\n" for number, cores in enumerate(day))
    (folder / "day.csv").write_text("time,cpu\n" + "".join(rows))
    metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": target}}
    written = {
        "workload": {"requests": {"cpu": "500m"}, "startup": {"ready_after": "45s"}},
        "hpa": {"minReplicas": 3, "maxReplicas": 100, "metrics": [{"type": "Resource", "resource": metric}]},
        "budget": {"overloaded": OVERLOADED},
        "steps": [{"cpu": {"trace": str(folder / "day.csv"), "unit": "cores"}}],
    }
    # Every setting begins with the pods that today's would have had.
    written["workload"]["replicas"] = max(3, math.ceil(day[0] / (0.5 * target / 100)))
    return Problem.of(read_scenario(written), [])


class Period(NamedTuple):
    problem: Problem
    conditions: Conditions

    def scores(self, values):
        return evaluate(self.problem.candidate(values)[0], self.problem.scenario.steps, self.conditions).scores


def cost_if_kept(periods, values):
    total = 0.0
    for period in periods:
        scores = period.scores(values)
        if scores.overloaded_seconds > OVERLOADED:
            return math.inf
        total += scores.core_hours
    return total


class Totals(NamedTuple):
    """Savings are shares of today's cost, added up over the tunings."""

    periods: int = 0
    broken: int = 0
    tunings: int = 0
    saved: float = 0.0
    hindsight: float = 0.0

    def plus(self, other):
        return Totals(*map(sum, zip(self, other, strict=True)))

    def __str__(self):
        saved, hindsight = (each / max(self.tunings, 1) for each in (self.saved, self.hindsight))
        return f"broken in {self.broken} of {self.periods}; saves {saved:.1%}, hindsight {hindsight:.1%}"


def judge(days, target, folder, rng):
    problems = [problem_of(day, target, folder) for day in days]
    periods = [Period(each, Conditions(1000 + SEED, resolution)) for each in problems for resolution in (15.0, 60.0)]
    periods = [each for each in periods if each.scores({}).overloaded_seconds <= OVERLOADED]
    if not periods:
        return
    hindsight = min([{}, *GRID], key=lambda values: cost_if_kept(periods, values))
    for problem in rng.sample(problems, TUNED_DAYS):
        values = Adviser(problem).advise().values or {}
        others = [each for each in periods if each.problem is not problem]
        if not others:
            continue
        today, proposed, best = ([each.scores(one) for each in others] for one in ({}, values, hindsight))
        broken = sum(each.overloaded_seconds > OVERLOADED for each in proposed)
        cost, *costs = (sum(each.core_hours for each in runs) for runs in (today, proposed, best))
        totals = Totals(len(others), broken, 1, *(1 - each / cost for each in costs))
        if os.environ.get("ADVICE_VERBOSE"):
            print(f"    from {target}%: {totals}: {describe_values(problem.choices, values)}", flush=True)
        yield totals


def run():
    prepare_engine(math.inf, print)
    whole, rng = Totals(), random.Random(SEED)
    with tempfile.TemporaryDirectory() as folder:
        for name, days in families():
            family = Totals()
            for target in TODAYS_TARGETS:
                for totals in judge(days, target, Path(folder), rng):
                    family = family.plus(totals)
            whole = whole.plus(family)
            yield Figure(name, str(family))
    is_met = 20 * whole.broken <= whole.periods and 2 * whole.saved >= whole.hindsight
    yield Figure("all families", str(whole), "at most 1 in 20, and half of hindsight", is_met)
