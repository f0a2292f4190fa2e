"""For the same shares and replicas, delivering less never improves a verdict."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from resource_consumer._core.answers import CpuReading, MemoryReading, Reading, Replica
from resource_consumer._core.load import CPU, MEMORY, Load
from resource_consumer._core.settings import Settings
from resource_consumer._judging.delivery.delivery_check import DeliveryCheck
from resource_consumer._judging.delivery.judge import Exchange, Judge, Round
from resource_consumer._judging.delivery.meter import CPU_WINDOW
from resource_consumer._judging.platform_state import PlatformState

GAUGE = "metric:qps"
UNITS = {CPU: 1, MEMORY: 2**20, GAUGE: 1}
REPLICAS = [Replica(f"r{index}", "") for index in range(4)]


@dataclass
class History:
    resource: str
    period: float
    limit: int
    allow: list[str]
    levels: list[int]
    counts: list[int]


def random_history(rng, resource):
    ticks, unit = rng.randint(4, 24), UNITS[resource]
    first, last = rng.randint(20, 900), rng.randint(20, 900)
    levels = rng.choice(
        [
            [first] * ticks,
            [first + (last - first) * tick // ticks for tick in range(ticks)],
            [rng.randint(0, 900) for _ in range(ticks)],
        ]
    )
    counts = [rng.randint(0, 4)]
    while len(counts) < ticks:
        counts.append(rng.randint(1, 4) if rng.random() < (0.1 if counts[-1] else 0.5) else counts[-1])
    limit, allow = rng.choice([300, 4000, 4000]) * unit, ["saturation"] * (rng.random() < 0.3)
    return History(resource, rng.choice([0.25, 0.5, 1, 5]), limit, allow, [level * unit for level in levels], counts)


def arrived(history, parts):
    """`parts` has, for each tick and replica, how much of its share it used."""
    settings, state, resource = Settings(history.period), PlatformState(), history.resource
    delivery = DeliveryCheck(settings, allow=history.allow)
    judge, held, cpu_used, cpu_level = Judge(settings, state, delivery), {}, Counter(), Counter()

    def read(replica, tick):
        share, part = held.get(replica, (0, 1))
        used = part * (share if resource == GAUGE else min(share, history.limit))
        if resource == CPU:
            cpu_used[replica] += used * history.period / 1000
            cpu_level[replica] += share * history.period / 1000
        cpu = CpuReading(cpu_used[replica], cpu_level[replica], 0, history.limit if resource == CPU else 4000, 0, 0)
        memory = (used, share) if resource == MEMORY else (0, 0)
        gauges = {"qps": used} if resource == GAUGE else {}
        return Reading("id", tick * history.period, cpu, MemoryReading(*memory, 0, *[history.limit] * 2, 0, 0), gauges)

    loads = [Load({resource: level}) for level in history.levels]
    for tick, (load, count) in enumerate(zip([*loads, Load()], [*history.counts, 0], strict=True)):
        shares = dict(zip(REPLICAS, load.split(count), strict=False))
        exchanges = [
            Exchange(replica, shares.get(replica, Load()), replica not in shares, read(replica, tick))
            for replica in shares | held
        ]
        held = {replica: (share.levels[resource], parts[tick, replica]) for replica, share in shares.items()}
        now = tick * history.period
        judge.close(Round(tick, tick, now, load, count, count, exchanges=exchanges), now)
    return delivery.doubt() is None


def lowered(rng, parts):
    chance, least = rng.choice([0.05, 0.3, 1]), rng.choice([0, 0.8, 0.97])
    return {
        key: part * rng.uniform(least, 1) if part <= 1 and rng.random() < chance else part
        for key, part in parts.items()
    }


@pytest.mark.parametrize("resource", UNITS)
def test_delivering_less_never_turns_an_undelivered_step_into_a_pass(resource):
    seen = Counter()
    for seed in range(120):
        rng = random.Random(seed)
        history = random_history(rng, resource)
        # A reading of CPU over several ticks is a mean, and one with an excess in it may be above its share.
        excess = 0 if resource == CPU and history.period < CPU_WINDOW else rng.choice([0, 0, 0.1])
        keys = [(tick, replica) for tick in range(len(history.levels)) for replica in REPLICAS]
        parts = {key: 1.5 if rng.random() < excess else 1 for key in keys}
        before = arrived(history, parts)
        for _ in range(3):
            parts = lowered(rng, parts)
            after = arrived(history, parts)
            assert before or not after, f"seed {seed}"
            seen[before, after] += 1
            before = after
    assert min(seen[True, True], seen[True, False], seen[False, False]) > 15
