"""python -m tests.consumer.fault_matrix CASES, or --replay SEED."""

import argparse
import json
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from resource_consumer._views.narrator import Narrator
from tests.consumer.fault_matrix.cases import FAULTS
from tests.consumer.fault_matrix.matrix import CASES_PER_PLAN, case, run, run_seed

STATUSES = (0, 1, 3, 4)


def summarize(seed):
    result = run_seed(seed)
    return seed, [fault.kind for fault in result.faults], result.status, result.violations


def replay(seed):
    plan, faults = case(seed)
    print(json.dumps(plan.written()), f"built for exit {plan.status} {plan.flaw}", *faults, sep="\n")
    result = run(plan, faults, Narrator(lambda line, _style: print(line)))
    counts = (f"{each.t:.1f}s {each.ready}/{each.desired} {each.by}".strip() for each in result.truth.counts)
    print("truly ready/desired:", ", ".join(counts))
    print(f"exit {result.status}: {result.ended.message}", *result.violations, sep="\n")
    return bool(result.violations)


def tabulate(summaries):
    cells, violating = Counter(), 0
    for seed, kinds, status, violations in summaries:
        row = "two faults" if len(kinds) > 1 else kinds[0] if kinds else "none"
        cells.update((name, column) for name in (row, "all") for column in (status, *["wrong"] * bool(violations)))
        if violations:
            violating += 1
            print(f"seed {seed} ({', '.join(kinds) or 'no fault'}): {'; '.join(violations)}", flush=True)
    print(f"{'fault':14}", *(f"{f'exit {status}':>7}" for status in STATUSES), f"{'wrong':>7}")
    for row in ("none", *FAULTS, "two faults", "all"):
        print(f"{row:14}", *(f"{cells[row, column]:7}" for column in (*STATUSES, "wrong")))
    return bool(violating)


def main():
    parser = argparse.ArgumentParser(description="Cross scenarios with faults, and check each exit status.")
    parser.add_argument("cases", type=int, nargs="?", default=10_000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--replay", type=int, metavar="SEED", help="narrate one case")
    options = parser.parse_args()
    if options.replay is not None:
        return replay(options.replay)
    seeds = range(options.first, options.first + options.cases)
    if options.processes == 1:
        return tabulate(map(summarize, seeds))
    with ProcessPoolExecutor(options.processes) as pool:
        return tabulate(pool.map(summarize, seeds, chunksize=10 * CASES_PER_PLAN))


if __name__ == "__main__":
    sys.exit(main())
