"""A cluster in virtual time, to which faults happen. It writes down what was really used, and who really scaled."""

import asyncio
import itertools
import math
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio

from resource_consumer._autoscaling.hpa.controller import Controller
from resource_consumer._autoscaling.hpa.pods import PodState, Sample
from resource_consumer._core.answers import CpuReading, Failure, MemoryReading, Reading, Replica
from resource_consumer._core.events import (
    CONTROLLER_RUNNING,
    ConditionChanged,
    CountConfirmed,
    Outcome,
    ReplicaChanged,
    ScaleChanged,
    SetupChanged,
    WatchChanged,
)
from resource_consumer._platforms.base import Platform
from resource_consumer._simulation.status import Status
from tests.consumer.fault_matrix.cases import CPU, EXTERNAL, GAUGE, MEMORY, MI, TARGETS
from tests.consumer.fault_matrix.oracle import Count, Moment, Sync, Truth

IDLE = {CPU: 1, MEMORY: 10 * MI}
MEMORY_LIMIT = 8192 * MI
STORE = Replica("store", "store")
_WATCH_SECONDS, _OVERDUE_SECONDS = 4, 2
_FILL_STEP = 0.25


class Server:
    """A pod's server, or the store of external metrics. It is its own channel."""

    additive = False

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.state = PodState(phase="Pending", ready=False, started_at=world.now, readiness_changed_at=world.now)
        self.faults, self.starts, self.contacted, self.expiry = [], 0, False, None
        self.start()

    def start(self):
        self.alive, self.starts, self.sequence = True, self.starts + 1, -1
        self.born = self.updated = self.world.now
        self.lease, self.look = {}, None
        self.filled, self.filling = IDLE[MEMORY], None
        self.rates, self.seconds = Counter(), Counter()  # CPU, as millicores and as core-seconds
        self.refresh()

    def fault(self, kind):
        return next((fault for fault in self.faults if fault.kind == kind), None)

    def added_by(self, kind):
        fault, resource = self.fault(kind), self.world.plan.resource
        possible = resource in IDLE or kind == "other driver"
        here = (resource == EXTERNAL) == (self.name == STORE.name)
        return Counter({resource: round(3 * fault.size**2 * TARGETS[resource])} if fault and possible and here else {})

    def integrate(self):
        elapsed, self.updated = self.world.now - self.updated, self.world.now
        for key, rate in self.rates.items():
            self.seconds[key] += rate * elapsed / 1000

    def refresh(self):
        """As the real server does, it uses only what its own and other processes' usage leaves of the level."""
        self.integrate()
        self.drivers, self.processes = self.added_by("other driver"), self.added_by("other process")
        self.levels = {key: self.lease.get(key, 0) + self.drivers[key] for key in (*self.lease, *self.drivers)}
        self.used, starved, frozen = dict(self.levels), self.fault("starved"), self.fault("frozen")
        for key, limit in ((CPU, self.world.plan.cpu_limit), (MEMORY, MEMORY_LIMIT)):
            got = min(self.levels.get(key, 0), limit) * (starved.size if starved else 1)
            running = key != CPU or not frozen
            self.used[key] = min(limit, max(got * running, IDLE[key] + self.processes[key]))
        self.ours = {
            key: min(level, self.used[key] * level / self.levels[key]) for key, level in self.lease.items() if level
        }
        self.fill()
        if frozen and frozen.length > 1:  # nobody can read its gauges
            self.ours = {key: amount for key, amount in self.ours.items() if key in IDLE}
        self.rates = {
            "used": self.used[CPU],
            "level": self.levels.get(CPU, 0),
            "overhead": IDLE[CPU] + self.processes[CPU],
            "processes": self.processes[CPU],
            "stalled": 1000 * bool(frozen and frozen.length > 1),
        }

    def fill(self, seconds=0):
        """Memory that is on its way counts as ours, since that time is allowed for. The HPA reads what is there."""
        slow, wanted = self.fault("slow fill"), self.used[MEMORY]
        core_seconds_per_gib = 0.5 + 3 * slow.size if slow else 0
        cores = self.lease.get(CPU, 0) / 1000 or min(1, self.world.plan.cpu_limit / 1000)
        self.filled = min(wanted, self.filled + seconds * cores * 1024 * MI / core_seconds_per_gib) if slow else wanted
        if seconds or not self.filling:
            self.filling = self.filled < wanted and self.world.after(_FILL_STEP, self.fill, _FILL_STEP)

    def hold(self, levels):
        if levels != self.lease:
            self.lease = levels
            self.refresh()
            self.world.record()

    def die(self):
        self.alive = False
        self.hold({})

    def reading(self, applied):
        self.integrate()
        seconds, processes = self.seconds, self.processes[MEMORY]
        cpu = seconds["used"], seconds["level"], seconds["overhead"], self.world.plan.cpu_limit, seconds["processes"]
        memory = self.filled, self.levels.get(MEMORY, 0), IDLE[MEMORY] + processes, MEMORY_LIMIT, MEMORY_LIMIT
        return Reading(
            f"{self.name}#{self.starts}",
            self.world.now - self.born,
            CpuReading(*cpu, 0),
            MemoryReading(*memory, processes, 0, moving=self.filled < self.used[MEMORY]),
            _gauges(self.levels),
            _gauges(self.drivers),
            applied=applied,
            stalled_seconds=seconds["stalled"],
        )

    async def send(self, share, sequence, remaining, *, off_grid=False):
        while self.alive and (frozen := self.fault("frozen")):
            await anyio.sleep(max(frozen.at + frozen.length - self.world.now, 0) + 0.001)
        if not self.alive:
            return Failure(Outcome.UNREACHABLE, "connection refused")
        if lost := self.fault("lost requests"):
            return await _no_reply(lost)
        reading = self.reading(sequence >= self.sequence)
        if reading.applied:
            self.sequence = sequence
            if self.expiry:
                self.expiry.cancel()
            self.expiry = self.world.after(self.world.lease_seconds, self.hold, {})
            self.hold(dict(share.levels))
        if not self.contacted:
            self.contacted = True
            self.world.record()
        return await _no_reply(lost) if (lost := self.fault("lost replies")) else reading


