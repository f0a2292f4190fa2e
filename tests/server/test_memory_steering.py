"""The memory control loop against a modelled container. A call to `poll` stands for one wake-up."""

import random

import pytest

from resource_consumer_server._memory_steering import LARGEST_STEP, MemoryLevel, MemorySteering
from resource_consumer_server._meter import MemoryReading

from .process import MIB


class Container:
    def __init__(self, ceiling=8000):
        self.other = 40 * MIB
        self.ceiling = ceiling * MIB
        self.swapped_fraction = 0.0
        self.sizes = [0]
        self._steering = MemorySteering()

    @property
    def used(self):
        page_tables = self.sizes[-1] // 512
        return self.other + int(self.sizes[-1] * (1 - self.swapped_fraction)) + page_tables

    def poll(self, total, allowed_to_oom=0, times=1):
        level = MemoryLevel(total * MIB, allowed_to_oom * MIB)
        for _ in range(times):
            for _ in range(1000):
                reading = MemoryReading(self.used, self.ceiling + 8 * MIB, self.ceiling, 16000 * MIB)
                self.sizes.append(self._steering.next_size(level, reading, self.sizes[-1]))
                assert self.sizes[-1] - self.sizes[-2] <= LARGEST_STEP
                if not self._steering.is_moving:
                    break
            else:
                pytest.fail("it never came to rest")
        return self.used / MIB


@pytest.mark.parametrize("asked", [64, 500, 4096])
def test_a_level_is_reached_at_once_from_below_and_then_left_alone(asked):
    container = Container()
    assert container.poll(asked) == pytest.approx(asked, abs=0.1)
    container.poll(asked, times=20)
    assert container.sizes == sorted(container.sizes)
    assert len(set(container.sizes[-21:])) == 1


def test_a_lower_level_and_a_release_take_one_step():
    container = Container()
    container.poll(500)
    assert container.poll(100) == pytest.approx(100, abs=1)
    assert container.poll(0) == 40


def test_a_level_below_idle_holds_nothing():
    container = Container()
    container.poll(10, times=5)
    assert set(container.sizes) == {0}


def test_noise_and_blips_move_nothing():
    container, noise = Container(), random.Random(1)
    container.poll(200)
    held = container.sizes[-1]
    for second in range(100):
        container.other = 40 * MIB + noise.randint(-MIB // 3, MIB // 3) + (30 * MIB if second % 10 == 5 else 0)
        container.poll(200)
        assert container.sizes[-1] == held


@pytest.mark.parametrize("change", [-20, 20])
def test_a_lasting_change_in_page_cache_is_followed_without_overshoot(change):
    container = Container()
    container.poll(200)
    container.other += change * MIB
    errors = [(container.poll(200) - 200) / change for _ in range(10)]
    assert errors == sorted(errors, reverse=True)
    assert errors[1] > 0.4
    assert 0 <= errors[-1] < 0.03


def test_the_ceiling_clamps_and_is_followed_in_both_directions():
    container = Container(ceiling=248)
    assert container.poll(1000) == pytest.approx(248, abs=0.1)
    container.ceiling = 200 * MIB
    assert container.poll(1000) == pytest.approx(200, abs=0.2)
    container.ceiling = 900 * MIB
    assert container.poll(1000, times=2) == pytest.approx(900, abs=0.1)


@pytest.mark.parametrize(("total", "allowed", "expected"), [(1000, 1000, 1000), (1000, 1, 249), (99999, 99999, 16000)])
def test_only_what_opted_in_passes_the_ceiling_and_nothing_exhausts_the_machine(total, allowed, expected):
    assert Container(ceiling=248).poll(total, allowed) == pytest.approx(expected, abs=0.1)


def test_swapped_out_ballast_is_not_chased():
    container = Container()
    container.swapped_fraction = 0.9
    container.poll(200, times=10)
    assert max(container.sizes) == 200 * MIB
