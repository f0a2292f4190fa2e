"""The one loop that moves time: the load turns, pods change, the HPA syncs and KEDA polls."""

import math

from ..._autoscaling.hpa.pods import in_thousandths
from ..._autoscaling.hpa.sync import PodCounts, Problem, reads_metrics_at, sync
from ..._autoscaling.keda.operator_rules import poll, serve
from ..._core.compilable import compilable, compilable_apart
from ..._core.tally import add_count
from ..._core.units import MAX_REPLICAS
from ..._workload.queue.state import keeps_up
from .load import follow_pods, share_out, turn
from .pods import change_pods, reconcile
from .sampling import sample_containers, take_census
from .scoring import score
from .state import Actor, Count, Input, Severity, State


@compilable_apart
def advance(state: State, until: float) -> int:
    """Go on to `until`, or to the first event that the watch wants. Give its severity."""
    load = state.load
    pods = state.pods
    while True:
        state.actor = Actor.NOBODY
        pods.events.clear()
        # Only now that time is about to pass is it known what the load and the pods of this moment are.
        if state.now < until and (load.is_stale or load.next_turn <= state.now):
            score(state)
            if load.has_queue:
                follow_pods(load, pods, state.now)
            is_tick = load.next_turn <= state.now
            if is_tick:
                turn(load)
            share_out(load, pods, state.sizes, state.now)
            if load.is_held_back and state.watch.load_must_fit:
                return Severity.TROUBLE.value
            if is_tick and backlog_needs_judging(state):
                return Severity.TROUBLE.value
        state.now = max(state.now, min(until, load.next_turn, pods.next_change, state.next_sync, state.next_poll))
        if pods.next_change <= state.now:
            severity = _change_pods(state)
        elif state.next_sync <= state.now:
            severity = _sync(state)
        elif state.next_poll <= state.now:
            severity = _poll(state)
        else:
            severity = Severity.NONE
            if state.now >= until:
                if state.now >= state.next_vpa_sample:
                    sample_containers(state)
                score(state)
                return severity.value
        if severity >= state.watch.wanted:
            score(state)
            return severity.value


@compilable
def backlog_needs_judging(state: State) -> bool:
    waiting = state.load.queue.line.waiting
    return waiting > state.watch.most_waiting or (waiting <= state.watch.awaited_backlog and keeps_up(state.load.queue))


@compilable
def _change_pods(state: State) -> Severity:
    score(state)
    change_pods(state.pods, state.now)
    state.load.is_stale = True
    return Severity.CHANGE


@compilable_apart
def _sync(state: State) -> Severity:
    pods = state.pods
    hpa = state.hpa
    state.syncs += 1
    state.next_sync = state.times.first_sync + state.syncs * state.sync_period
    _begin_turn(state, Actor.HPA)
    fell_back = state.keda.falls_back
    if reads_metrics_at(hpa, pods.desired):
        _read_metrics(state)
    before = state.sync
    state.synced_at = state.now
    counts = state.synced_pods = PodCounts(pods.count, pods.count, pods.ready)
    decided = state.sync = sync(hpa, state.now, pods.desired, counts)
    severity = Severity.NONE
    if decided != before:
        severity = Severity.READING
    if state.keda.falls_back != fell_back:
        severity = Severity.CHANGE
    for index in range(len(hpa.metrics) if decided.leading >= 0 else 0):
        metric = hpa.metrics[index]
        amount = metric.value if metric.is_single_value else float(metric.census.usage)
        counted = pods.count if metric.is_single_value else metric.census.measured
        is_read = metric.problem == Problem.NONE
        severity = _greater(severity, _note_reading(state.inputs[index], amount if is_read else math.nan, counted))
    return _greater(severity, _scale(state, decided.replicas))


@compilable
def _read_metrics(state: State) -> None:
    if state.trigger_sources:
        _connect_triggers(state)
        serve(state.keda, state.pods.desired, state.pods.ready)
    for index in range(len(state.inputs)):
        metric = state.hpa.metrics[index]
        given = state.inputs[index]
        if given.served >= 0:
            value = state.keda.values[given.served]
        elif state.load.sources[given.source].is_external:
            source = state.load.sources[given.source]
            value = math.nan if source.is_failing else source.level
        else:
            # An Object metric is the sum of the pods' gauges.
            total = take_census(state, index)
            value = total if metric.is_single_value and metric.census.measured else math.nan
        metric.value = value if math.isnan(value) else float(in_thousandths(value, False))


@compilable_apart
def _poll(state: State) -> Severity:
    count = state.pods.desired
    state.next_poll = state.now + state.polling_interval
    _begin_turn(state, Actor.KEDA)
    fell_back = state.keda.falls_back
    before = state.poll
    _connect_triggers(state)
    polled = state.poll = poll(state.keda, state.now, count, state.pods.ready)
    has_changed = before.replicas < 0 or polled.active != before.active or state.keda.falls_back != fell_back
    severity = Severity.READING if polled != before else Severity.NONE
    for index in range(len(state.polled)):
        if _differ(state.keda.values[index], state.polled[index]):
            state.polled[index] = state.keda.values[index]
            severity = Severity.READING
    if has_changed:
        severity = Severity.CHANGE
    if not (count and polled.replicas):  # then the HPA reads nothing, and these values stand for its own
        for given in state.inputs:
            if given.served >= 0:
                severity = _greater(severity, _note_reading(given, state.keda.values[given.served], -1))
    return _greater(severity, _scale(state, polled.replicas))


@compilable
def _connect_triggers(state: State) -> None:
    for index in range(len(state.trigger_sources)):
        if state.trigger_sources[index] >= 0:
            source = state.load.sources[state.trigger_sources[index]]
            trigger = state.keda.triggers[index]
            trigger.level = source.level
            trigger.is_failing = source.is_failing
            trigger.is_unreachable = source.is_unreachable


@compilable
def _begin_turn(state: State, actor: Actor) -> None:
    state.actor = actor
    state.desired_before = state.pods.desired


@compilable
def _note_reading(last: Input, amount: float, pods: int) -> Severity:
    severity = Severity.NONE
    if math.isnan(amount) != math.isnan(last.amount):
        severity = Severity.TROUBLE
    elif pods != last.pods or _differ(amount, last.amount):
        severity = Severity.READING
    last.amount = amount
    last.pods = pods
    return severity


@compilable
def _scale(state: State, count: int) -> Severity:
    pods = state.pods
    if state.keda.has_overflowed or count > MAX_REPLICAS:
        return Severity.TROUBLE  # the caller refuses to go on
    if count == pods.desired:
        return Severity.NONE
    score(state)
    add_count(state.tally, pods.desired, count)
    state.counts.append(Count(state.now, count))
    # With no pod, there is less to be read. That ends a blind spell, or begins one.
    is_trouble = not (count and pods.desired) and _is_blind(state)
    pods.desired = count
    reconcile(pods, state.now)
    state.load.is_stale = True
    return Severity.TROUBLE if is_trouble or not state.watch.least <= count <= state.watch.most else Severity.CHANGE


@compilable
def _is_blind(state: State) -> bool:
    for given in state.inputs:  # noqa: SIM110 (numba has no generators)
        if math.isnan(given.amount):
            return True
    return False


@compilable
def _differ(one: float, other: float) -> bool:
    return one != other and not (math.isnan(one) and math.isnan(other))


@compilable
def _greater(one: Severity, other: Severity) -> Severity:
    return one if one >= other else other
