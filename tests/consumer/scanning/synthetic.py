"""Histories of a made-up cluster. Its HPA is written here from Kubernetes' rules, and shares no code with the model.

`python -m tests.consumer.scanning.synthetic` writes examples/history.jsonl anew.
"""

import math
import random
import zlib
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from resource_consumer._history.saved import as_line
from resource_consumer._scanning.history import History

TICK = 15
MARCH = 1772409600  # a Monday's midnight
MI = 2**20
HPA = "kube_horizontalpodautoscaler_"


def daily(peak, seed=0, noise=0.03, spikes=2, jitter=0.0):
    """Give the millicores at each time: a daily curve, slow noise, some spikes a day, and jitter by the tick."""
    rng, values, drift = random.Random(seed), [], 0.0
    phase, spike_at, height = rng.uniform(-2, 2) * 3600, -math.inf, 0.0

    def at(time):
        nonlocal drift, spike_at, height
        while len(values) <= time // TICK:
            now = len(values) * TICK
            drift = 0.95 * drift + rng.gauss(0, noise * 0.31)
            if rng.random() < spikes * TICK / 86400:
                spike_at, height = now, rng.uniform(0.2, 0.6)
            spike = height * min((now - spike_at) / 180, 1) if now - spike_at < 1200 else 0
            fast = rng.gauss(1, jitter) if jitter else 1
            values.append(
                fast * peak * (0.65 - 0.35 * math.cos((now + phase) * math.tau / 86400)) * (1 + drift) * (1 + spike)
            )
        return values[int(time // TICK)]

    return at


@dataclass
class Pod:
    name: str
    created: int
    scheduled: int
    ready: int
    gone: float = math.inf
    used: dict = field(default_factory=dict)  # each container's millicore-seconds, at each tick from `created` on
    throttled: list = field(default_factory=lambda: [0])


@dataclass
class Service:
    """`sidecar` has its request, and its usage as a share of the app's. `hand` is a start, an end and a count."""

    name: str = "web"
    load: object = field(default_factory=lambda: daily(4000))
    namespace: str = "shop"
    kind: str = "Deployment"
    least: int = 2
    most: int = 40
    target: object = 60  # or a function of the time
    request: int = 500
    limit: int = 0
    sidecar: tuple = ()
    window: int | None = None
    ready_after: int = 30
    startup: tuple = (0, 0)
    idle: int = 0
    node_wait: int = 0
    hand: tuple = (0, 0, 0)
    blind: tuple = (0, 0)
    rollout_every: float = math.inf
    memory_target: int = 0  # with 300Mi held of 512Mi
    resolution: int = 15

    def target_at(self, time):
        return self.target(time) if callable(self.target) else self.target


class Run:
    """Each of `ticks` has the desired count, the ready count, the reading and each container's CPU."""

    def __init__(self, service, seconds):
        self.service, self.seconds, self.pods, self.ticks = service, seconds, [], []
        self.requests = {"app": service.request} | ({"istio-proxy": service.sidecar[0]} if service.sidecar else {})
        self._alive, self._recommended, self._generation = [], deque(), 0
        each = service.target_at(0) / 100 * sum(self.requests.values()) - service.idle
        desired = min(max(math.ceil(service.load(0) / each), service.least), service.most)
        self._scale(desired, -3600, begin=0)
        samples = {}
        for now in range(0, seconds + TICK, TICK):
            usage = self._use(now)
            if now % service.resolution == 0:
                served, samples = samples, {pod.name: usage[pod.name] for pod in self._alive if pod.ready <= now - TICK}
            desired, reading = self._sync(now, desired, served)
            self._scale(desired, now)
            if now and now % service.rollout_every == 0:
                self._roll_out(now)
            totals = {name: sum(each[name] for each in usage.values()) for name in self.requests}
            self.ticks.append((desired, sum(pod.ready <= now for pod in self._alive), reading, totals))

    def _scale(self, count, now, begin=None):
        service = self.service
        while len(self._alive) < count:
            scheduled = now + service.node_wait * (len(self.pods) % 2)
            name = f"{self.replica_set}-{zlib.crc32(str(len(self.pods)).encode()) % 16**5:05x}"
            pod = Pod(name, now, scheduled, scheduled + service.ready_after)
            pod.used = {each: [0.0] * ((0 if begin is None else begin - now) // TICK + 1) for each in self.requests}
            pod.throttled *= len(pod.used["app"])
            self.pods.append(pod)
            self._alive.append(pod)
        while len(self._alive) > count:
            self._alive.pop().gone = now

    @property
    def replica_set(self):
        return f"{self.service.name}-7d{self._generation:x}9f8c"

    def _roll_out(self, now):
        """For simplicity, the new pods are ready at once."""
        count, self._generation = len(self._alive), self._generation + 1
        self._scale(0, now)
        self._scale(count, now)
        for pod in self._alive:
            pod.scheduled = pod.ready = now

    def _use(self, now):
        """Give what each pod has used in the tick that ends now."""
        service, usage = self.service, {}
        share = service.load(now) / max(sum(pod.ready < now for pod in self._alive), 1)
        for pod in self._alive:
            work = share * (pod.ready < now)
            wanted = work + service.idle + service.startup[0] * (now - pod.scheduled <= service.startup[1])
            app = min(wanted, service.limit or math.inf) * (pod.scheduled < now)
            usage[pod.name] = {"app": app} | ({"istio-proxy": work * service.sidecar[1]} if service.sidecar else {})
            for name, amount in usage[pod.name].items():
                pod.used[name].append(pod.used[name][-1] + amount * TICK)
            pod.throttled.append(pod.throttled[-1] + 10 * TICK * (wanted > app > 0))
        return usage

    def _sync(self, now, count, samples):
        service = self.service
        measured = [sum(samples[pod.name].values()) for pod in self._alive if pod.name in samples]
        if service.hand[0] <= now < service.hand[1]:
            return service.hand[2], None
        if not measured or service.blind[0] <= now < service.blind[1]:
            return count, None
        request, target = sum(self.requests.values()), service.target_at(now)
        reading = math.floor(100 * sum(measured) / len(measured) / request)
        ratio, pods = reading / target, len(measured)
        if ratio > 1 and pods < count:  # pods that are starting count as idle
            ratio, pods = max(math.floor(100 * sum(measured) / count / request) / target, 1), count
        wanted = count if abs(ratio - 1) <= 0.1 else math.ceil(ratio * pods)
        if service.memory_target:
            wanted = max(wanted, math.ceil(count * 58 / service.memory_target))
        if not self._recommended:
            self._recommended.append((now, count))
        self._recommended.append((now, wanted))
        while self._recommended[0][0] < now - (300 if service.window is None else service.window):
            self._recommended.popleft()
        highest = max(each for _, each in self._recommended)
        if service.window is None:
            wanted = min(highest, max(2 * count, 4))
        else:
            wanted = min(wanted, max(2 * count, count + 4)) if wanted > count else min(highest, count)
        return min(max(wanted, service.least), service.most), reading

    def history(self, start=MARCH, window=120):
        """Give what `scan` would read, with no Prometheus."""
        service, ticks, reach = self.service, self.ticks, window // TICK
        indexes = range(reach, len(ticks), 4)

        def mean(name, index):
            return round(sum(each[3][name] for each in ticks[index - reach : index]) / reach)

        containers = {name: {"requests": {"cpu": amount, "memory": 512 * MI}} for name, amount in self.requests.items()}
        containers["app"] |= {"limits": {"cpu": service.limit}} if service.limit else {}
        targets = [{"name": "cpu", "type": "utilization", "amount": service.target_at(0)}]
        memory = {}
        if service.memory_target:
            targets.append({"name": "memory", "type": "utilization", "amount": service.memory_target})
            memory = {name: [300 * MI * ticks[index][1] for index in indexes] for name in self.requests}
        times = [(pod.created, pod.scheduled, pod.ready) for pod in self.pods[-40:]]
        return History(
            namespace=service.namespace,
            kind=service.kind,
            name=service.name,
            hpa=service.name,
            today={
                "min_replicas": service.least,
                "max_replicas": service.most,
                "targets": targets,
                "containers": containers,
            },
            start=start + window,
            window=window,
            desired=[ticks[index][0] for index in indexes],
            ready=[ticks[index][1] for index in indexes],
            cpu={name: [mean(name, index) for index in indexes] for name in self.requests},
            memory=memory,
            readings=[
                (start + index * TICK, ticks[index][2]) for index in indexes[::20] if ticks[index][2] is not None
            ],
            pods=[
                dict(zip(("created", "scheduled", "ready"), (start + each for each in own), strict=True))
                for own in times
            ],
            blind_seconds=service.blind[1] - service.blind[0],
            is_blind=False,
        )

    def series(self, start, interval=60, slow=60):
        """Give each as its job, its name, its labels and its samples. What seldom changes is scraped every `slow`."""
        service = self.service
        yield from self._of_hpa(start, interval, slow)
        replica_sets = {pod.name.rpartition("-")[0] for pod in self.pods}
        for name in sorted(replica_sets) if service.kind != "StatefulSet" else ():
            labels = {"replicaset": name, "owner_kind": service.kind, "owner_name": service.name}
            yield (
                "state",
                "kube_replicaset_owner",
                labels,
                [(start + now, 1) for now in range(0, self.seconds, 4 * slow)],
            )
        for pod in self.pods:
            yield from self._of_pod(pod, start, interval, slow)

    def _of_hpa(self, start, interval, slow):
        service, own = self.service, {"horizontalpodautoscaler": self.service.name}

        def state(name, labels, value, every=slow):
            samples = [(start + now, value(now, self.ticks[now // TICK])) for now in range(0, self.seconds + 1, every)]
            return "state", name, labels, [each for each in samples if each[1] is not None]

        cpu = own | {"metric_name": "cpu", "metric_target_type": "utilization"}
        target = {"scaletargetref_kind": service.kind, "scaletargetref_name": service.name}
        yield state(f"{HPA}info", own | target, lambda *_: 1)
        yield state(f"{HPA}spec_min_replicas", own, lambda *_: service.least)
        yield state(f"{HPA}spec_max_replicas", own, lambda *_: service.most)
        yield state(f"{HPA}spec_target_metric", cpu, lambda now, _: service.target_at(now))
        if service.memory_target:
            yield state(f"{HPA}spec_target_metric", cpu | {"metric_name": "memory"}, lambda *_: service.memory_target)
        yield state(f"{HPA}status_target_metric", cpu, lambda _, tick: tick[2])
        yield state(f"{HPA}status_desired_replicas", own, lambda _, tick: tick[0], interval)
        inactive = own | {"condition": "ScalingActive", "status": "false"}
        yield state(f"{HPA}status_condition", inactive, lambda now, _: int(service.blind[0] <= now < service.blind[1]))
        kind = service.kind.lower()
        yield state(f"kube_{kind}_status_replicas_ready", {kind: service.name}, lambda _, tick: tick[1], interval)

    def _of_pod(self, pod, start, interval, slow):
        service, own = self.service, {"pod": pod.name}

        def times(every, since=pod.created):
            return range(-(-max(since, 0) // every) * every, int(min(pod.gone, self.seconds)) + 1, every)

        def state(name, labels, value, since=pod.created):
            return "state", name, own | labels, [(start + now, value) for now in times(slow, since)]

        def counter(name, container, values, factor=1):
            samples = [(start + now, round(values[(now - pod.created) // TICK] * factor, 3)) for now in times(interval)]
            return "cadvisor", name, own | {"container": container}, samples

        owner = {"owner_kind": "ReplicaSet", "owner_name": pod.name.rpartition("-")[0]}
        if service.kind == "StatefulSet":
            owner = {"owner_kind": service.kind, "owner_name": service.name}
        yield state("kube_pod_owner", owner, 1)
        yield state("kube_pod_created", {}, start + pod.created)
        yield state("kube_pod_status_scheduled_time", {}, start + pod.scheduled, pod.scheduled)
        yield state("kube_pod_status_ready_time", {}, start + pod.ready, pod.ready)
        for name, request in self.requests.items():
            metric = f"kube_pod_{'' if name == 'app' else 'init_'}container_resource_requests"
            yield state(metric, {"container": name, "resource": "cpu"}, request / 1000)
            yield state(metric, {"container": name, "resource": "memory"}, 512 * MI)
            yield counter("container_cpu_usage_seconds_total", name, pod.used[name], 0.001)
            held = [(start + now, 300 * MI) for now in times(interval if service.memory_target else slow)]
            yield "cadvisor", "container_memory_working_set_bytes", own | {"container": name}, held
        if service.limit:
            yield state(
                "kube_pod_container_resource_limits", {"container": "app", "resource": "cpu"}, service.limit / 1000
            )
            yield counter("container_cpu_cfs_throttled_periods_total", "app", pod.throttled)
            yield counter("container_cpu_cfs_periods_total", "app", range(0, 10**9, 10 * TICK))


def example():
    """A day and a half of a small shop."""
    services = [
        Service("checkout", daily(3000, 1), target=30, sidecar=(100, 0.1), least=3),
        Service("search", daily(7000, 2), target=70, most=12, limit=500),
        Service("catalog", daily(900, 3, spikes=0), least=12),
        Service("sessions", daily(500, 4), memory_target=50, most=8),
        Service("images", daily(3000, 5), hand=(20 * 3600, 26 * 3600, 20)),
        Service("cart", daily(2500, 6), target=70, window=900),
    ]
    return "".join(as_line(Run(each, 36 * 3600).history()) for each in services)


if __name__ == "__main__":
    (Path(__file__).parents[3] / "examples/history.jsonl").write_text(example())
