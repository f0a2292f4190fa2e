"""A decision as an event, with the figures that its reason is told from. The same for a real HPA and for the model."""

import math

from ..._core.events import HpaDecided
from ..._core.load import CPU
from ..._core.units import counted
from .arithmetic import Hpa
from .behavior import DOWN, UP, Policy, Rules
from .controller import Decision, MetricRead
from .proposal import within_tolerance
from .spec import HpaSpec


def decided_event(now: float, hpa: Hpa, decision: Decision) -> HpaDecided:
    event = HpaDecided(
        t=now,
        current=decision.current,
        replicas=decision.replicas,
        reason=decision.reason,
        proposal=decision.proposal,
        stabilized=decision.stabilized,
        window=decision.window,
        min_replicas=hpa.spec.min_replicas,
        max_replicas=hpa.spec.max_replicas,
    )
    if decision.reason in ("ScaleUpLimit", "ScaleDownLimit"):
        event.policy = _describe_policy(hpa.spec, decision)
    if decision.reads:
        read = decision.reads[decision.leading]
        event.resource = read.metric.load
        event.problem = read.problem
        if not read.problem:
            _add_figures(event, hpa, read)
    return event


def _add_figures(event: HpaDecided, hpa: Hpa, read: MetricRead) -> None:
    metric = read.metric
    target = hpa.target(metric)
    amount = target.amount
    unit = 1 if target.is_utilization or metric.load == CPU else 1000
    event.target_type = metric.source.target.type
    event.target = amount / unit
    event.is_total = metric.is_single_value
    event.pods = read.ready if target.is_value else read.pods
    if metric.is_single_value:
        event.value = read.usage / unit
        ratio = read.usage / amount
        event.exact = ratio * read.ready if target.is_value and event.current else ratio
        if not target.is_value:
            ratio = read.usage / (float(amount) * read.pods) if read.pods else math.inf
    else:
        mean = read.assumed_mean if read.unsampled else read.mean
        event.value = read.mean / unit
        event.unsampled = read.unsampled
        event.assumed = mean / unit if read.unsampled else None
        ratio = mean / amount
        event.exact = ratio * (read.pods + event.unsampled)
        event.sampled_from = read.sampled_from if math.isfinite(read.sampled_from) else None
        event.starting = read.starting
    if within_tolerance(target, ratio):
        down, up = hpa.tolerances()
        event.tolerance = up if ratio > 1 else down


def _describe_policy(spec: HpaSpec, decision: Decision) -> str:
    behavior = spec.behavior
    if not behavior:
        return f"an HPA with no `behavior` goes from {decision.current} to at most {decision.replicas} in one sync"
    is_up = decision.reason == "ScaleUpLimit"
    rules = Rules.of(UP, behavior.scale_up, 0) if is_up else Rules.of(DOWN, behavior.scale_down, 0)
    name = "scaleUp" if is_up else "scaleDown"
    if rules.select == "Disabled":
        return f"its {name} policy is Disabled"
    rates = [_describe_rate(each) for each in rules.policies]
    choice = f"the {'lesser' if rules.select == 'Min' else 'greater'} of " if len(rates) > 1 else ""
    return f"its {name} policy allows {choice}{' and '.join(rates)}, so {decision.replicas} for now"


def _describe_rate(policy: Policy) -> str:
    amount = f"{policy.value}%" if policy.type == "Percent" else counted(policy.value, "pod")
    return f"{amount} in {policy.period}s"