def _gauges(levels):
    return {key.partition(":")[2]: level for key, level in levels.items() if key not in IDLE}


async def _no_reply(fault):
    if fault.size < 0.5:
        await anyio.sleep_forever()
    return Failure(Outcome.UNREACHABLE, "connection reset")


class Watch:
    """Tells the driver what happens, or keeps it for later."""

    def __init__(self, world):
        self.world, self.replicas, self.missed = world, [], []
        self.silent = self.broken = False
        self.last_word = self.down_until = 0.0

    def tell(self, event):
        self.missed.append((event, [Replica(pod.name, pod.name) for pod in self.world.pods if pod.state.ready]))
        if not self.silent:
            self.replay()

    def replay(self):
        while self.missed:
            event, self.replicas = self.missed.pop(0)
            event.t = self.world.now
            self.world.stream.emit(event)

    def fail(self, fault):
        """A dead one is noticed at once. A silent one is not, and half of those lose only the one connection."""
        now, dead = self.world.now, fault.kind == "dead watch"
        if dead or fault.size < 0.5:
            self.down_until = max(self.down_until, now + min(fault.length, 100))
        if not self.silent:
            self.silent, self.last_word = True, max(self.last_word, now - now % _WATCH_SECONDS)
        self.world.after(0 if dead else _WATCH_SECONDS + _OVERDUE_SECONDS - now % _WATCH_SECONDS, self.notice)

    def notice(self):
        if self.silent and not self.broken:
            self.set_broken(True)
            self.world.after(0.1, self.reconnect)

    def reconnect(self):
        if self.world.now < self.down_until:
            self.world.after(self.down_until - self.world.now + 0.001, self.reconnect)
            return
        self.replay()
        self.silent, self.last_word = False, self.world.now
        self.set_broken(False)

    def set_broken(self, broken):
        self.broken = broken
        self.world.stream.emit(WatchChanged(t=self.world.now, watch="pods", broken=broken, since=self.last_word))

    async def confirm(self):
        if self.broken or self.world.now < self.down_until:
            return False
        if self.missed:
            self.notice()
            return False
        self.last_word = self.world.now
        return True


