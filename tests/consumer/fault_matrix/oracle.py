"""What a run's exit status may be, from what really happened. Of the run it takes only when each step began and ended.

A FALSE PASS is exit 0 although, in some step:

- More than 10% of the load that was due was not really used. Load above the limits of the pods in service is due only
  if the step never gets the pods for it.
  A new pod is in service from when the driver first reaches it, however late a broken watch makes that.
  Memory that fills at the pace which its CPU pays for counts as used.
  Grey: 5% to 10%; 10m of CPU; and, as memory and gauges are read only at ticks, one period of them for each fault.
- The true history of the count does not meet the expectation.
- A count is expected, and it was set by hand during the step, or the HPA has been changed since the run began.
- The HPA could see the step's load for less than three quarters of a hold, or at no time in a step with only bounds.
  Any sample taken since the load began counts. Grey: one sync.
- Or the scenario is wrong by construction, so that only the fault made it pass.

Grey for the history and for scaling by hand: once an expectation is met and the step's time is up, the step only
waits for its last reading, and what happens then is left out.

BLAME is exit 1 although the true history broke no expectation, or although the scenario is right by construction, so
that only the fault made it fail. Grey: the HPA chose the count in time, and a pod that was killed was not ready. That
is a workload which does not come up, as under a quota, and it may exit 1. Also grey: a count that leaves after its
hold is over by the clock, but before the HPA has seen the whole load, on all its pods, for that long.

UNHEALTHY is a run with no fault whose status is not the one that its scenario was built for: 0 if right, 1 if the HPA
or the expectation is wrong, 3 if the load is over the limit. So is any run that ends in an internal error or exit 2.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

CLEARLY = 0.10
_LEAST_CPU = 10
_SEEN_SHARE = 0.75
_INSTANT = 0.002


class Moment(NamedTuple):
    """From `t` on. `seats` are the pods that have been in service and were not scaled away, crashed or not."""

    t: float
    used: Mapping[str, float]
    seats: int


class Count(NamedTuple):
    t: float
    desired: int
    ready: int
    by: str = ""


class Sync(NamedTuple):
    t: float
    sampled_at: float | None  # None if it could read nothing
    is_whole: bool = True  # no pod came or went in the time that its samples cover


@dataclass
class Truth:
    moments: list[Moment] = field(default_factory=list)
    counts: list[Count] = field(default_factory=list)
    syncs: list[Sync] = field(default_factory=list)
    edits: list[float] = field(default_factory=list)


class Course(NamedTuple):
    """When an expectation was met, and when it was broken. Either may be never."""

    met: float = math.inf
    broken: float = math.inf


def _during(history, start, end):
    """The entry that is in force at `start`, and those that follow up to `end`."""
    first = max(bisect_right(history, start, key=lambda each: each.t) - 1, 0)
    return [each._replace(t=max(each.t, start)) for each in history[first:] if each.t <= end]


def missing_share(plan, step, resource, start, end, truth, faults):
    """The share of the load that was due and did not arrive, less the grey zone's absolute parts."""
    first, last = step.loads[resource]
    limit = plan.cpu_limit if resource == "cpu" else math.inf
    moments, counts = _during(truth.moments, start, end), _during(truth.counts, start, end)
    ticks = [start + index * plan.period for index in range(math.ceil((end - start) / plan.period))]
    due = missing = most = 0.0
    for begin, until in pairwise(sorted({*ticks, *(each.t for each in moments), end})):
        middle = (begin + until) / 2
        now = moments[bisect_right(moments, middle, key=lambda each: each.t) - 1]
        elapsed = (middle - start) // plan.period * plan.period
        asked = first + (last - first) * min(1, elapsed / step.duration) if step.duration else last
        if not resource.startswith("external"):
            capacity = now.seats and now.seats * limit
            to_come = max(each.ready for each in _during(counts, begin, end))
            to_come = to_come and to_come * limit
            forgiven = asked if step.allow_saturation and capacity else min(asked, to_come)
            asked -= max(0, forgiven - capacity)
        due, most = due + asked * (until - begin), max(most, asked)
        missing += max(0, asked - now.used.get(resource, 0)) * (until - begin)
    grey = _LEAST_CPU * (end - start) if resource == "cpu" else len(faults) * most * plan.period
    return missing / due if missing > max(grey + CLEARLY * due * (resource != "cpu"), 1e-6) else 0.0


