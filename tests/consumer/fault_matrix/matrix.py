"""Runs a case: a real `Session` on the world, and then the oracle on what happened."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from resource_consumer import ResourceConsumerError
from resource_consumer._core.events import RunEnded, StepEnded
from resource_consumer._run.options import RunOptions
from resource_consumer._run.session import Session
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.fakes import in_virtual_time
from tests.consumer.fault_matrix import oracle
from tests.consumer.fault_matrix.cases import make_faults, make_plan
from tests.consumer.fault_matrix.world import World

CASES_PER_PLAN = 5  # the first has no fault, and shows the others where to aim theirs


@dataclass
class Run:
    faults: tuple
    ended: RunEnded
    spans: list[tuple[float, float]]
    truth: oracle.Truth
    violations: list[str]

    @property
    def status(self):
        return self.ended.exit_status


def run(plan, faults=(), *listeners):
    scenario, ends = read_scenario(plan.written()), []
    world = World(plan, scenario, faults)

    def keep_ends(event):
        if isinstance(event, StepEnded | RunEnded):
            ends.append(event)

    with suppress(ResourceConsumerError):
        in_virtual_time(Session(scenario, RunOptions(target=world), keep_ends, *listeners).run)
    if world.errors:
        raise world.errors[0]
    *steps, ended = ends
    spans = [(step.start, step.end) for step in steps]
    found = oracle.violations(plan, faults, ended.exit_status, ended.message, spans, world.truth)
    return Run(faults, ended, spans, world.truth, found)


@lru_cache(4)
def _healthy(number):
    plan = make_plan(number)
    return plan, run(plan)


def case(seed):
    """Its plan and its faults."""
    plan, healthy = _healthy(seed // CASES_PER_PLAN)
    landmarks = [count.t for count in healthy.truth.counts if count.t] + [end for _, end in healthy.spans]
    return plan, make_faults(seed, plan, landmarks, healthy.ended.t) if seed % CASES_PER_PLAN else ()


def run_seed(seed):
    plan, faults = case(seed)
    return run(plan, faults) if faults else _healthy(seed // CASES_PER_PLAN)[1]
