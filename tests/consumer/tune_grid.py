"""`tune` against an exhaustive grid: `python -m tests.consumer.tune_grid SCENARIO`, for one with a CPU target.

Every point of the grid is run. Those that cost less than the proposal, over the whole load, must pass the same checks.
"""

import sys
import time
from decimal import Decimal
from itertools import product

from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.compiling import prepare_engine
from resource_consumer._tuning.problem import Problem
from resource_consumer._tuning.search import Search
from resource_consumer._tuning.settings import parse_policies
from resource_consumer._tuning.wording import describe_values

AXES = {
    "target.cpu": [Decimal(percent) for percent in range(35, 100, 5)],
    "minReplicas": [1, 2, 3, 4, 5, 6, 8, 10, 15, 20],
    "scaleDown.window": [0, 60, 120, 300, 600, 900, 1800, 3600],
    "scaleDown.policies": [*map(parse_policies, ("100%/15s", "10%/60s"))],
}
GRID = [dict(zip(AXES, values, strict=True)) for values in product(*AXES.values())]


def main(path, with_grid):
    problem = Problem.of(read_scenario(path), [])
    prepare_engine(problem.syncs * len(GRID), print)
    began, search, plain = time.monotonic(), Search(problem), problem.checks[0]
    search.run_today()
    search.run()
    today, best = search.today[plain].scores, search.evaluations[search.best].scores
    proposal = describe_values(problem.choices, problem.values_at(search.best))
    print(f"tune, {search.runs} runs in {time.monotonic() - began:.0f}s: {proposal}")
    for name, scores in (("today", today), ("proposed", best)):
        print(f"  {name}: {scores.replica_hours:.1f} replica-hours, overloaded for {scores.overloaded_seconds:.0f}s")
    if not with_grid:
        return
    cheaper = []
    for index, values in enumerate(GRID):
        run = problem.evaluate(values, plain)
        if run.scores.replica_hours <= best.replica_hours and not search.exceeded(run, plain):
            cheaper.append((run.scores.replica_hours, index))
    for cost, index in sorted(cheaper):
        if not any(search.exceeded(problem.evaluate(GRID[index], each), each) for each in problem.checks):
            gap = best.replica_hours / cost - 1
            print(f"best of {len(GRID)}: {cost:.1f}, {gap:.1%} less:", describe_values(problem.choices, GRID[index]))
            return
    print(f"none of {len(GRID)} is cheaper; {len(cheaper)} were, but failed a check")


if __name__ == "__main__":
    main(sys.argv[1], with_grid="--no-grid" not in sys.argv)
