"""Scenarios with a queue that `make queues` runs with real workers, and `plan` set against those recordings.

`python -m tests.consumer.queue_cases FILE` prints the figures.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

from resource_consumer._run.folded_run import FoldedRun
from resource_consumer._run.options import RunOptions
from resource_consumer._run.prediction import Prediction
from resource_consumer._scenario.reader import read_scenario

RECORDED = Path(__file__).parent / "data/real-queues.jsonl"
TESTBED = {"sync_period": "15s", "metrics_resolution": "5s", "pod_start": "2s"}
SLOW = 1.0  # seconds, for a request


def on_redis(queue, steps, *, target, most=8, least=0, window=60, ready_after=0):
    behavior = {"scaleDown": {"stabilizationWindowSeconds": window}}
    keda = {"minReplicaCount": least, "maxReplicaCount": most, "pollingInterval": 10, "cooldownPeriod": 60}
    keda["advanced"] = {"horizontalPodAutoscalerConfig": {"behavior": behavior}}
    keda["triggers"] = [{"type": "redis", "metadata": {"listLength": str(target)}}]
    workload = {"replicas": least, "queue": queue}
    if ready_after:
        workload["startup"] = {"ready_after": ready_after}
    return {"period": 1, "model": TESTBED, "workload": workload, "keda": keda, "steps": steps}


def over_http(*steps):
    workload = {"replicas": 2, "requests": {"cpu": "200m"}, "limits": {"cpu": "200m"}, "startup": {"ready_after": 20}}
    workload["queue"] = {"cpu": "10ms", "timeout": 10}
    target = {"type": "Utilization", "averageUtilization": 60}
    hpa = {
        "minReplicas": 2,
        "maxReplicas": 6,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    }
    hpa["behavior"] = {"scaleDown": {"stabilizationWindowSeconds": 300}}
    return {
        "period": 1,
        "model": TESTBED,
        "workload": workload,
        "hpa": hpa,
        "steps": [{"arrivals": 15, "for": 30}, *steps],
    }


WORKERS = {
    "a burst from zero": on_redis({"rate": 10}, [{"enqueue": 10_000, "for": 360}], target=500),
    "a burst, and pods that start in 40 s": on_redis(
        {"rate": 10}, [{"enqueue": 8000, "for": 360}], target=400, ready_after=40
    ),
    "a steady stream that swings": on_redis(
        {"rate": 10}, [{"arrivals": 40, "for": 360}], target=200, most=12, least=1, ready_after=45
    ),
    "a wave": on_redis(
        {"rate": 5},
        [{"arrivals": {"wave": {"low": 2, "high": 30, "every": 180}}, "for": 360}],
        target=50,
        least=1,
        ready_after=10,
    ),
    "a burst on a stream, four items at a time": on_redis(
        {"rate": 2, "concurrency": 4}, [{"arrivals": 3, "enqueue": 1500, "for": 360}], target=100, least=2
    ),
    "slow jobs that a scale-down interrupts": on_redis(
        {"rate": "1/40s", "grace": 5}, [{"enqueue": 30, "for": 360}], target=2, window=15
    ),
    "slow jobs that end within the grace period": on_redis(
        {"rate": "1/40s", "grace": 50}, [{"enqueue": 30, "for": 360}], target=2, window=15
    ),
    "a job that outlasts the cooldown": on_redis(
        {"rate": "1/150s", "grace": 5}, [{"enqueue": 1, "for": 360}], target=1
    ),
}
SERVICES = {
    "a spike from 15 to 70 a second": over_http({"arrivals": 70, "for": 150}),
    "a spike from 15 to 50 a second": over_http({"arrivals": 50, "for": 120}),
}


def time_to_drain(backlogs, is_stream):
    """A stream has drained when it first catches up, and anything else when nothing waits any more."""
    waiting = [time for time, backlog in backlogs if backlog > (5 if is_stream else 0)]
    gaps = (before for before, after in pairwise(waiting) if is_stream and after - before > 5)
    return next(gaps, waiting[-1])


def predicted(scenario):
    """Give the typical run's scores, and its readings of the queue."""
    run, reads = FoldedRun(""), []
    listeners = run, lambda event: event.kind == "queue_read" and reads.append(event)
    Prediction(read_scenario(scenario), RunOptions(), *listeners).run(with_margins=False)
    return run.summary.keeper.scores(), reads


def side_by_side(recording):
    """Give each figure as it was, and as predicted."""
    scenario = recording["scenario"]
    scores, reads = predicted(scenario)
    counts = [*recording["counts"], [sum(step["for"] for step in scenario["steps"]), 0]]
    hours = sum(count * (end - start) for (start, count), (end, _) in pairwise(counts)) / 3600
    figures = {
        "replica_hours": (hours, scores.replica_hours),
        "peak": (max(n for _, n in counts), scores.peak_replicas),
    }
    if "requests" in recording:
        slow = sum(bad > 0.05 * sent for sent, bad, _ in recording["requests"])
        sent, _, failed = map(sum, zip(*recording["requests"], strict=True))
        # As the real ones, they are dated by when they were sent.
        first, last = (pick(read.t - read.wait for read in reads if read.wait > SLOW) for pick in (min, max))
        return figures | {"slow_seconds": (slow, last - first), "failed": (failed / sent, scores.dropped)}
    is_stream = "enqueue" not in scenario["steps"][0]
    backlogs = [(read.t, read.backlog) for read in reads]
    return figures | {
        "drained": (time_to_drain(recording["backlogs"], is_stream), time_to_drain(backlogs, is_stream)),
        "peak_backlog": (max(backlog for _, backlog in recording["backlogs"]), scores.peak_backlog),
        "interrupted": (recording["interrupted"], scores.interrupted),
    }


def recordings(path=RECORDED):
    return [json.loads(line) for line in path.read_text().splitlines()]


if __name__ == "__main__":
    for each in recordings(*map(Path, sys.argv[1:])):
        pairs = side_by_side(each).items()
        print(f"{each['name']}: " + "; ".join(f"{key} {real:.4g}, {model:.4g}" for key, (real, model) in pairs))
