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
from ..._core.compilable import compilable, compilable_apart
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
from .state import ContainerSample, State
from .usage import IDLE_CPU, Span, pod_usage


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
        if position == alike and batch.size == batches[0].size and _usual_from(state, batch) <= scrape.since:
            alike += batch.count
        else:
            total += _count_batch(state, metric, scrape, batch, position)
        position += batch.count
    if alike:
        total += _count_settled(state, metric, scrape, alike)
    return total


@compilable_apart
def sample_containers(state: State) -> None:
    scrape = served_scrape(state.times, state.now)
    state.vpa_samples.clear()
    for index in range(len(state.pods.batches)):
        batch = state.pods.batches[index]
        schedule = 0 if _usual_from(state, batch) <= scrape.since else batch.number % SCHEDULES
        window = _window_of(state, CPU_SOURCE, scrape, batch, schedule)
        for container in range(len(state.sizes[batch.size].cpu)):
            _find_spans(state, CPU_SOURCE, container, batch, scrape)
            cpu = _take_sample(state.spans, window, True).value
            _find_spans(state, MEMORY_SOURCE, container, batch, scrape)
            memory = _take_sample(state.spans, window, False).value
            state.vpa_samples.append(ContainerSample(index, container, window.end, cpu, memory))


@compilable
def _usual_from(state: State, batch: Batch) -> float:
    """Give the time from which a sample shows nothing of the batch's start."""
    return max(batch.loaded_at, batch.startup_ends_at, soonest_second_reading(state.times, batch.created_at))


@compilable
def _find_spans(state: State, source: int, container: int, batch: Batch, scrape: Scrape) -> None:
    """Work out what the batch's pods have used, for as far back as a sample of that scrape can see."""
    shares = state.load.sources[source].shares
    size = state.sizes[batch.size]
    since = scrape.since if _usual_from(state, batch) <= scrape.since else state.now - state.times.reach
    index = len(shares) - 1
    end = scrape.time
    state.spans.clear()
    while end > since:
        while shares[index].start >= end:
            index -= 1
        share = shares[index]
        start = share.start
        if start < batch.loaded_at < end:
            start = batch.loaded_at
        if start < batch.startup_ends_at < end:
            start = batch.startup_ends_at
        has_load = start >= batch.loaded_at
        if source > MEMORY_SOURCE:
            used = share.amount if has_load else math.nan  # a gauge
        else:
            servers = size.cpu if source == CPU_SOURCE else size.memory
            used = pod_usage(servers, container, share, has_load, start < batch.startup_ends_at)
        state.spans.append(Span(start, end, used))
        end = start


@compilable
def _window_of(state: State, source: int, scrape: Scrape, batch: Batch, schedule: int) -> Window:
    if not batch.is_scheduled:
        return Window(math.nan, math.nan)
    window = usual_window(state.times, scrape, schedule)
    # A gauge does not come by way of the kubelet, and needs only one reading.
    if source > MEMORY_SOURCE or window.start >= _usual_from(state, batch):
        return window
    return early_window(state.times, scrape, schedule, batch.created_at)


@compilable
def _take_sample(spans: list[Span], window: Window, is_cpu: bool) -> Sample:
    """CPU is a mean over the window. Anything else is as it was at its end."""
    start, end = window
    if is_cpu:
        used = 0.0
        for span in spans:
            overlap = (span.end if span.end < end else end) - (span.start if span.start > start else start)
            used += span.usage * (overlap if overlap > 0 else 0.0)
        return Sample(used / (end - start), end, end - start)
    for span in spans:
        if span.start <= end:
            return Sample(span.usage, end, end - start)
    return Sample(math.nan, end, math.nan)


@compilable
def _sample_for_hpa(state: State, window: Window, is_cpu: bool) -> Sample:
    sample = _take_sample(state.spans, window, is_cpu)
    if is_cpu and sample.value > IDLE_CPU:
        return Sample(sample.value + state.times.cpu_error, sample.time, sample.window)
    return sample


@compilable
def _count_settled(state: State, metric: int, scrape: Scrape, count: int) -> float:
    """Count the oldest pods, which are like the first batch's. They are ready, so any sample of theirs counts."""
    source = state.inputs[metric].source
    batch = state.pods.batches[0]
    census = state.hpa.metrics[metric].census
    request = state.sizes[batch.size].requests[metric]
    is_cpu = source == CPU_SOURCE
    _find_spans(state, source, state.inputs[metric].container, batch, scrape)
    are_alike = len(state.spans) == 1  # their usage has stayed the same, so the times of their samples do not matter
    total = 0.0
    for schedule in range(1 if are_alike else min(count, SCHEDULES)):
        pods = count if are_alike else _on_schedule(count, schedule)
        sample = _sample_for_hpa(state, usual_window(state.times, scrape, schedule), is_cpu)
        if math.isnan(sample.value):
            count_pods(census, Kind.MISSING, pods, sample, is_cpu, request)
        else:
            count_pods(census, Kind.MEASURED, pods, sample, is_cpu, request)
            total += pods * sample.value
    return total


@compilable_apart
def _count_batch(state: State, metric: int, scrape: Scrape, batch: Batch, position: int) -> float:
    """Count any pods. Their schedules follow from their position among all."""
    source = state.inputs[metric].source
    census = state.hpa.metrics[metric].census
    request = state.sizes[batch.size].requests[metric]
    is_cpu = source == CPU_SOURCE
    changed_at = batch.ready_at if batch.is_ready else batch.created_at
    readiness = Readiness(is_pending(state.pods, batch, state.now), batch.is_ready, batch.born_at, changed_at)
    _find_spans(state, source, state.inputs[metric].container, batch, scrape)
    total = 0.0
    for turn in range(min(batch.count, SCHEDULES)):
        pods = _on_schedule(batch.count, turn)
        window = _window_of(state, source, scrape, batch, (position + turn) % SCHEDULES)
        sample = _sample_for_hpa(state, window, is_cpu)
        kind = classify(state.now, readiness, sample, is_cpu, CPU_INITIALIZATION, READINESS_DELAY)
        count_pods(census, kind, pods, sample, is_cpu, request)
        if kind == Kind.MEASURED:
            total += pods * sample.value
            if window.start < batch.startup_ends_at:
                census.starting += pods
    return total


@compilable
def _on_schedule(pods: int, turn: int) -> int:
    """Give how many of that many pods in a row have the same schedule as the one in that turn."""
    return (pods - turn + SCHEDULES - 1) // SCHEDULES
