"""Seeded scenarios, each right or wrong by construction, and the faults that they are crossed with."""

import random
from dataclasses import dataclass, field, replace

MI = 2**20
CPU, MEMORY, GAUGE, EXTERNAL = "cpu", "memory", "metric:qps", "external:queue"
TARGETS = {CPU: 200, MEMORY: 200 * MI, GAUGE: 10, EXTERNAL: 10}  # for each pod
FAULTS = (
    "starved",
    "frozen",
    "killed",
    "restarted",
    "lost replies",
    "lost requests",
    "other driver",
    "other process",
    "dead watch",
    "silent watch",
    "blind hpa",
    "by hand",
    "sidecar",
    "edited",
    "second hpa",
    "stopped hpa",
    "oom killed",
    "slow fill",
)
NEVER = 3600


@dataclass
class Step:
    """Each load goes in a straight line from its first amount to its second."""

    loads: dict[str, tuple[float, float]]
    duration: float = 0
    expect: dict = field(default_factory=dict)
    allow_saturation: bool = False

    def written(self):
        step = {"for": self.duration, "expect": self.expect, "allow": ["saturation"] * self.allow_saturation}
        step = {key: value for key, value in step.items() if value}
        for resource, (first, last) in self.loads.items():
            start, end = _amount(resource, first), _amount(resource, last)
            load = end if first == last else {"ramp_from": start, "ramp_to": end}
            group, _, name = resource.partition(":")
            step[{"metric": "metrics"}.get(group, group)] = {name: load} if name else load
        return step


@dataclass
class Plan:
    """`status` is how it must exit with no fault, and `flaw` says why if that is not 0."""

    period: float
    sync: float  # also the time between samples
    lag: float  # from a sample until it is served
    phases: tuple[float, float]
    pod_start: float
    grace: float  # how long a pod that was scaled away still answers
    status_first: bool  # whether the HPA's reading is told before the count that it led to
    resource: str
    replicas: int
    hpa: dict
    cpu_limit: int = 4000
    steps: list[Step] = field(default_factory=list)
    status: int = 0
    flaw: str = ""

    def written(self):
        return {
            "period": self.period,
            "workload": {"replicas": self.replicas, "requests": {"cpu": "400m"}},
            "hpa": self.hpa,
            "model": {"sync_period": self.sync, "metrics_resolution": self.sync, "pod_start": self.pod_start},
            "steps": [step.written() for step in self.steps],
        }


@dataclass(frozen=True)
class Fault:
    """`size` is between 0 and 1, and each kind has its own use for it. With no `pod`, it strikes them all."""

    kind: str
    at: float
    length: float
    size: float
    pod: int | None


def _amount(resource, level):
    return {CPU: f"{level}m", MEMORY: f"{level // MI}Mi"}.get(resource, level)


def metric(resource, factor=1):
    target = {"type": "AverageValue", "averageValue": _amount(resource, TARGETS[resource] * factor)}
    if resource == CPU:
        target = {"type": "Utilization", "averageUtilization": 50 * factor}
    if resource in (CPU, MEMORY):
        return {"type": "Resource", "resource": {"name": resource, "target": target}}
    kind = "Pods" if resource == GAUGE else "External"
    return {"type": kind, kind.lower(): {"metric": {"name": resource.partition(":")[2]}, "target": target}}


