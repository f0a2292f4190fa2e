"""The CPU control loop against a modelled machine, in virtual time."""

import bisect
import math
import random

import pytest

from resource_consumer_server._cpu_budget import CpuBudget


class Machine:
    """Wakes late, charges for each wake-up and overshoots each burn, as a real one does."""

    def __init__(self, cores=4):
        self.now = self.used = 0.0
        self.slices = []
        self._cores = cores
        self._budget = CpuBudget()
        self._random = random.Random(1)
        self._history = [(0.0, 0.0)]

    def run(self, millicores, seconds, other_millicores=0):
        end = self.now + seconds
        while self.now < end:
            plan = self._budget.next_slice(self.now, self.used, millicores / 1000, self._cores)
            self.slices.append(plan)
            length = min(plan.seconds, end - self.now)
            burn = min(plan.burn_per_thread * self._random.uniform(1, 1.05), length)
            self.spend(burn, burn * plan.threads + 100e-6)
            self.spend(length - burn + self._random.uniform(0, 0.0002), length * other_millicores / 1000)

    def spend(self, seconds, cpu_seconds):
        self.now += seconds
        self.used += cpu_seconds
        self._history.append((self.now, self.used))

    def millicores(self, start, seconds=1):
        return 1000 * (self._used_at(start + seconds) - self._used_at(start)) / seconds

    def _used_at(self, time):
        index = bisect.bisect(self._history, (time, math.inf))
        (then, was), (later, used) = self._history[index - 1 : index + 1]
        return was + (used - was) * (time - then) / (later - then)


@pytest.mark.parametrize("asked", [5, 20, 250, 900, 1000, 1500, 3700])
def test_every_window_holds_the_level_with_overhead_included(asked):
    machine = Machine()
    machine.run(asked, 4)
    for start in range(29):
        assert machine.millicores(start / 10) == pytest.approx(asked, abs=1, rel=0.005)
    assert max(plan.seconds for plan in machine.slices) <= 0.05  # half a CFS period


def test_other_processes_of_the_container_count_towards_the_level():
    machine = Machine()
    machine.run(300, 3, other_millicores=200)
    assert machine.millicores(1) == pytest.approx(300, abs=2)


@pytest.mark.parametrize(("before", "after"), [(0, 250), (250, 700), (4000, 5), (5, 3000), (700, 0)])
def test_the_first_window_after_a_change_holds_the_new_level(before, after):
    machine = Machine()
    machine.run(before, 1)
    machine.spend(0.5, 0)  # a debt at the old level
    changed = machine.now
    machine.run(after, 2)
    assert machine.millicores(changed) == pytest.approx(after, abs=1, rel=0.005)


def test_a_long_stall_is_not_made_up_in_a_burst():
    machine = Machine()
    machine.run(250, 1)
    machine.spend(10, 0)
    resumed = machine.now
    machine.run(250, 2)
    assert 250 <= machine.millicores(resumed) < 250 * 1.05


def test_a_short_stall_is_made_up():
    machine = Machine()
    machine.run(250, 0.5)
    machine.spend(0.03, 0)
    machine.run(250, 1)
    assert machine.millicores(0) == pytest.approx(250, abs=1)


def test_a_small_burst_of_overhead_is_paid_back():
    machine = Machine()
    machine.run(100, 0.2)
    machine.spend(0.03, 0.03)
    machine.run(100, 1)
    assert machine.millicores(0) == pytest.approx(100, abs=1)


def test_a_large_burst_of_overhead_is_forgiven_after_half_a_second():
    machine = Machine()
    machine.run(100, 1)
    machine.spend(3, 3)
    ended = machine.now
    machine.run(100, 2)
    assert machine.millicores(ended, 0.4) < 5
    assert machine.millicores(ended + 0.55) == pytest.approx(100, abs=1)


def test_no_level_means_no_wake_ups():
    assert CpuBudget().next_slice(0, 0, 0, cores=4).seconds == math.inf


def test_every_core_can_be_filled():
    machine = Machine(cores=64)
    machine.run(64_000, 2)
    assert machine.millicores(0.5) == pytest.approx(64_000, rel=0.01)
    assert {plan.threads for plan in machine.slices} == {64}
