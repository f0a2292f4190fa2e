"""A scenario as the engine's records. At time 0 its autoscalers remember nothing, as on the target `k8s`."""

import math
from dataclasses import replace
from random import Random

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.pods import to_milli
from .._autoscaling.hpa.spec import HpaSpec, Metric
from .._autoscaling.hpa.sync import hpa_state
from .._autoscaling.keda.operator_state import operator_state
from .._core.load import CPU, EXTERNAL, MEMORY
from .._core.tally import Tally
from .._scenario.scenario import Scenario
from .._workload.queue.state import Queue
from .._workload.template import PodTemplate
from .engine.load import Load, Source
from .engine.pods import Pods
from .engine.sample_times import draw_time, sample_times
from .engine.state import Count, Input, State, Yardstick
from .engine.usage import WHOLE_POD, Size, server_of

# On exact periods, every sample of a trace would meet the same delay, and one seed's luck would last for a week.
DRIFT = 1.001
_SCRAPE_DRIFT = 1.0003
_RACE_SECONDS = 0.1  # between making an HPA and sending the first load, either way round
_SHORTEST_SYNC, _LONGEST_SYNC = 0.01, 0.2  # as recorded on a quiet node and on a busy one. Most are short
_SOONEST_START, _USUAL_START = 1.5, 2.0  # of our own pods, as recorded
_NO_HPA = Hpa(HpaSpec.model_construct(min_replicas=0, max_replicas=0, metrics=[]))


def resources_of(scenario: Scenario) -> list[str]:
    """Name the load's sources, in the engine's order."""
    keda = scenario.autoscalers.keda
    driven = [resource for step in scenario.steps for resource in step.sent_shapes]
    read = [metric.load for metric in _metrics(scenario) if not (keda and metric.external)]
    polled = [trigger.load for trigger in keda.driven] if keda else []
    return [*dict.fromkeys([CPU, MEMORY, *driven, *read, *polled])]


def initial_state(scenario: Scenario, period: float, seed: int, phases: Random) -> State:
    timings = scenario.timings
    keda = scenario.autoscalers.keda
    resources = resources_of(scenario)
    replicas = scenario.workload.replicas
    sync_period = timings.sync_period * DRIFT
    times = sample_times(seed, sync_period, timings.metrics_resolution * _SCRAPE_DRIFT, timings.pod_start)
    # KEDA polls as soon as the ScaledObject is there, which is just after the first tick. It then makes the HPA.
    first_poll = draw_time(phases, 0.1, 2.0) if keda else math.inf
    if scenario.has_new_hpa:
        # A controller syncs a period after an HPA was made, and a period after each sync has ended.
        # So the syncs fall on the run's ticks at first, and then ever later.
        sync_period = timings.sync_period + _draw_sync_length(phases)
        made_at = first_poll if keda else draw_time(phases, -_RACE_SECONDS, _RACE_SECONDS)
        times = replace(times, first_sync=made_at + sync_period)
    syncs = scenario.autoscaler and not (keda and keda.spec.is_paused)
    sources = [Source(each in (CPU, MEMORY), each.startswith(EXTERNAL)) for each in resources]
    triggers = keda.triggers.values() if keda else ()
    return State(
        pods=_pods(scenario, phases),
        sizes=[size_of(scenario, scenario.pod)],
        load=Load(period, times.reach + 1, sources, queue=Queue(luck=Random(f"queue {seed}").random())),
        times=times,
        yardsticks=[Yardstick() for _ in resources],
        hpa=hpa_state(scenario.autoscaler or _NO_HPA),
        inputs=[_input(scenario, metric, resources) for metric in _metrics(scenario)],
        sync_period=sync_period,
        next_sync=times.first_sync if syncs else math.inf,
        keda=operator_state(keda),
        trigger_sources=[-1 if each.window else resources.index(each.load) for each in triggers],
        polled=[math.nan] * len(keda.served) if keda else [],
        polling_interval=keda.spec.polling_interval * DRIFT if keda else math.inf,
        next_poll=first_poll,
        counts=[Count(0.0, replicas)],
        tally=Tally(peak=replicas),
    )


def _draw_sync_length(phases: Random) -> float:
    """Draw how long one sync takes, evenly on a logarithmic scale."""
    return round(_SHORTEST_SYNC * math.pow(_LONGEST_SYNC / _SHORTEST_SYNC, phases.random()), 6)


def size_of(scenario: Scenario, pod: PodTemplate) -> Size:
    requests = pod.requests_seen_by_hpa()
    return Size(
        cpu=[server_of(pod, each, CPU) for each in pod.containers],
        memory=[server_of(pod, each, MEMORY) for each in pod.containers],
        requests=[to_milli(each.load, requests.get((each.container, each.load), 0)) for each in _metrics(scenario)],
    )


def _metrics(scenario: Scenario) -> list[Metric]:
    return scenario.hpa.metrics if scenario.hpa else []


def _pods(scenario: Scenario, phases: Random) -> Pods:
    workload = scenario.workload
    pod_start = scenario.timings.pod_start
    if scenario.pod_start_varies:
        pod_start = round(phases.triangular(_SOONEST_START, pod_start, _USUAL_START), 1)
    return Pods(
        limits=workload.strategy.limits,
        pod_start=pod_start,
        ready_after=pod_start if scenario.ready_at_once else max(pod_start, workload.ready_after),
        min_ready=workload.strategy.min_ready,
        startup_seconds=scenario.pod.default.startup_seconds,
        nodes=scenario.timings.nodes(workload.replicas),
        desired=workload.replicas,
    )


def _input(scenario: Scenario, metric: Metric, resources: list[str]) -> Input:
    keda = scenario.autoscalers.keda
    if keda and metric.external:
        return Input(source=-1, served=[*keda.served].index(metric.load), container=WHOLE_POD)
    names = [each.name for each in scenario.pod.containers]
    container = names.index(metric.container) if metric.container else WHOLE_POD
    return Input(source=resources.index(metric.load), served=-1, container=container)
