"""How long `plan` takes for a week of traffic, and how its time and memory grow with the span and the pods."""

import json
import math
import random
from datetime import UTC, datetime, timedelta

from ._figure import Figure, Limit
from ._versions import OURS, beside_the_release, time_plans

MINUTES = 7 * 24 * 60
TARGET = {"type": "Utilization", "averageUtilization": 70}
TURNS = 3
LINEAR = 1.25  # times the growth of the input


def write_trace(path, minutes):
    """A daily cycle with 5% of noise, and a burst about twice a day."""
    rng, burst, lines = random.Random(1), 0.0, ["time,requests"]
    for minute in range(minutes):
        burst = burst * 0.95 + (rng.random() < 1 / 720)
        value = (1.3 - math.cos(minute * math.tau / 1440) + burst) * rng.gauss(1, 0.05)
        lines.append(f"{(datetime(2026, 3, 2, tzinfo=UTC) + timedelta(minutes=minute)).isoformat()},{value:.4f}")
    path.write_text("\n".join(lines))


def scenario(pods, step):
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "target": TARGET}}]
    hpa = {"minReplicas": 2, "maxReplicas": pods, "metrics": metrics}
    return {"workload": {"replicas": 2, "requests": {"cpu": "500m"}}, "hpa": hpa, "steps": [step]}


def on_a_trace(pods, trace="week.csv"):
    return scenario(pods, {"cpu": {"trace": trace, "peak": f"{pods * 350}m"}})


def on_a_wave(pods):
    wave = {"low": f"{pods * 35}m", "high": f"{pods * 350}m", "every": "24h"}
    return scenario(pods, {"cpu": {"wave": wave}, "for": "168h"})


def save(folder, name, written):
    path = folder / f"{name}.json"
    path.write_text(json.dumps(written))
    return path


def plan_with_all_seeds(path):
    usage = OURS.command("plan", path)
    assert "seeded runs and not" not in usage.output, usage.output
    return usage


def growth(what, factor, small, large):
    for key, unit in (("seconds", "s"), ("megabytes", " MB")):
        before, after = getattr(small, key), getattr(large, key)
        measured = f"{before:.1f}{unit}, {after:.1f}{unit}: x{after / before:.1f}"
        yield Figure(f"{what}: {key}", measured, "linear", after / before <= LINEAR * factor)


def with_a_queue(folder):
    """Each week beside the same under the same autoscaler, with its load given in place of the queue."""
    keda = {"maxReplicaCount": 40, "triggers": [{"type": "redis", "metadata": {"listLength": 350}}]}
    on_cpu, on_keda = (
        on_a_trace(20),
        {"keda": keda, "steps": [{"external": {"redis": {"trace": "week.csv", "peak": 7000}}}]},
    )
    cases = {
        "a service": (on_cpu, {"rate": 100, "cpu": "5ms", "timeout": 30}, 1400),
        "a worker": (on_keda, {"rate": 10}, 200),
        "jobs of a minute": (on_keda, {"rate": "10/m", "concurrency": 10}, 3),
    }
    for case, (plain, queue, peak) in cases.items():
        steps = [{"arrivals": {"trace": "week.csv", "peak": peak}}]
        queued = plain | {"workload": plain.get("workload", {}) | {"queue": queue}, "steps": steps}
        paths = save(folder, "queued", queued), save(folder, "plain", plain)
        plan_with_all_seeds(paths[0])
        ours, without = time_plans(TURNS, [OURS], paths).values()
        measured = f"{ours:.2f}s, without {without:.2f}s: x{ours / without:.1f}"
        limit = Limit("x2.75", ours <= 2.75 * without, "a queue moves at every tick")
        yield Figure(f"a week with a queue: {case}", measured, "at most x2", ours <= 2 * without, limit)


def run():
    with beside_the_release() as (folder, release):
        write_trace(folder / "week.csv", MINUTES)
        cases = {f"a trace, {pods} pods": on_a_trace(pods) for pods in (20, 400)}
        cases["a trace with a budget"] = on_a_trace(20) | {"budget": {"overloaded": "2h"}}
        cases["a wave, 20 pods"] = on_a_wave(20)
        paths = {case: save(folder, case, written) for case, written in cases.items()}
        times = time_plans(TURNS, (OURS, release), paths.values())
        for case, path in paths.items():
            plan_with_all_seeds(path)
            ours, theirs = times[OURS, path], times[release, path]
            measured = f"{ours:.2f}s, release {theirs:.2f}s: x{ours / theirs:.1f}"
            limit = Limit("x4", ours <= 4 * theirs, "loading the compiled model takes half of the release's time")
            yield Figure(f"100 seeds of a week of {case}", measured, "at most x3", ours <= 3 * theirs, limit)
        yield from with_a_queue(folder)
        spans = []
        for days in (30, 90):
            write_trace(folder / "long.csv", days * 24 * 60)
            spans.append(plan_with_all_seeds(save(folder, "long", on_a_trace(20, "long.csv"))))
        yield from growth("30 days and 90", 3, *spans)
        write_trace(folder / "day.csv", 24 * 60)
        sizes = [plan_with_all_seeds(save(folder, "large", on_a_trace(pods, "day.csv"))) for pods in (2500, 10_000)]
        yield from growth("a day of 2,500 pods and of 10,000", 4, *sizes)
