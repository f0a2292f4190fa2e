"""What a history shows by itself, whether or not the model fits it."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from .._core.finding import Finding
from .._core.load import CPU, MEMORY
from .._core.units import format_amount, format_duration, format_elapsed, format_share
from .._scenario.throttling import NEAR_THE_LIMIT
from .._tuning.backlogs import is_called_a_backlog
from .history import History, Target, filled
from .measures import Measures

_MOSTLY = 0.9
_AT_MAXIMUM = 0.02  # of the time
_LEAST_SECONDS = 300.0
_FLAP_SECONDS = 600.0  # from a scale-down to the next scale-up
_KEDA_BACKLOGS = re.compile(
    r"s\d+-(kafka|aws-sqs|rabbitmq|redis|azure-(queue|servicebus|eventhub)|gcp-ps|nats|pulsar|activemq|artemis|ibmmq)"
)


def check_setup(history: History) -> Iterator[Finding]:
    """Find what keeps the HPA from working today, and what kept the scan from seeing."""
    if history.trouble:
        yield Finding("unreadable", history.trouble)
    if history.has_no_target:
        why = f"the HPA cannot find {history.kind} {history.name}: mend its scaleTargetRef, or delete it"
        yield Finding("no_target", why)
    for target in history.today.targets if history.today else ():
        lacking = ", ".join(_without_request(history, target))
        if not lacking:
            continue
        has_moved = len({*filter(None, history.desired)}) > 1
        if history.is_blind or (history.is_blind is None and not (history.missing or has_moved)):
            why = f"the HPA's {target.name} utilization is a share of requests, and container {lacking} has none"
            yield Finding("no_requests", f"{why}: set requests.{target.name}")
        else:
            fix = "scrape kube_pod_container_resource_requests and kube_pod_init_container_resource_requests"
            old = "If the HPA reads only another container, that needs kube-state-metrics 2.19 to show"
            yield Finding("missing", f"no series has the {target.name} request of container {lacking}: {fix}. {old}")
    yield from (Finding("missing", each) for each in history.missing)


def lacks_requests(history: History) -> bool:
    return any(
        _without_request(one, each) for one in (history, history.stretch) if one.today for each in one.today.targets
    )


def _without_request(history: History, target: Target) -> list[str]:
    containers = history.today.containers if history.today and target.type == "utilization" else {}
    return [
        name for name, each in containers.items() if target.container in ("", name) and target.name not in each.requests
    ]


def check_history(history: History, measures: Measures | None) -> Iterator[Finding]:
    if history.blind_seconds >= _LEAST_SECONDS or history.is_blind:
        length = format_duration(round(max(history.blind_seconds, 60) / 60) * 60)
        blind = f"the HPA could not read its metrics for {length}"
        if history.is_blind:
            blind += ", and still cannot"
        harm = min(history.blind_seconds / (history.seconds or 1), 1)
        yield Finding("blind", f"{blind}: see `kubectl describe hpa {history.hpa}`", harm)
    if not measures:
        return
    idle = [*_check_idle(history.model_copy(update={"past": None}), measures)]
    yield from idle
    yield from _check_bounds(history, is_held_up=bool(idle))
    yield from _check_flapping(history)
    yield from _check_throttling(history)
    if measures.node_wait:
        usual = format_elapsed(measures.node_wait)
        waits = f"{measures.node_wait_share:.0%} of its new pods waited for a node, typically for {usual}"
        yield Finding("node_waits", f"{waits}: keep spare room, as with placeholder pods")
    for target in history.setup.targets:
        if not target.is_resource and (_KEDA_BACKLOGS.match(target.name) or is_called_a_backlog(target.name)):
            why = (
                f"{target.name} is a backlog, which depends on the pods, so it cannot be replayed under other settings"
            )
            yield Finding("backlog", f"{why}: write a scenario with its arrivals and `workload.queue`")


def _check_idle(history: History, measures: Measures) -> Iterator[Finding]:
    for target in history.setup.targets:
        idle = {CPU: measures.idle_cpu, MEMORY: measures.idle_memory}.get(target.name, 0)
        aim = history.aim(target)
        if 0 < aim < idle:
            held, aimed = (format_amount(target.name, each) for each in (idle, aim))
            why = f"a pod uses {held} of {target.name} at its quietest, and the target is {aimed}"
            fix = "raise the request or the target, or scale by another metric"
            yield Finding("idle_above_target", f"{why}, so more pods do not bring it down: {fix}", 0.01)


def _check_bounds(history: History, *, is_held_up: bool) -> Iterator[Finding]:
    """Check against today's bounds, so that one that has been moved since is no finding."""
    assert history.today
    least, most = history.today.min_replicas, history.today.max_replicas
    counts = [each for each in history.desired if each is not None]
    at_least, at_most = (counts.count(each) / len(counts) for each in (least, most))
    if least == most:
        yield Finding("at_minimum", f"its minimum and its maximum are both {least}, so the HPA does nothing")
    elif at_most >= _AT_MAXIMUM and at_most * history.seconds >= _LEAST_SECONDS:
        why = f"it was at its maximum of {most} for {format_share(at_most)} of the time"
        if is_held_up:
            yield Finding("at_maximum", f"{why}, where its idle usage holds it: a higher one would only cost more")
        else:
            yield Finding("at_maximum", f"{why}, with no room for more load: raise maxReplicas", at_most)
    elif at_least >= _MOSTLY:
        why = f"it was at its minimum of {least} for {format_share(at_least)} of the time"
        fix = "a lower minimum or request may do" if least > 2 else "a lower request may do"
        yield Finding("at_minimum", f"{why}: {fix}")


def _check_flapping(history: History) -> Iterator[Finding]:
    moves = [(index, b > a) for index, (a, b) in enumerate(pairwise(filled(history.desired))) if a != b]
    flaps = sum(
        is_up and not was_up and (now - then) * history.step <= _FLAP_SECONDS
        for (then, was_up), (now, is_up) in pairwise(moves)
    )
    if flaps >= max(4, history.seconds / 3600):
        why = f"{flaps} times in {format_duration(history.seconds)}, it added pods within ten minutes of removing some"
        yield Finding("flapping", f"{why}: lengthen the window for scaling down", 0.001)


def _check_throttling(history: History) -> Iterator[Finding]:
    seconds = {name: _seconds_near_the_limit(history.stretch, name) for name in history.setup.containers}
    seconds[history.main] = max(seconds[history.main], history.throttled_seconds)
    name = max(seconds, key=seconds.__getitem__)
    if seconds[name] >= _LEAST_SECONDS:
        why = f"for {format_duration(seconds[name])}, container {name} was held back by its CPU limit"
        message = f"{why}, so its demand is unknown: raise the limit, or allow more pods"
        yield Finding("throttled", message, min(seconds[name] / history.seconds, 1))


def _seconds_near_the_limit(history: History, container: str) -> float:
    limit = history.setup.containers[container].limits.get(CPU, 0)
    # While pods come and go, their usage and their number are of different times.
    pods = [max(each) for each in zip(filled(history.ready), filled(history.desired), strict=True)]
    usage = zip(history.cpu.get(container, ()) if limit else (), pods, strict=False)
    runs = groupby((used or 0) >= NEAR_THE_LIMIT * limit * count > 0 for used, count in usage)
    lengths = [len([*run]) * history.step for is_near, run in runs if is_near]
    return sum(each for each in lengths if each >= _LEAST_SECONDS)
