"""Refusing to replay a backlog. It is the result of the settings that it was recorded under, and fits no others."""

import re
from collections.abc import Iterator

from .._autoscaling.keda.scaler_types import Reads
from .._core.load import ARRIVALS, CPU, MEMORY, label
from .._scenario.scenario import Scenario
from .._scenario.shapes import ForReplicas, Line
from .._scenario.steps import Step

# Where the trigger's type does not tell, the name is all that there is to go by.
_BACKLOG_WORDS = {"backlog", "lag", "queue", "queued", "pending", "unacked", "undelivered", "visible", "waiting"}
_RATE_WORDS = {"rate", "rps", "qps", "second", "sec", "throughput", "arrivals", "published", "sent", "total"}


def check_no_backlog_is_replayed(scenario: Scenario) -> Iterator[str]:
    read = scenario.autoscaler.loads - {CPU, MEMORY} if scenario.autoscaler else set()
    for load in sorted(read):
        steps = [step for step in scenario.steps if step.gives_amounts(load)]
        if steps and _is_backlog(scenario, load):
            yield _refusal(load, steps[0])


def _is_backlog(scenario: Scenario, load: str) -> bool:
    keda = scenario.autoscalers.keda
    trigger = keda.triggers.get(load) if keda else None
    if trigger and trigger.reads is not Reads.UNKNOWN:
        return trigger.reads is not Reads.RATE
    return is_called_a_backlog(label(load))


def is_called_a_backlog(name: str) -> bool:
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)}
    return bool(words & _BACKLOG_WORDS) and not words & _RATE_WORDS


def _refusal(load: str, step: Step) -> str:
    shape = step.shapes[load]
    instead = f"{ARRIVALS}: {{trace: ARRIVALS.csv}}   # the items that arrived in each second"
    if isinstance(shape, Line) and not (shape.seconds or isinstance(shape.end, ForReplicas)):
        instead = f"{{enqueue: {round(shape.peak)}, for: 15m}}   # or `{ARRIVALS}`, in items a second"
    return (
        f"{label(load)} is a backlog, which depends on the pods, so it cannot be replayed under other settings. "
        "In its place, say what arrives and how fast a pod works:\n"
        "  workload:\n"
        "    queue: {rate: N}   # the items that one pod finishes in a second\n"
        "  steps:\n"
        f"    - {instead}"
    )
