"""What keeps the model from saying anything true about a scenario."""

from collections.abc import Iterator

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.pods import to_milli
from .._autoscaling.vpa.spec import VpaSpec
from .._core.load import label
from .._core.units import MAX_REPLICAS, format_amount
from .._scenario.checks import check_budget, check_containers, check_load_is_read
from .._scenario.scenario import Scenario
from .._scenario.shapes import ForReplicas, Line
from .._scenario.workload_checks import check_workload
from .._workload.template import PodTemplate


def check_predictable(scenario: Scenario) -> Iterator[str]:
    hpa = scenario.autoscaler
    keda = scenario.autoscalers.keda
    vpa = scenario.autoscalers.vpa
    if not scenario.autoscalers:
        yield "there is no autoscaler to predict: add -f with your manifests, or add `hpa`, `keda` or `vpa`"
    if keda and keda.has_cron and scenario.started_at is None:
        yield "a cron trigger goes by the clock: say when the run begins, as in `started_at: 2026-03-02T07:00:00Z`"
    if vpa:
        yield from _check_vpa(vpa, scenario.pod)
    if scenario.workload.replicas > MAX_REPLICAS:
        yield f"the workload has {scenario.workload.replicas} replicas, above the model's {MAX_REPLICAS}: give fewer"
    if hpa:
        yield from _check_sums(scenario, hpa)
    yield from check_workload(scenario)
    yield from check_budget(scenario, scenario.pod, has_vpa=bool(vpa))
    yield from check_containers(scenario.steps, scenario.pod)
    yield from check_load_is_read(scenario.steps, hpa, has_vpa=bool(vpa), has_budget=bool(scenario.budget.bounds))
    for step in scenario.steps:
        expected = step.expect
        if not expected:
            continue
        if expected.concerns_vpa and not vpa:
            yield f"step {step.name!r} expects `requests` or `recommendation`, and there is no VPA: add one"
        if expected.settled and vpa and not scenario.hpa:
            yield f"step {step.name!r} expects `settled`, which is about an HPA's reading: add an HPA, or drop it"
        if expected.conditions.keys() - ({"ScaledToZero"} if scenario.hpa and not keda else set()):
            yield f"step {step.name!r} expects a condition that is not modelled: run it on a cluster"


def _check_sums(scenario: Scenario, hpa: Hpa) -> Iterator[str]:
    """Refuse what would overflow an HPA's sum over its pods, which is in thousandths. A rollout may double the pods."""
    pods = max(2 * min(hpa.spec.max_replicas, MAX_REPLICAS), 100)
    for metric in (each for each in hpa.spec.metrics if not each.external):
        amounts = [hpa.request(metric) or 0, hpa.target_per_pod(metric), hpa.baseline(metric)]
        for shape in (step.shapes.get(metric.load) for step in scenario.steps if step.per_replica):
            ends = [shape.start, shape.end] if isinstance(shape, Line) else [shape.peak] if shape else []
            amounts += [abs(each) for each in ends if not isinstance(each, ForReplicas)]
        if to_milli(metric.load, max(amounts)) * pods >= 2**62:
            most = format_amount(metric.load, max(amounts))
            yield f"{label(metric.load)} of {most} a pod is more than an HPA can add up: lower it, or maxReplicas"


def _check_vpa(vpa: VpaSpec, pod: PodTemplate) -> Iterator[str]:
    unmodelled = {
        "`startupBoost`": vpa.boosts_startup,
        "a recommender of another name": any(each.name != "default" for each in vpa.recommenders or ()),
        "a VPA on pod-level resources": pod.requests or pod.limits,
    }
    yield from (
        f"{what} is not modelled: drop it, or run this on a cluster" for what, used in unmodelled.items() if used
    )
