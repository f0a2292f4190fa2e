"""Whether a scenario fits its pods, be they real or modelled. Each problem names its cause and its fix."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.keda.scaled_object import KedaHpa
from .._autoscaling.vpa.spec import VpaSpec
from .._core.load import CPU, EXTERNAL, MEMORY, label
from .._core.units import format_amount
from .._errors import ConfigError
from .._workload.replacement import Strategy
from .._workload.template import PodTemplate
from .budget import QUEUE_SCORES, VPA_SCORES
from .scenario import Scenario
from .shapes import highest
from .steps import Step

_SET_CAPACITY = "set workload.capacity"


def refuse(problems: Iterable[str]) -> None:
    if found := dict.fromkeys(problems):
        raise ConfigError("\n".join(found))


def check_containers(steps: Sequence[Step], pod: PodTemplate) -> Iterator[str]:
    for step in steps:
        container = pod.find(step.container)
        if not container:
            yield _no_such_container(f"step {step.name!r}", step.container, pod)
        elif container is not pod.default and container.port == pod.default.port:
            yield (
                f"step {step.name!r} names container {container.name}, but port {container.port} is "
                f"{pod.default.name}'s, which would take the load: run a consumer in it, with a --port of its own"
            )


def check_limits(
    steps: Sequence[Step], pod: PodTemplate, most_replicas: int | None, vpa: VpaSpec | None = None
) -> Iterator[str]:
    """Find the loads that the pods' limits cannot hold. `most_replicas` is None if nothing says how many may be."""
    for step in steps:
        container = pod.find(step.container)
        replicas = 1 if step.per_replica else most_replicas
        if not container or replicas is None or "saturation" in step.allow:
            continue
        for resource, limit in pod.limits_of(container).items():
            if resource not in step.shapes or (resource == MEMORY and "oom" in step.allow):
                continue
            if vpa and vpa.raises_limit(container.name, resource):
                continue
            baseline = container.baseline.get(resource, 0)
            level = highest(step.shapes[resource])
            if level > (limit - baseline) * replicas:
                each = "each replica is" if replicas == 1 else f"at most {replicas} replicas are each"
                less = ", less the baseline" if baseline else ""
                yield (
                    f"step {step.name!r} asks for {format_amount(resource, level)} of {resource}, "
                    f"and {each} limited to {format_amount(resource, limit)}{less}: "
                    "raise the limit or the replicas, ask for less, or add `allow: [saturation]`"
                )


def check_budget(scenario: Scenario, pod: PodTemplate | None, *, has_vpa: bool) -> Iterator[str]:
    """Find the bounds on scores that the run would not have. Such a bound could never fail."""
    bounds = scenario.budget.bounds
    queue = scenario.workload.queue
    if queue and scenario.budget.bounds_overload:
        yield "with a queue, work waits and nothing is overloaded: in the budget, bound `longest_wait` or `dropped`"
        return
    of_queue = bounds.keys() & QUEUE_SCORES
    if of_queue and not queue:
        key = min(of_queue).removesuffix("_seconds")
        yield f"the budget bounds {key}, which is scored only with a queue: add workload.queue, or drop the bound"
    if queue and "dropped" in bounds and not queue.timeout:
        yield "the budget bounds dropped, and a queue with no `timeout` drops nothing: add one, or drop the bound"
    pods = {name: scenario.describe_pod(0, pod, name) for name in {step.container for step in scenario.steps}}
    driven = {resource: pods[step.container] for step in scenario.steps for resource in step.shapes}
    if scenario.budget.bounds_overload and not any(resource in each.capacity for resource, each in driven.items()):
        loads = " or ".join(map(label, driven)) or "any load"
        yield f"the budget bounds overload, and nothing says how much {loads} a pod can serve: {_SET_CAPACITY}"
    elif scenario.budget.bounds_overload and pod:
        for resource, each in driven.items():
            if resource in each.baseline and resource in pod.default.requests and resource not in each.capacity:
                yield f"the baseline's {resource} takes a pod's whole request and leaves no capacity: {_SET_CAPACITY}"
    of_vpa = bounds.keys() & VPA_SCORES
    if of_vpa and not has_vpa:
        yield f"the budget bounds {min(of_vpa)}, which is scored only under a VPA: add one, or drop the bound"
    if driven:
        yield from _check_capacity_is_driven(scenario, driven)
    yield from _check_cost(scenario, pod)
    for resource in (CPU, MEMORY):
        known = any(each.requests.get(resource) and resource in {*driven, *each.baseline} for each in pods.values())
        if f"{resource}_slack" in bounds and not known:
            yield f"the budget bounds {resource}_slack, which needs a request and a load of {resource}: add them"


def _check_capacity_is_driven(scenario: Scenario, driven: Collection[str]) -> Iterator[str]:
    given = scenario.workload.capacity.levels if scenario.workload.capacity else {}
    loads = ", ".join(f"{label(key)} under `{_section(key)}`" for key in driven if key not in (CPU, MEMORY))
    fix = f"write {loads}" if loads else "drop it"
    for resource in sorted(given.keys() - {CPU, MEMORY, *driven}):
        yield f"workload.capacity has {label(resource)} under `{_section(resource)}`, and no step drives that: {fix}"


