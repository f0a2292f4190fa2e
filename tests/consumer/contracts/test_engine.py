"""A run comes out the same, whether it is compiled, shown, or judged at every tick."""

import tracemalloc
from dataclasses import asdict, replace

import pytest

from resource_consumer._core.scores import ScoreKeeper
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._scenario.shapes import Samples, Wave
from resource_consumer._simulation import compiling
from resource_consumer._simulation.checks import check_predictable
from resource_consumer._simulation.simulator import Simulator
from tests.consumer.autoscaling.test_hpa_controller import resource
from tests.consumer.random_scenarios import outcome, random_queue_scenario, random_scenario

# The first two passed on load that had not arrived, and the others were not the same in every way of running.
SEEDS = [180, 335, 229, 556, *range(90)]
CASES = [
    pytest.param(make, seed, marks=pytest.mark.slow if number >= 20 else ())
    for make, seeds in ((random_scenario, SEEDS), (random_queue_scenario, range(40)))
    for number, seed in enumerate(seeds)
]
ENGINES = [pytest.param("compiled", marks=pytest.mark.slow), "uncompiled"]
ONE_CPU = {"workload": {"requests": {"cpu": 1}}, "hpa": {"maxReplicas": 9}, "period": 5}


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(compiling, "_compiled", None)


@pytest.mark.parametrize(("make", "seed"), CASES)
@pytest.mark.slow
def test_judging_fewer_ticks_and_telling_less_change_nothing(make, seed):
    scenario, keeper = make(seed), ScoreKeeper()
    *expected, scores = outcome(scenario, seed, lambda _: None, detailed=True)
    for run in (outcome(scenario, seed), outcome(scenario, seed, keeper)):
        assert [*run[:2]] == expected
        assert run[2] == pytest.approx(scores, abs=2e-3)
    assert asdict(keeper.scores()) == pytest.approx(scores, abs=2e-3)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize(("make", "seed"), CASES)
def test_compiling_changes_no_event(make, seed, monkeypatch):
    scenario, fast, plain = make(seed), [], []
    expected = outcome(scenario, seed, fast.append)
    monkeypatch.setattr(compiling, "_compiled", None)
    assert outcome(scenario, seed, plain.append) == expected
    assert plain == fast


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", [3, 5, 11, 12, 17])
def test_a_fork_goes_on_as_the_original_and_leaves_it_alone(seed, engine, request):
    request.getfixturevalue(engine)
    scenario = random_scenario(seed)
    step = replace(scenario.steps[0], expect=None, allow=frozenset({"saturation", "oom"}))
    original = Simulator(scenario, Settings(scenario.period), seed)
    original.run([step], load_follows=True)
    twin, before = original.fork(), original.scores()
    original.fork().run([step.scaled(3)])
    assert original.scores() == before
    for each in (twin, original):
        each.run([step])
    assert (twin.counts, twin.scores()) == (original.counts, original.scores())
    assert twin.scores().replica_hours > before.replica_hours


def test_most_ticks_are_not_judged():
    scenarios, events = [random_scenario(seed) for seed in range(20)], []
    for each in scenarios:
        outcome(each, 0, events.append)
    judged = sum(each.kind == "tick_sent" for each in events)
    assert judged < sum(each.least_seconds / each.period for each in scenarios) / 3


@pytest.mark.parametrize("expect", [{}, {"expect": {"never_above": 9}}])
def test_the_work_outside_the_engine_does_not_grow_with_the_span(expect):
    def work(hours):
        wave = {"wave": {"low": 1, "high": 6, "every": "1h"}}
        scenario = read_scenario(ONE_CPU | {"steps": [{"cpu": wave, "for": f"{hours}h", **expect}]})
        simulator = Simulator(scenario, Settings(5), 0)
        simulator.run(scenario.steps)
        assert simulator.scores().changes > 4 * hours
        return simulator.work

    assert work(12) < 1.2 * work(2)


@pytest.mark.parametrize("allow", [[], ["oom"]])
def test_a_cpu_limit_holds_at_each_moment_and_not_only_for_a_samples_mean(allow):
    """Bursts to ten times the limit, for a third of the time: a pod uses a third of its limit."""
    workload = {"requests": {"cpu": "100m"}, "limits": {"cpu": "100m"}}
    hpa = {"maxReplicas": 2, "metrics": [resource(amount=60)]}
    read = read_scenario({"period": 1, "workload": workload, "hpa": hpa, "steps": [{"for": 600, "allow": allow}]})
    bursts = Samples([*range(600)], [1000, 0, 0] * 200)
    step = replace(read.steps[0], shapes={"cpu": bursts}, allow=read.steps[0].allow | {"saturation"})
    assert outcome(replace(read, steps=[step]), 0)[1] == [(0, 1)]


@pytest.mark.usefixtures("compiled")
def test_a_long_run_does_not_depend_on_its_seeds_alignment_with_a_traces_samples():
    read = read_scenario(ONE_CPU | {"steps": [{"for": "48h"}]})
    bursts = Samples([600 * n for n in range(288)], [700, 2500] * 144)
    scenario = replace(read, steps=[replace(read.steps[0], shapes={"cpu": bursts})])
    overloads = [outcome(scenario, seed)[2]["overloaded_seconds"] for seed in range(5)]
    assert max(overloads) < 1.1 * min(overloads)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.slow
def test_memory_does_not_grow_with_the_span():
    def peak(hours):
        read = read_scenario(ONE_CPU | {"steps": [{"for": 1}]})
        step = replace(read.steps[0], shapes={"cpu": Wave(900, 5000, 7200, hours * 3600)}, duration=hours * 3600)
        tracemalloc.start()
        try:
            Simulator(replace(read, steps=[step]), Settings(15), 0, ScoreKeeper()).run([step])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20) * 1.5 > peak(60)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_largest_sums_stay_exact_and_larger_ones_are_refused(engine, request):
    request.getfixturevalue(engine)

    def scenario(each):
        hpa = {"maxReplicas": 10_000, "metrics": [resource("memory")]}
        workload = {"replicas": 5000, "requests": {"memory": f"{each}Gi"}}
        steps = [{"memory": f"{each * 3000}Gi", "for": "5m"}]
        return read_scenario({"period": 5, "workload": workload, "hpa": hpa, "steps": steps})

    assert not [*check_predictable(scenario(200))]
    assert [count for _, count in outcome(scenario(200), 0)[1]] == [5000, 6000]
    assert "more than an HPA can add up" in next(check_predictable(scenario(1000)))