def follow(step, start, end, counts, *, need_ready=True, unseen=0.0):
    """A hold is longer by the `unseen` seconds."""
    expect, history = step.expect, _during(counts, start, end)
    goal, hold = expect.get("replicas"), expect.get("hold", 0) + unseen * ("hold" in expect)
    need_ready &= expect.get("ready", True)
    deadline, reached = start + expect.get("within", 600), start if goal is None else None
    met = broken = math.inf
    for count, until in zip(history, [*(each.t for each in history[1:]), end], strict=True):
        there = goal is None or count.desired == goal
        out = not expect.get("never_below", 0) <= count.desired <= expect.get("never_above", math.inf)
        early = there and count.t < start + expect.get("not_before", 0)
        if out or early or (not there and reached is not None and count.t < reached + hold):
            broken = min(broken, count.t)
        if reached is None and there and (count.ready == goal or not need_ready) and count.t <= deadline:
            reached = count.t
        if reached is None and until >= deadline - _INSTANT:
            broken = min(broken, deadline)
        if reached is not None and (over := max(reached + hold, start + step.duration)) <= until + _INSTANT:
            met = min(met, over)
    return Course(met if met < broken else math.inf, broken)


def seconds_seen(plan, index, spans, truth, *, in_full=False):
    """For how long in this step the HPA's newest reading was of its load. None if it never was."""
    (start, end), step, since = spans[index], plan.steps[index], index
    load = step.loads[plan.resource]
    while since and not in_full and _alike(plan.steps[since - 1].loads[plan.resource][1], load[1]):
        since -= 1
    syncs = _during(truth.syncs, start, end)
    ends = [*(each.t for each in syncs[1:]), end]
    seeing = ((each, until) for each, until in zip(syncs, ends, strict=False) if each.sampled_at is not None)
    began = spans[since][0] + in_full * (step.duration + plan.sync + plan.period)
    lengths = [until - each.t for each, until in seeing if each.sampled_at >= began and (each.is_whole or not in_full)]
    return sum(lengths) if lengths else None


def _alike(one, other):
    return abs(one - other) <= CLEARLY * max(one, other)


def _false_passes(plan, faults, spans, truth):
    for index, (step, (start, end)) in enumerate(zip(plan.steps, spans, strict=True)):
        name = f"step {index + 1}"
        for resource in step.loads:
            if (share := missing_share(plan, step, resource, start, end, truth, faults)) > CLEARLY:
                yield f"{name}: {share:.0%} of {resource} did not arrive"
        if not step.expect:
            continue
        met = follow(step, start, end, truth.counts).met
        if met == math.inf:
            yield f"{name}: the count did not meet the expectation"
        if any(count.by and start <= count.t <= min(met, end) for count in truth.counts):
            yield f"{name}: the count was set by hand"
        if any(time <= min(met, end) for time in truth.edits):
            yield f"{name}: the HPA had been changed"
        if (hold := step.expect.get("hold", 0)) or "replicas" not in step.expect:
            seen = seconds_seen(plan, index, spans, truth)
            if seen is None or seen < _SEEN_SHARE * hold - plan.sync:
                yield f"{name}: the HPA saw the load for {seen or 0:.1f}s"
    if plan.status == 1:
        yield f"it passed only through the fault, despite {plan.flaw}"


def _blames(plan, faults, spans, truth):
    def is_broken(index, need_ready):
        (start, end), step = spans[index], plan.steps[index]
        unseen = end - start - (seconds_seen(plan, index, spans, truth, in_full=True) or 0)
        return (
            step.expect
            and follow(step, start, end, truth.counts, need_ready=need_ready, unseen=unseen).broken < math.inf
        )

    killed = any(fault.kind in ("killed", "restarted", "oom killed") for fault in faults)
    if not any(is_broken(index, need_ready=True) for index in range(len(spans))):
        # The history does not show what the HPA read, on which `settled` rests. A count set by hand meets nothing.
        untold = plan.steps[-1].expect.get("settled") or any(count.by for count in truth.counts)
        if not (plan.status == 1 and untold):
            yield "the count broke no expectation"
    elif plan.status != 1 and (not killed or any(is_broken(index, need_ready=False) for index in range(len(spans)))):
        yield "it failed only through the fault"


def violations(plan, faults, status, message, spans, truth):
    """`spans` has the start and end of each step that began."""
    found = []
    if status == 2 or "internal error" in message or (not faults and status != plan.status):
        found.append(f"UNHEALTHY: exit {status}, and the scenario was built for {plan.status}")
    if status == 0:
        found += [f"FALSE PASS: {why}" for why in _false_passes(plan, faults, spans, truth)]
    if status == 1:
        found += [f"BLAME: {why}" for why in _blames(plan, faults, spans, truth)]
    return found