class World(Platform):
    description = "a cluster with faults"
    external_store = STORE

    def __init__(self, plan, scenario, faults):
        super().__init__()
        self.plan, self.faults, self.autoscaler = plan, faults, scenario.autoscaler
        self.truth, self.errors = Truth(), []
        self.controller, self.status = Controller(self.autoscaler), Status(self.autoscaler, scenario.timings)
        self.pods, self.servers, self.active = [], {}, []
        self.names, self.seats = itertools.count(1), 0
        self.sampled_at = -math.inf

    @property
    def now(self):
        return self.loop.time() - self.origin

    def after(self, seconds, action, *arguments):
        return self.loop.call_later(seconds, action, *arguments)

    @asynccontextmanager
    async def open(self, stream, settings):
        self.loop, self.stream, self.lease_seconds = asyncio.get_running_loop(), stream, settings.lease_seconds
        self.loop.set_exception_handler(lambda _, context: self.errors.append(context["exception"]))
        self.origin, self.watch = self.loop.time(), Watch(self)
        self.store = self.servers[STORE.name] = Server(self, STORE.name)
        self.status.start(stream.emit)
        for _ in range(self.plan.replicas):
            self.add_pod().state.become_ready(0.0)
        self.announce()
        stream.emit(CountConfirmed(t=0.0, since=0.0))
        for phase, action in zip(self.plan.phases, (self.scrape, self.sync), strict=True):
            self.after(phase * self.plan.sync, action)
        for fault in self.faults:
            self.after(fault.at, self.begin, fault)
        yield

    def check_steps(self, steps):
        pass

    def replicas(self, container=""):
        return self.watch.replicas

    def connect(self, replica, settings):
        return self.servers[replica.name]

    async def confirm(self):
        stop = self.controller_stop
        may_have_stopped = stop and self.plan.sync / 3 < self.now - stop.at < self.lease_patience
        return await self.watch.confirm() and not may_have_stopped

    @property
    def controller_stop(self):
        return next((fault for fault in self.active if fault.kind == "stopped hpa"), None)

    @property
    def lease_patience(self):
        """On a stock cluster, the controller's lease is found stale after 10 s, and it syncs every 15 s."""
        return self.plan.sync * 2 / 3

    def tell_controller(self):
        running = not self.controller_stop
        self.stream.emit(ConditionChanged(t=self.now, condition=CONTROLLER_RUNNING, holds=running))

    def edit(self, fault):
        """A second HPA with a higher minimum acts as this one would with that minimum."""
        count = 1 + int(fault.size * 97) % 5
        spec = self.autoscaler.spec
        if fault.kind == "second hpa" or fault.size < 0.5:
            bounds = {"min_replicas": count, "max_replicas": max(count, spec.max_replicas)}
        else:
            bounds = {"max_replicas": count, "min_replicas": min(count, spec.min_replicas)}
        edited = replace(self.autoscaler, spec=spec.model_copy(update=bounds))
        self.controller = Controller(edited)
        self.truth.edits.append(self.now)
        self.watch.tell(SetupChanged(t=0, subject="HPA web", change=fault.kind, by="kubectl"))

    def record(self):
        self.seats = min(len(self.pods), max(self.seats, sum(pod.contacted and pod.state.ready for pod in self.pods)))
        used = Counter()
        for server in self.servers.values():
            for key, amount in server.ours.items():
                used[key] += amount
        self.truth.moments.append(Moment(self.now, used, self.seats))

    def announce(self, by=""):
        ready = sum(pod.state.ready for pod in self.pods)
        self.truth.counts.append(Count(self.now, len(self.pods), ready, by))
        self.record()
        self.watch.tell(ScaleChanged(t=0, desired=len(self.pods), ready=ready, by=by))

    def add_pod(self):
        pod = Server(self, f"pod-{next(self.names)}")
        pod.faults = [fault for fault in self.active if fault.pod is None]
        pod.refresh()
        self.servers[pod.name] = pod
        self.pods.append(pod)
        self.watch.tell(ReplicaChanged(t=0, replica=pod.name, change="added"))
        return pod

    def become_ready(self, pod, restart=False):
        if pod in self.pods:
            if restart:
                pod.start()
            pod.state.become_ready(self.now)
            self.announce()

    def scale(self, count, by=""):
        while len(self.pods) < count:
            self.after(self.plan.pod_start, self.become_ready, self.add_pod())
        self.pods.sort(key=lambda pod: not pod.state.ready)
        self.pods, leaving = self.pods[:count], self.pods[count:]
        for pod in leaving:
            self.after(self.plan.grace, pod.die)
        self.announce(by)
        for pod in leaving:
            self.watch.tell(ReplicaChanged(t=0, replica=pod.name, change="removed"))

    def scrape(self):
        self.after(self.plan.sync, self.scrape)
        now, resource, samples = self.now, self.plan.resource, []
        for pod in self.pods:
            pod.integrate()
            earlier, pod.look = pod.look, (now, pod.seconds["used"])
            value, window = pod.used.get(resource), now - earlier[0] if earlier else 0.0
            if resource == MEMORY:
                value = pod.filled
            if resource == CPU:
                value = (pod.look[1] - earlier[1]) * 1000 / window if earlier else None
            value = value and value + pod.added_by("sidecar")[resource] / 3
            readable = pod.alive and value is not None and not (resource == GAUGE and pod.fault("frozen"))
            samples.append((pod, {(None, resource): Sample(value, now, window)} if readable else {}))
        self.after(self.plan.lag, self.serve, now, samples)

    def serve(self, taken, samples):
        self.sampled_at = taken
        for pod, sample in samples:
            pod.state.samples = sample

    def sync(self):
        self.after(self.plan.sync, self.sync)
        if self.controller_stop:
            return
        now, current = self.now, len(self.pods)
        states, values = [pod.state for pod in self.pods], {EXTERNAL: self.store.used.get(EXTERNAL)}
        if any(fault.kind == "blind hpa" for fault in self.active):
            states, values = [PodState(phase=each.phase, ready=each.ready) for each in states], {}
        decision = self.controller.reconcile(now, current, states, values)
        if decision.reads:
            sampled_at = now if self.plan.resource == EXTERNAL else self.sampled_at
            is_whole = self.plan.resource != CPU or self.truth.counts[-1].t <= sampled_at - self.plan.sync
            self.truth.syncs.append(Sync(now, None if decision.reads[0].problem else sampled_at, is_whole))
        if decision.replicas != current and not self.plan.status_first:
            self.scale(decision.replicas)
        self.status.update(self.watch.tell, now, current, decision)
        if decision.replicas != len(self.pods):
            self.scale(decision.replicas)

    def victims(self, fault):
        ready = [pod for pod in self.pods if pod.state.ready]
        return ready if fault.pod is None or not ready else [ready[fault.pod % len(ready)]]

    def begin(self, fault):
        match fault.kind:
            case "dead watch" | "silent watch":
                self.watch.fail(fault)
            case "by hand":
                counts = [count for count in range(1, 6) if count != len(self.pods)]
                wanted = [step.expect["replicas"] for step in self.plan.steps if step.expect.get("replicas") in counts]
                self.scale(wanted[-1] if wanted and fault.size < 0.5 else counts[int(fault.size * 97) % 4], "kubectl")
            case "killed" | "restarted" | "oom killed":
                self.kill(fault)
            case "edited" | "second hpa":
                self.edit(fault)
            case "stopped hpa":
                self.active.append(fault)
                self.after(self.lease_patience, self.tell_controller)
                self.after(fault.length, self.end, fault)
                self.after(fault.length + 0.001, self.tell_controller)
            case _:
                self.active.append(fault)
                external = self.plan.resource == EXTERNAL and fault.kind != "starved"
                struck = self.pods if fault.pod is None else self.victims(fault)
                for server in [*struck, *[self.store] * (external and not (fault.pod or 0) % 2)]:
                    server.faults.append(fault)
                    server.refresh()
                self.record()
                self.after(fault.length, self.end, fault)

    def end(self, fault):
        self.active.remove(fault)
        for server in self.servers.values():
            if fault in server.faults:
                server.faults.remove(fault)
                server.refresh()
        self.record()

    def kill(self, fault):
        """Once, or for the smallest sizes again and again."""
        if fault.size < 0.4 and self.now < fault.at + fault.length:
            self.after(self.plan.period * (1 + int(fault.size * 10)), self.kill, fault)
        for pod in self.victims(fault):
            pod.die()
            if fault.kind != "killed":
                self.watch.tell(ReplicaChanged(t=0, replica=pod.name, change=fault.kind.replace(" ", "_")))
            if fault.kind == "killed":
                self.pods.remove(pod)
                self.watch.tell(ReplicaChanged(t=0, replica=pod.name, change="removed"))
                self.after(self.plan.pod_start, self.become_ready, self.add_pod())
            elif int(fault.size * 100) % 2:
                pod.start()  # too quickly for a probe to notice
            else:
                pod.state.ready, pod.state.readiness_changed_at = False, self.now
                self.after(min(fault.length, 10), self.become_ready, pod, True)
            self.announce()
