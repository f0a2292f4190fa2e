"""The simulator and a live `Session` on the same modelled cluster give the same verdicts, at the same times."""

import random
from contextlib import suppress

import pytest

from resource_consumer import ResourceConsumerError
from resource_consumer._core.settings import Settings
from resource_consumer._run.options import RunOptions
from resource_consumer._run.session import Session
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.margins import perform
from resource_consumer._simulation.simulator import Simulator
from tests.consumer.autoscaling.test_hpa_controller import named, resource
from tests.consumer.fakes import in_virtual_time
from tests.consumer.virtual import Virtual

pytestmark = pytest.mark.slow
SEEDS = range(60)


def random_scenario(seed):
    rng = random.Random(seed)
    period, from_zero = rng.choice([0.5, 3, 5, 20]), rng.random() < 0.3
    length = 25 if period < 1 else 200

    def amount(most, unit=""):
        level = f"{rng.randint(most // 20, most)}{unit}"
        return {"ramp_to": level} if rng.random() < 0.25 else level

    def step():
        written = {"cpu": amount(1100, "m"), "for": rng.choice([rng.uniform(0.4, 3), rng.randint(3, length)])}
        written |= {"memory": amount(500, "Mi")} if rng.random() < 0.3 else {}
        written |= {"external": {"q": rng.choice([0, 0, 25, 60, "failing"])}} if from_zero else {}
        written |= {"allow": ["saturation"]} if rng.random() < 0.2 else {}
        low = rng.randint(1, 3)
        expect = {
            "replicas": [low, low + 4],
            "within": rng.randint(30, 2 * length),
            "hold": rng.randint(0, length // 2),
        }
        return written | ({"expect": expect} if rng.random() < 0.6 else {})

    def rules():
        policies = [{"type": "Pods", "value": rng.randint(1, 2), "periodSeconds": rng.randint(10, 120)}]
        return {"stabilizationWindowSeconds": rng.randint(0, 60)} | rng.choice([{}, {"policies": policies}])

    hpa = {"minReplicas": int(not from_zero), "maxReplicas": rng.choice([2, 8])}
    hpa["metrics"] = [named("External", "AverageValue", 10) if from_zero else resource()]
    hpa |= rng.choice([{}, {"behavior": {"scaleUp": rules(), "scaleDown": rules()}}])
    workload = {"requests": {"cpu": "200m"}, "limits": {"cpu": "500m", "memory": "400Mi"}}
    steps = [step() for _ in range(rng.randint(1, 3))]
    return read_scenario({"period": period, "workload": workload, "hpa": hpa, "steps": steps})


def verdicts(events):
    ended = [event for event in events if event.kind == "step_ended"]
    return [(step.result, step.cause, pytest.approx(step.end, abs=0.01)) for step in ended]


def counts(events):
    return [(round(event.t, 1), event.desired, event.ready) for event in events if event.kind == "scale_changed"]


def simulated(scenario):
    events = []
    Simulator(scenario, Settings(scenario.period), 0, events.append, detailed=True).run(
        scenario.resolve(scenario.autoscaler)
    )
    return events


@pytest.mark.parametrize("seed", SEEDS)
def test_a_session_in_virtual_time_agrees(seed):
    scenario, live = random_scenario(seed), []
    with suppress(ResourceConsumerError):
        in_virtual_time(Session(scenario, RunOptions(target=Virtual(scenario)), live.append).run)
    predicted = simulated(scenario)
    assert verdicts(live) == [(result, cause, end.expected) for result, cause, end in verdicts(predicted)]
    assert counts(live) == counts(predicted)


@pytest.mark.parametrize("seed", SEEDS)
def test_skipping_repeated_ticks_and_going_step_by_step_change_nothing(seed):
    scenario = random_scenario(seed)
    quick = Simulator(scenario, Settings(scenario.period), 0)
    for index, (result, _, end) in enumerate(verdicts(simulated(scenario))):
        ending = perform(quick, scenario.steps[index], last=index == len(scenario.steps) - 1)
        assert ending.result == result
        assert result != "passed" or quick.now == end


def test_these_scenarios_reach_every_kind_of_verdict():
    seen = {(result, cause) for seed in SEEDS for result, cause, _ in verdicts(simulated(random_scenario(seed)))}
    assert {("passed", ""), ("passed", "saturated"), ("failed", ""), ("undelivered", "saturated")} <= seen


@pytest.mark.parametrize("seed", range(20))
def test_they_agree_on_start_up_and_replacements_too(seed):
    rng = random.Random(seed)
    startup = {"cpu": f"{rng.randint(100, 900)}m", "for": rng.randint(20, 70), "ready_after": rng.randint(6, 70) + 0.3}
    workload = {"kind": rng.choice(["Deployment", "StatefulSet"]), "replicas": 2, "requests": {"cpu": "200m"}}
    workload |= {"limits": {"cpu": "500m"}, "baseline": {"cpu": "20m"}, "startup": startup}
    step = rng.choice([{"rollout": True}, {"kill": 1}, {"kill": 2}])
    steps = [{"cpu": "130m", "for": 60}, step | rng.choice([{"for": 30}, {"expect": {"replicas": 2, "hold": 150}}])]
    scenario = read_scenario(
        {"period": 5, "workload": workload, "hpa": {"maxReplicas": 6, "metrics": [resource()]}, "steps": steps}
    )
    live = []
    with suppress(ResourceConsumerError):
        in_virtual_time(Session(scenario, RunOptions(target=Virtual(scenario)), live.append).run)
    predicted = simulated(scenario)
    assert verdicts(live) == [(result, cause, end.expected) for result, cause, end in verdicts(predicted)]
    assert counts(live) == counts(predicted)


@pytest.mark.parametrize("seed", range(12))
def test_they_agree_on_a_queue_too(seed):
    rng = random.Random(seed)
    queue = {"cpu": "20ms"} | rng.choice([{}, {"timeout": 20}, {"pause": 6}])
    workload = {"requests": {"cpu": "200m"}, "limits": {"cpu": "400m"}, "queue": queue}
    hpa = {"maxReplicas": 6, "metrics": [rng.choice([resource(), named("External", "AverageValue", 200)])]}
    first = {"arrivals": rng.randint(5, 70), "for": 100}
    second = {"enqueue": rng.randint(100, 9000), "expect": {"backlog": 50, "within": rng.choice([40, 300])}}
    scenario = read_scenario({"period": 5, "workload": workload, "hpa": hpa, "steps": [first, second]})
    live = []
    with suppress(ResourceConsumerError):
        in_virtual_time(Session(scenario, RunOptions(target=Virtual(scenario)), live.append).run)
    predicted = simulated(scenario)
    assert verdicts(live) == [(result, cause, end.expected) for result, cause, end in verdicts(predicted)]
    assert counts(live) == counts(predicted)
    backlogs = [[each.backlog for each in run if each.kind == "queue_read"] for run in (live, predicted)]
    assert backlogs[0] == pytest.approx(backlogs[1], abs=1)