class _Writer:
    """Adds steps to a plan, and follows the count that a right HPA has after each."""

    def __init__(self, rng):
        self.rng = rng
        period, sync = rng.choice([(0.5, 1), (0.8, 2), (1, 2), (2, 4), (2, 5), (5, 10), (5, 15), (10, 15)])
        resource = rng.choice([CPU, CPU, CPU, MEMORY, GAUGE, EXTERNAL])
        self.least = int(resource != EXTERNAL or rng.random() < 0.4)
        self.count = rng.choice([self.least, self.least, 2, 3, 4])
        lag, pod_start = rng.uniform(0.1, 0.9) * sync, rng.uniform(0.2, 1.3) * sync
        self.delay = round(3 * sync + lag + period)  # the longest from a new load to the HPA's reading it in full
        self.window = self.delay + round(pod_start + sync)  # outlasts the dip in samples that any move leaves
        self.up, self.down = {}, {"stabilizationWindowSeconds": self.window}
        hpa = {"minReplicas": self.least, "maxReplicas": 6, "metrics": [metric(resource)]}
        hpa["behavior"] = {"scaleUp": self.up, "scaleDown": self.down}
        self.up["policies"] = [{"type": "Pods", "value": 6, "periodSeconds": 1}]
        self.down["policies"] = [{"type": "Pods", "value": 6, "periodSeconds": 1}]
        phases, grace = (rng.uniform(0.01, 0.99), rng.uniform(0.01, 0.99)), rng.choice([0, 0, 30])
        self.plan = Plan(period, sync, lag, phases, pod_start, grace, rng.random() < 0.5, resource, self.count, hpa)
        self.beside = rng.choice([None, None, None, CPU, MEMORY, GAUGE]) if self.least else rng.choice([None, CPU])
        self.level = self.level_for(self.count)
        self.within = 3 * self.window

    def level_for(self, count):
        """Far enough from where the HPA rounds that an error within the tolerance changes nothing."""
        unit = MI if self.plan.resource == MEMORY else 1
        share = max(0, count - (self.rng.uniform(0.3, 0.42) if count < 5 else 0.25))
        return round(share * TARGETS[self.plan.resource] / unit) * unit

    def add(self, count, duration=0, expect=None, *, ramp=False):
        """A step with the load for `count`."""
        level = self.level if count == self.count and self.rng.random() < 0.5 else self.level_for(count)
        loads = {self.plan.resource: (self.level if ramp else level, level)}
        if self.beside and self.beside not in loads:
            loads[self.beside] = (TARGETS[self.beside] * bool(count),) * 2
        self.plan.steps.append(Step(loads, duration, expect or {}))
        self.count, self.level = count, level

    def a_while(self):
        return round(self.rng.uniform(1, 2.5) * self.delay)

    def reach(self, count):
        extra = self.rng.choice([{}, {}, {"hold": self.a_while()}, {"settled": True}, {"ready": False}])
        bound = {"never_above" if count > self.count else "never_below": count} if self.rng.random() < 0.3 else {}
        return {"replicas": count, "within": self.within, **extra, **bound}

    def stay(self, load_for):
        """Expects the count not to move."""
        if self.rng.random() < 0.6:
            hold = self.rng.choice([self.plan.sync, self.a_while()]) + (load_for < self.count) * 2 * self.window
            self.add(load_for, expect={"replicas": self.count, "hold": hold})
        else:
            length = self.a_while() + (load_for < self.count) * 2 * self.window
            self.add(load_for, length, {"never_above": self.count, "never_below": self.count})

    def more(self):
        return self.rng.randint(self.count + 1, 5)

    def fewer(self):
        return self.rng.randint(self.least, self.count - 1)

    def level_step(self):
        if self.rng.random() < 0.5:
            self.add(self.count, self.a_while())
        else:
            self.stay(self.count)

    def right_step(self):
        moves = [self.more] * (self.count < 5) + [self.fewer] * (self.count > self.least)
        count, kind = self.rng.choice(moves)(), self.rng.choice(["level", "move", "move", "ramp", "window"])
        if kind == "level":
            self.level_step()
        elif kind == "ramp" and count and self.count:
            length = self.a_while()
            self.add(count, length, {"replicas": count, "within": self.within + length}, ramp=True)
        elif kind == "window" and count < self.count:
            self.add(count, expect={"replicas": count, "within": self.within, "not_before": self.window // 2})
        else:
            self.add(count, expect=self.reach(count))

    def wrong_step(self):
        plan, rng, count = self.plan, self.rng, self.count
        up = count < 2 or (count < 5 and rng.random() < 0.5)
        goal, rules = (self.more(), self.up) if up else (rng.randint(1, count - 1), self.down)
        flaws = ["disabled policy", "long window", "bound", "a load that stays", "a load that moves"]
        flaws += ["a load that moves", "other target" if up and count == 1 else "a load that stays"]
        plan.status, plan.flaw = 1, rng.choice(flaws + ["short window"] * (not up))
        if plan.flaw == "a load that moves":
            return self.stay(goal)
        expect = self.reach(goal)
        match plan.flaw:
            case "disabled policy":
                rules["selectPolicy"] = "Disabled"
            case "long window":
                rules["stabilizationWindowSeconds"] = NEVER
            case "bound" if up and goal > 1:
                plan.hpa["maxReplicas"] = goal - 1
            case "bound" if not up:
                plan.hpa["minReplicas"] = goal + 1
            case "other target":
                plan.cpu_limit = 4000  # or the limit would keep the HPA from ever seeing its target
                plan.hpa["metrics"] = [metric(plan.resource, 3)]
            case "short window":
                expect = {"replicas": goal, "not_before": 3 * self.window, "within": 6 * self.window}
            case _:
                plan.flaw, goal = "a load that stays", count
        return self.add(goal, expect=expect)

    def over_the_limit(self):
        """More than any count that the HPA may choose can use."""
        plan, allowed = self.plan, self.rng.random() < 0.5
        plan.hpa["maxReplicas"] = self.count
        level = round(self.count * plan.cpu_limit * self.rng.uniform(1.3, 2))
        plan.steps.append(Step({CPU: (level, self.rng.choice([level, self.level]))}, self.a_while(), {}, allowed))
        plan.status, plan.flaw = (0, "") if allowed else (3, "over the limit")


def make_plan(number):
    rng = random.Random(f"plan {number}")
    writer, kind = _Writer(rng), rng.random()
    limited = writer.plan.resource == CPU and rng.random() < 0.4
    if limited:
        writer.plan.cpu_limit = 500  # above twice the target, so that two moves reach any count
    if limited and kind < 0.25:
        writer.over_the_limit()
    elif kind < 0.6:
        for _ in range(rng.choice([1, 2, 2, 3])):
            writer.right_step()
    else:
        if rng.random() < 0.4:
            writer.level_step()
        writer.wrong_step()
    return writer.plan


def make_faults(seed, plan, landmarks, end):
    """Half of them begin near a landmark: a moment at which the healthy run's count changed, or a step ended."""
    rng = random.Random(f"faults {seed}")

    def fault():
        kind = rng.choice(FAULTS)
        length = rng.choice([rng.uniform(0.3, 3) * plan.period, rng.uniform(1, 8) * plan.sync, rng.uniform(0, end)])
        near = rng.choice(landmarks) - rng.choice([rng.uniform(0, 4), rng.uniform(0, length)])
        at = max(rng.uniform(0.001, 0.1), rng.choice([near, rng.uniform(-0.1, 1) * end]))
        if rng.random() < 0.1 and not kind.endswith("watch"):
            length = NEVER
        return Fault(kind, at, length, rng.random(), rng.choice([None, rng.randrange(6), rng.randrange(6)]))

    aim = rng.random()
    if aim < 0.08:  # something happens behind a silent watch, just before a decision
        at = max(0.6, rng.choice([end, *landmarks[-2:]]) - rng.uniform(0, 2))
        hidden = replace(fault(), at=at, kind=rng.choice(["by hand", "by hand", "killed", "blind hpa"]))
        return replace(fault(), at=at - rng.uniform(0, 0.5), kind="silent watch"), hidden
    if aim < 0.14:  # one pod after another goes just after a tick, so that the others' readings all look right
        at = (rng.randrange(4) + rng.uniform(0.01, 0.2)) * plan.period
        return (Fault("killed", at, NEVER, rng.uniform(0, 0.2), rng.randrange(6)),)
    if aim < 0.17:  # the servers stand still twice, each time between two ticks
        first = rng.randrange(4)
        stops = ((tick + 0.05) * plan.period for tick in (first, first + 1))
        return tuple(Fault("frozen", at, 0.9 * plan.period, 0, None) for at in stops)
    return tuple(fault() for _ in range(rng.choice([1, 1, 1, 1, 2])))
