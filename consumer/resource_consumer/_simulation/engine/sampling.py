"""The pods as the metrics APIs show them."""

import math

from ..._autoscaling.hpa.pods import (
    CPU_INITIALIZATION,
    READINESS_DELAY,
    Kind,
    Readiness,
    Sample,
    classify,
    count_pods,
)
from ..._autoscaling.hpa.proposal import clear_census
from ..._core.compilable import compilable
from .load import CPU_SOURCE, MEMORY_SOURCE
from .pods import Batch, is_pending
from .sample_times import (
    SCHEDULES,
    Scrape,
    Window,
    early_window,
    served_scrape,
    soonest_second_reading,
    usual_window,
)
from .state import State
from .usage import mean_usage, share_at, usage_at


@compilable
def take_census(state: State, metric: int) -> float:
    """Count the pods for the HPA's metric of that index. Give the sum of the samples that count."""
    clear_census(state.hpa.metrics[metric].census)
    batches = state.pods.batches
    scrape = served_scrape(state.times, state.now)
    total = 0.0
    position = alike = 0
    for batch in batches:
        # No sample can tell the oldest pods apart, so they are counted as one batch.
        if position == alike and batch.size == batches[0].size and usual_from(state, batch) <= scrape.since:
            alike += batch.count
        else:
            total += _count_batch(state, metric, scrape, batch, position, batch.count)
        position += batch.count
    if alike:
        total += _count_batch(state, metric, scrape, batches[0], 0, alike)
    return total


@compilable
def usual_from(state: State, batch: Batch) -> float:
    """Give the time from which a sample shows nothing of the batch's start."""
    return max(batch.loaded_at, batch.startup_ends_at, soonest_second_reading(state.times, batch.created_at))


@compilable
def window_of(state: State, source: int, scrape: Scrape, batch: Batch, schedule: int) -> Window:
    window = usual_window(state.times, scrape, schedule)
    # A gauge does not come by way of the kubelet, and needs only one reading.
    if source > MEMORY_SOURCE or window.start >= usual_from(state, batch):
        return window
    return early_window(state.times, scrape, schedule, batch.created_at)


@compilable
def take_sample(state: State, source: int, container: int, batch: Batch, window: Window) -> Sample:
    """CPU is a mean over the window. Anything else is as it was at its end."""
    shares = state.load.sources[source].shares
    end = window.end
    if math.isnan(end):
        value = math.nan
    elif source == CPU_SOURCE:
        value = mean_usage(state.sizes[batch.size].cpu, container, shares, batch, window)
    elif source == MEMORY_SOURCE:
        value = usage_at(state.sizes[batch.size].memory, container, share_at(shares, end), batch, end)
    else:
        value = share_at(shares, end).amount if end >= batch.loaded_at else math.nan
    return Sample(value, end, end - window.start)


@compilable
def _count_batch(state: State, metric: int, scrape: Scrape, batch: Batch, position: int, count: int) -> float:
    """Count that many pods like the batch's. A pod's schedule follows from its position among all."""
    source = state.inputs[metric].source
    container = state.inputs[metric].container
    census = state.hpa.metrics[metric].census
    request = state.sizes[batch.size].requests[metric]
    is_cpu = source == CPU_SOURCE
    changed_at = batch.ready_at if batch.is_ready else batch.created_at
    readiness = Readiness(is_pending(state.pods, batch, state.now), batch.is_ready, batch.born_at, changed_at)
    # Where nothing has changed since the oldest window began, all windows show the same.
    is_steady = max(usual_from(state, batch), state.load.sources[source].shares[-1].start) <= scrape.since
    schedules = 1 if is_steady or readiness.is_pending else min(count, SCHEDULES)
    each, more = divmod(count, schedules)
    total = 0.0
    for turn in range(schedules):
        pods = each + 1 if turn < more else each
        window = window_of(state, source, scrape, batch, (position + turn) % SCHEDULES)
        sample = take_sample(state, source, container, batch, window)
        kind = classify(state.now, readiness, sample, is_cpu, CPU_INITIALIZATION, READINESS_DELAY)
        count_pods(census, kind, pods, sample, is_cpu, request)
        if kind == Kind.MEASURED:
            total += pods * sample.value
            if window.start < batch.startup_ends_at:
                census.starting += pods
    return total
