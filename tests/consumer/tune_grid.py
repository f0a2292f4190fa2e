"""`tune` against an exhaustive grid: `python -m tests.consumer.tune_grid SCENARIO`, for one with a CPU target.

Every point of the grid is run. A run ends early once it has passed the bound on overload, or is sure to cost more than
the proposal. The points that are left must pass the same checks as a proposal, and count by the whole load's cost.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from functools import cache, partial
from itertools import product

from resource_consumer._core.scores import ScoreKeeper
from resource_consumer._core.settings import DEFAULT_PERIOD, Settings
from resource_consumer._run.workers import workers
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.simulator import Interrupted, Simulator
from resource_consumer._tuning.evaluation import with_values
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


@cache
def problem_of(path):
    return Problem.of(read_scenario(path), [])


def cost_if_better(path, most_overload, most_hours, values):
    scenario, keeper = with_values(problem_of(path).scenario, values), ScoreKeeper()

    def is_hopeless():
        to_come = max(scenario.least_seconds - keeper._now, 0) * values["minReplicas"] * (keeper._now > 60)
        return keeper._overloaded > most_overload + 0.001 or keeper._replica_seconds + to_come > 3600 * most_hours

    try:
        Simulator(scenario, Settings(scenario.period or DEFAULT_PERIOD), 0, keeper, is_hopeless).run(scenario.steps)
    except Interrupted:
        return None
    return None if is_hopeless() else keeper.scores().replica_hours


def main(path, with_grid):
    problem, began = problem_of(path), time.monotonic()
    with workers(problem, bool, bool) as evaluate_all:
        search = Search(problem, evaluate_all)
        search.run_today()
        search.run()
        today, best = search.today[problem.checks[0]].scores, search.evaluations[search.best].scores
        print(
            f"tune, {search.runs} runs in {time.monotonic() - began:.0f}s:",
            describe_values(problem.choices, problem.values_at(search.best)),
        )
        for name, scores in (("today", today), ("proposed", best)):
            print(
                f"  {name}: {scores.replica_hours:.1f} replica-hours, overloaded for {scores.overloaded_seconds:.0f}s",
                flush=True,
            )
        if not with_grid:
            return
        bound = search.bounds(problem.checks[0])["overloaded_seconds"]
        with ProcessPoolExecutor() as pool:
            costs = pool.map(partial(cost_if_better, path, bound, best.replica_hours), GRID, chunksize=8)
            cheaper = sorted((cost, index) for index, cost in enumerate(costs) if cost)
        for cost, index in cheaper:
            runs = evaluate_all([(GRID[index], each) for each in problem.checks])
            if not any(map(search.exceeded, runs, problem.checks)):
                gap = best.replica_hours / cost - 1
                print(
                    f"best of {len(GRID)}: {cost:.1f}, {gap:.1%} less:", describe_values(problem.choices, GRID[index])
                )
                return
        print(f"none of {len(GRID)} is cheaper; {len(cheaper)} were, but failed a check")


if __name__ == "__main__":
    main(sys.argv[1], with_grid="--no-grid" not in sys.argv)
