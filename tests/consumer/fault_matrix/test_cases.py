"""Faults at chosen moments, too narrow for a few hundred random cases to be sure of finding."""

from dataclasses import replace

import anyio
import pytest

from tests.consumer.fault_matrix.cases import CPU, EXTERNAL, GAUGE, MEMORY, MI, NEVER, Fault, Plan, Step, metric
from tests.consumer.fault_matrix.matrix import run
from tests.consumer.fault_matrix.world import World

DISABLED = {"selectPolicy": "Disabled"}


def plan(replicas, *steps, resource=CPU, up=None, window=60, **more):
    """A stock cluster's timings. The target is 200m, or 10 of the external value, for each pod."""
    behavior = {"scaleUp": up or {}, "scaleDown": {"stabilizationWindowSeconds": window}}
    hpa = {"maxReplicas": 6, "metrics": [metric(resource)], "behavior": behavior}
    steps = [Step({resource: (level, level)}, duration, expect) for level, duration, expect in steps]
    return replace(Plan(5, 15, 5, (0.2, 0.7), 5, 0, False, resource, replicas, hpa, steps=steps), **more)


def fault(kind, at, length=0, size=0.0):
    return Fault(kind, at, length, size, None)


CASES = {
    "the HPA goes blind for good before its window is over": (
        plan(3, (130, 0, {"replicas": 1, "within": 200}), window=120),
        fault("blind hpa", 60, NEVER),
        "unseen",
    ),
    "only blindness keeps the HPA from being early": (
        plan(3, (130, 0, {"replicas": 1, "not_before": 200}), status=1),
        fault("blind hpa", 50, 170),
        "unseen",
    ),
    "the count was set by hand in the step before": (
        plan(1, (130, 60, {}), (530, 0, {"replicas": 3, "within": 100}), up=DISABLED, status=1),
        fault("by hand", 50),
        "scaled_by_other",
    ),
    "other load in the step before breaks a hold": (
        plan(1, (130, 60, {}), (130, 0, {"replicas": 1, "hold": 60})),
        fault("other driver", 48.5, 6, 1),
        "disturbed",
    ),
    "other load in the step before raises the count": (
        plan(1, (130, 90, {}), (130, 0, {"replicas": 6, "within": 100, "settled": False}), window=300, status=1),
        fault("other driver", 30, 40, 1),
        "disturbed",
    ),
    "a moment of another value is all that a sample needs": (
        plan(5, (46, 0, {"replicas": 5, "hold": 60}), resource=EXTERNAL),
        fault("other driver", 25.2, 1, 1),
        "disturbed",
    ),
    "another driver takes up the limit for a while": (
        plan(1, (130, 100, {}), cpu_limit=500),
        fault("other driver", 10, 60, 1),
        "starved",
    ),
    "a frozen pod takes up a higher load late": (
        plan(1, (10, 100, {}), (190, 30, {})),
        fault("frozen", 99.9, 4),
        "starved",
    ),
    "a frozen pod's late reading covers more than its interval": (
        plan(1, (190, 120, {})),
        fault("frozen", 50.1, 8.9),
        "starved",
    ),
    "load goes to pods that left while the watch was dead, which starts the window early": (
        plan(5, (330, 0, {"replicas": 2, "settled": False}), (130, 0, {"replicas": 1, "not_before": 45}), grace=100),
        fault("dead watch", 50, 70),
        "disturbed",
    ),
    "a sidecar takes the count to where our load would not": (
        plan(1, (330, 0, {"replicas": 3, "within": 200, "hold": 10}), status=1),
        fault("sidecar", 0.1, NEVER, 0.6),
        "unexplained",
    ),
    "a sidecar breaks a bound": (
        plan(1, (330, 200, {"never_above": 2})),
        fault("sidecar", 0.1, NEVER, 0.6),
        "unexplained",
    ),
    "a sidecar keeps the count from falling": (
        plan(3, (330, 0, {"replicas": 2, "within": 300})),
        fault("sidecar", 0.1, NEVER, 0.6),
        "unexplained",
    ),
    "the HPA is edited": (plan(1, (130, 0, {"replicas": 1, "hold": 60})), fault("edited", 50), "setup_changed"),
    "a second HPA comes in a step that expects nothing": (
        plan(1, (130, 60, {}), (130, 0, {"replicas": 1})),
        fault("second hpa", 20),
        "setup_changed",
    ),
    "the controller stops during a hold": (
        plan(1, (130, 0, {"replicas": 1, "hold": 120})),
        fault("stopped hpa", 70, NEVER),
        "unseen",
    ),
    "memory is starved for a third of a short step": (
        plan(1, (734 * MI, 7, {}), resource=MEMORY, period=0.8),
        fault("starved", 0.02, 2.4, 0.03),
        "starved",
    ),
    "a server with a gauge stands still between two ticks": (
        plan(1, (5, 15, {}), resource=GAUGE),
        fault("frozen", 5.2, 4.5),
        "starved",
    ),
}


@pytest.mark.parametrize(("plan", "fault", "cause"), CASES.values(), ids=CASES)
def test_a_fault_that_decides_the_outcome_voids_it(plan, fault, cause):
    assert run(plan).status == plan.status
    ended = run(plan, (fault,)).ended
    assert (ended.exit_status, ended.cause) == (3, cause)


def test_a_hold_waits_until_a_replaced_pod_no_longer_keeps_the_hpa_from_acting():
    timings = {"period": 1, "sync": 2, "lag": 0.81, "phases": (0.42, 0.59), "pod_start": 1.44, "status_first": False}
    too_few = plan(4, (950, 0, {"replicas": 4, "hold": 2}), status=1, **timings)
    with_fault = run(too_few, (Fault("killed", 2.22, 0, 1, 0),))
    assert (run(too_few).status, with_fault.status, with_fault.violations) == (1, 1, [])


def test_a_window_that_outlasts_a_blind_spell_passes():
    waits = plan(3, (130, 0, {"replicas": 1, "not_before": 200}), window=240)
    assert run(waits, (fault("blind hpa", 50, 160),)).status == 0


def test_an_hpa_that_ignores_a_saturated_pod_fails_however_little_of_the_load_it_can_see():
    stuck = plan(1, (930, 0, {"replicas": 5, "within": 100}), up=DISABLED, cpu_limit=500)
    assert run(stuck).status == 1


@pytest.fixture
def slow_reads(monkeypatch):
    async def confirm(world):
        await anyio.sleep(0.05)
        return await world.watch.confirm()

    monkeypatch.setattr(World, "confirm", confirm)


@pytest.mark.usefixtures("slow_reads")
def test_the_fresh_read_does_not_lengthen_a_step():
    ended = run(plan(1, *[(130, 60, {"never_above": 1})] * 3)).ended
    assert (ended.exit_status, ended.t) == (0, pytest.approx(180, abs=1))


@pytest.mark.usefixtures("slow_reads")
def test_a_step_that_has_ended_is_no_pass_if_its_fresh_read_finds_a_change():
    steps = plan(1, (130, 60, {"never_above": 1}), (130, 60, {}))
    ended = run(steps, (fault("silent watch", 58, 0, 1), fault("by hand", 59))).ended
    assert (ended.exit_status, "perhaps within this step" in ended.message) == (4, True)
