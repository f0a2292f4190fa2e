"""What keeps the model from saying anything true about a scenario."""

from collections.abc import Iterator

from .._core.load import MEMORY
from .._core.units import MAX_REPLICAS
from .._scenario.checks import check_budget, check_containers, check_metric_names, check_requests, check_workload
from .._scenario.scenario import Scenario


def check_predictable(scenario: Scenario) -> Iterator[str]:
    if not scenario.autoscaler:
        yield "there is no HPA to predict: add -f with your manifests, or add `hpa` to the scenario"
    if scenario.workload.replicas > MAX_REPLICAS:
        yield f"the workload has {scenario.workload.replicas} replicas, above the model's {MAX_REPLICAS}: give fewer"
    yield from check_requests(scenario.autoscaler, scenario.pod, from_scenario=not scenario.is_from_manifests)
    yield from check_workload(scenario)
    yield from check_budget(scenario, scenario.pod)
    yield from check_containers(scenario.steps, scenario.pod)
    yield from check_metric_names(scenario.steps, scenario.autoscaler)
    if scenario.autoscaler and scenario.autoscaler.predates_own_tolerance and scenario.autoscaler.spec.tolerances:
        yield "an HPA has no `tolerance` of its own before Kubernetes 1.33: remove it, or raise model.kubernetes"
    limited = any(MEMORY in scenario.pod.limits_of(each) for each in scenario.pod.containers)
    for step in scenario.steps:
        if step.expect and (step.expect.requests or step.expect.recommendation):
            yield (
                f"step {step.name!r} expects `requests` or `recommendation`, and the model has no VPA to predict "
                "them: run it on a cluster"
            )
        if step.expect and step.expect.conditions.keys() - {"ScaledToZero"}:
            yield f"step {step.name!r} expects a condition that is not modelled: run it on a cluster"
        if "oom" in step.allow and limited:
            yield (
                f"step {step.name!r} allows an OOM kill, and the model does not predict kills or restarts: "
                "run it, or drop `oom`"
            )