def _check_cost(scenario: Scenario, pod: PodTemplate | None) -> Iterator[str]:
    bounds = scenario.budget.bounds
    reserved = pod.reserved if pod else {}
    for key, resource in (("core_hours", CPU), ("gib_hours", MEMORY)):
        if key in bounds and resource not in reserved:
            yield f"the budget bounds {key}, and the pods request no {resource}: add a request, or drop the bound"
    if "cost" in bounds and not scenario.price:
        yield "the budget bounds cost, and nothing has a price: add one, as in `price: {cpu: 0.04, memory: 0.005}`"
    elif "cost" in bounds and not any(getattr(scenario.price, resource) for resource in reserved):
        yield "the budget bounds cost, and the pods request nothing that has a price: add requests, or drop the bound"


def check_rollouts(steps: Sequence[Step], kind: str, strategy: Strategy) -> Iterator[str]:
    for step in steps:
        if step.rollout and not strategy.can_roll_out:
            yield f"step {step.name!r} has `rollout`, and this {kind} does not replace its pods by itself: use `kill`"


def check_load_is_read(
    steps: Sequence[Step], hpa: Hpa | None, *, has_vpa: bool, has_budget: bool = False
) -> Iterator[str]:
    """Find the autoscalers that read none of the load. They would keep any hold, bound or budget."""
    hpa = hpa.by_source() if hpa else None
    if misnamed := [*_check_metric_names(steps, hpa)]:
        yield from misnamed
        return
    expected = [step.expect for step in steps if step.expect and "other_load" not in step.allow]
    has_budget = has_budget and not all("other_load" in step.allow for step in steps)
    driven = {resource for step in steps for resource in (*step.shapes, *step.absent)}
    if hpa and (any(each.rests_on_hpa for each in expected) or (has_budget and not has_vpa)):
        read = {metric.load for metric in hpa.spec.metrics}
        if not read & _exercised(driven, hpa):
            yield _reads_none_of("the ScaledObject" if isinstance(hpa, KedaHpa) else "the HPA", read, driven)
        elif not isinstance(hpa, KedaHpa) and not read & {CPU, MEMORY}:
            yield from _check_blind_steps(steps, read)
    if has_vpa and driven and not driven & {CPU, MEMORY}:
        is_read_by_hpa = hpa and any(metric.load in driven for metric in hpa.spec.metrics)
        if (has_budget or any(each.concerns_vpa for each in expected)) and not is_read_by_hpa:
            yield _reads_none_of("the VPA", {CPU, MEMORY}, driven)


def _check_blind_steps(steps: Sequence[Step], read: set[str]) -> Iterator[str]:
    """Find the steps that set none of the HPA's metrics. Unlike CPU or a trigger, those exist only once set."""
    for step in steps:
        is_judged = step.expect and step.expect.concerns_count and "other_load" not in step.allow
        if is_judged and step.shapes and not read & {*step.shapes, *step.absent}:
            yield f"in step {step.name!r}, {_reads_none_of('the HPA', read, {*step.shapes})}"


def _exercised(driven: set[str], hpa: Hpa) -> set[str]:
    """Return the loads that the scenario puts to the test. With no load at all, it tests how the workload idles."""
    found = set(driven or (CPU, MEMORY))
    if hpa.pod:
        for container in hpa.pod.containers:
            found |= {*container.baseline, *container.startup}
    if isinstance(hpa, KedaHpa) and (hpa.keda.has_cron or not driven):
        found |= {metric.load for metric in hpa.spec.metrics}
    return found


def _reads_none_of(who: str, read: set[str], driven: set[str]) -> str:
    reads = " and ".join(sorted(map(label, read)))
    drives = " and ".join(sorted(map(label, driven))) or "nothing"
    return (
        f"{who} reads {reads}, and the load is {drives}, so the result would say nothing of it: "
        "drive what it reads or, if something else does, add `allow: [other_load]`"
    )


def _check_metric_names(steps: Sequence[Step], hpa: Hpa | None) -> Iterator[str]:
    read = {metric.load for metric in hpa.spec.metrics} if hpa else set()
    driven = {resource for step in steps for resource in step.shapes}
    if isinstance(hpa, KedaHpa):
        triggers = {each.load: each.name for each in hpa.keda.driven}
        unknown = sorted(each for each in driven - triggers.keys() if each.startswith(EXTERNAL))
        if triggers:
            for resource in unknown:
                names = ", ".join(triggers.values())
                yield f"no trigger that takes a value is called {label(resource)}: use one of {names}"
        elif unknown:
            yield "a step sets `external`, and none of this ScaledObject's triggers takes a value from the run: drop it"
    undriven = {_bare_name(resource): resource for resource in read - driven}
    for resource in driven - read:
        if meant := undriven.get(_bare_name(resource)):
            yield f"no HPA metric reads {label(resource)}: did you mean {label(meant)}, under `{_section(meant)}`?"


def _bare_name(resource: str) -> str:
    return re.sub("[-_.]", "", label(resource)).lower()


def _section(resource: str) -> str:
    return "external" if resource.startswith(EXTERNAL) else "metrics"


def _no_such_container(who: str, name: str, pod: PodTemplate) -> str:
    return f"{who} names container {name!r}, which the pods do not have: use one of {pod.names}"
