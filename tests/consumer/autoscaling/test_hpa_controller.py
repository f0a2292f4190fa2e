"""The controller's rules, each with figures worked out from Kubernetes' own arithmetic."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resource_consumer._autoscaling.hpa.arithmetic import Hpa
from resource_consumer._autoscaling.hpa.controller import Controller
from resource_consumer._autoscaling.hpa.pods import PodState, Sample
from resource_consumer._autoscaling.hpa.spec import HpaSpec
from tests.consumer.hpa_cases import samples_of

MI = 2**20
REQUESTS = {(None, "cpu"): 200, ("app", "cpu"): 100, (None, "memory"): 100 * MI}
UNLIMITED = {
    "scaleUp": {"policies": [{"type": "Pods", "value": 1000, "periodSeconds": 1}]},
    "scaleDown": {"stabilizationWindowSeconds": 0},
}


def target(kind, amount):
    key = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}[kind]
    return {"type": kind, key: amount}


def resource(name="cpu", kind="Utilization", amount=50):
    return {"type": "Resource", "resource": {"name": name, "target": target(kind, amount)}}


def named(source, kind, amount):
    described = {"describedObject": {"kind": "Service", "name": "web"}} if source == "Object" else {}
    return {"type": source, source.lower(): {"metric": {"name": "q"}, "target": target(kind, amount), **described}}


IN_CONTAINER = {"type": "ContainerResource", "containerResource": {**resource()["resource"], "container": "app"}}
QUEUE = named("External", "AverageValue", 1)
PENDING = PodState(phase="Pending", ready=False)
UNMEASURED = PodState()


def controller(*metrics, flags=None, **spec):
    spec = HpaSpec.model_validate({"maxReplicas": 100, "metrics": list(metrics), **spec})
    return Controller(Hpa(spec, REQUESTS), **flags or {})


def cpu(*millicores):
    return [PodState(samples_of({"cpu": each}, "app")) for each in millicores]


def decide(metrics, pods, values=None, current=None, behavior=UNLIMITED):
    current = len(pods) if current is None else current
    return controller(*metrics, behavior=behavior).reconcile(1000, current, pods, values or {})


def follow(hpa, start, wanted, every=15):
    """Each sync's decision, when the queue calls for these counts in turn."""
    decisions, current = [], start
    for index, count in enumerate(wanted):
        decisions.append(hpa.reconcile(index * every, current, [UNMEASURED] * current, {"external:q": count}))
        current = decisions[-1].replicas
    return decisions


def counts(*arguments, **options):
    return [decision.replicas for decision in follow(*arguments, **options)]


def policies(*triples, **more):
    listed = [{"type": kind, "value": value, "periodSeconds": period} for kind, value, period in triples]
    return {"policies": listed, "stabilizationWindowSeconds": 0, **more}


@pytest.mark.parametrize(
    ("metric", "pods", "expected"),
    [
        (resource(), cpu(250), 3),
        (resource(), cpu(111, 111), 2),  # 55.5% is read as 55%, which is tolerated
        (resource(), cpu(111.01, 111.01), 3),  # a part of a millicore is rounded up first
        (resource(), cpu(*[90] * 10), 10),
        (resource(), cpu(*[89] * 10), 9),
        (resource(), cpu(*[28] * 25), 8),  # 0.28 x 25 is a little over 7 in doubles
        (resource(kind="AverageValue", amount="100m"), cpu(110, 111), 2),  # the mean is truncated
        (resource("memory"), [PodState(samples_of({"memory": 120 * MI}))], 3),
        (resource("memory", "AverageValue", "40Mi"), [PodState(samples_of({"memory": 120 * MI}))], 3),
        (IN_CONTAINER, cpu(250), 5),
        (named("Pods", "AverageValue", 10), [PodState(samples_of({"metric:q": 25}))] * 2, 5),
        (named("Pods", "AverageValue", 10), [PodState(samples_of({"metric:q": -25}))] * 2, 1),
        (resource(), [*cpu(250), PENDING, PENDING], 3),
        (resource(), [*cpu(450), PENDING, UNMEASURED], 5),
        (resource(), [*cpu(150), UNMEASURED, UNMEASURED], 3),  # idle newcomers would turn it into a scale-down
        (resource(), [*cpu(10, 10, 10), UNMEASURED], 3),  # the fourth counts as its whole request
        (resource(), [*cpu(10, 10, 10), PENDING], 1),  # an unready one does not count on the way down
        (resource(amount=200), [*cpu(10, 10, 10), UNMEASURED], 2),  # or as the target, if that is more
        (resource(kind="AverageValue", amount="100m"), [*cpu(10, 10, 10), UNMEASURED], 2),
    ],
)
def test_metrics_that_are_read_from_pods(metric, pods, expected):
    assert decide([metric], pods).replicas == expected


def test_leaving_and_failed_pods_are_ignored_and_a_surge_does_not_turn_the_direction():
    gone = [PodState(cpu(900)[0].samples, terminating=True), PodState(cpu(900)[0].samples, phase="Failed")]
    assert decide([resource()], [*cpu(100, 100), *gone], current=2).replicas == 2
    assert decide([resource()], [*cpu(50, 50, 50, 50, 50), UNMEASURED], current=3).replicas == 3


@pytest.mark.parametrize(
    ("state", "sampled_at", "counted"),
    [
        ({"started_at": 950, "readiness_changed_at": 980}, 994, False),
        ({"started_at": 950, "readiness_changed_at": 980}, 995, True),
        ({"started_at": 950, "readiness_changed_at": 950, "ready": False}, 995, False),
        ({"started_at": 0, "readiness_changed_at": 990}, 995, True),
        ({"started_at": 0, "readiness_changed_at": 29, "ready": False}, 995, False),
        ({"started_at": 0, "readiness_changed_at": 30, "ready": False}, 995, True),
    ],
)
def test_cpu_from_a_pods_start_is_left_out_but_memory_is_not(state, sampled_at, counted):
    usage = {"cpu": 400, "memory": 200 * MI}
    pods = [PodState({(None, key): Sample(value, sampled_at, 15) for key, value in usage.items()}, **state)]
    assert decide([resource()], pods).replicas == (4 if counted else 1)
    assert decide([resource("memory")], pods).replicas == 4


@pytest.mark.parametrize(("source", "load"), [("Object", "metric:q"), ("External", "external:q")])
def test_metrics_that_are_one_value(source, load):
    pods = [UNMEASURED, UNMEASURED, PENDING]
    assert decide([named(source, "Value", 50)], pods, {load: 100}).replicas == 4  # twice the two that are ready
    assert decide([named(source, "Value", 50)], pods, {load: 55}).replicas == 3
    assert decide([named(source, "AverageValue", 50)], pods, {load: 165}).replicas == 3
    assert decide([named(source, "AverageValue", 50)], pods, {load: 166}).replicas == 4
    for decision in (
        decide([named(source, "Value", 50)], pods, {load: None}),
        decide([named(source, "Value", 50)], [], {load: 100}, current=3),
    ):
        assert (decision.replicas, decision.reason) == (3, f"FailedGet{source}Metric")


def test_the_highest_metric_wins_and_an_unread_one_blocks_only_scaling_down():
    highest = decide([resource(), QUEUE], cpu(150, 150), {"external:q": 5})
    assert (highest.leading, highest.replicas) == (1, 5)
    assert decide([resource(), QUEUE], cpu(150, 150)).replicas == 3
    blocked = decide([resource(), QUEUE], cpu(10, 10))
    assert (blocked.replicas, blocked.reason) == (2, "FailedGetExternalMetric")
    without_requests = Controller(Hpa(HpaSpec.model_validate({"maxReplicas": 5})))
    assert "requests" in without_requests.reconcile(0, 1, cpu(900), {}).reads[0].problem


def test_each_direction_has_its_tolerance():
    behavior = {"scaleUp": {"tolerance": "0.02"}, "scaleDown": {"tolerance": "0.3", "stabilizationWindowSeconds": 0}}
    decided = [decide([resource()], cpu(*[each] * 10), behavior=behavior).replicas for each in (68, 70, 102, 104)]
    assert decided == [7, 10, 10, 11]
    assert controller(QUEUE, behavior={"scaleUp": {"tolerance": "0.35"}}).autoscaler.tolerances()[1] == 350 * 0.001


def test_without_behavior_the_count_doubles_and_the_highest_recent_proposal_rules():
    decisions = follow(controller(QUEUE), 1, [20, 1, 1, 1, 1, 1], every=60)
    assert [(each.replicas, each.reason) for each in decisions] == [
        (4, "ScaleUpLimit"),
        (8, "ScaleUpLimit"),
        (16, "ScaleUpLimit"),
        (20, "ScaleDownStabilized"),
        (20, "ScaleDownStabilized"),
        (1, "DesiredWithinRange"),
    ]


def test_an_empty_behavior_brings_other_limits():
    assert counts(controller(QUEUE, behavior={}), 1, [30, 30, 30, 1]) == [5, 10, 20, 20]
    assert counts(controller(QUEUE, behavior={}), 1, [30] * 4, every=5) == [5, 5, 5, 10]


@pytest.mark.parametrize("behavior", [{}, {"behavior": {"scaleUp": {"selectPolicy": "Min"}}}])
def test_a_new_hpa_waits_one_window_of_the_flags_length(behavior):
    hpa = controller(QUEUE, flags={"downscale_stabilization": 30}, **behavior)
    assert counts(hpa, 5, [1, 1, 1]) == [5, 5, 1]


def test_the_windows_take_the_most_cautious_recent_proposal():
    behavior = {"scaleUp": {"stabilizationWindowSeconds": 30}, "scaleDown": {"stabilizationWindowSeconds": 45}}
    decisions = follow(controller(QUEUE, behavior=behavior), 1, [5, 3, 5, 5, 2, 1, 1, 1])
    assert [each.replicas for each in decisions] == [1, 1, 3, 5, 5, 5, 2, 1]
    assert (decisions[0].reason, decisions[4].reason) == ("ScaleUpStabilized", "ScaleDownStabilized")
    assert (decisions[4].proposal, decisions[4].stabilized, decisions[4].window) == (2, 5, 45)


@pytest.mark.parametrize(
    ("direction", "rules", "start", "expected"),
    [
        ("scaleUp", policies(("Pods", 1, 30)), 1, [2, 2, 3, 3]),
        ("scaleUp", policies(("Percent", 50, 15)), 2, [3, 5, 8, 12]),
        ("scaleUp", policies(("Percent", 10, 15)), 50, [56, 62, 69, 76]),  # 50 x 1.1 is over 55 in doubles
        ("scaleUp", policies(("Percent", 50, 15), ("Pods", 2, 15)), 2, [4, 6, 9, 14]),
        ("scaleUp", policies(("Percent", 50, 15), ("Pods", 2, 15), selectPolicy="Min"), 2, [3, 5, 7, 9]),
        ("scaleUp", {"selectPolicy": "Disabled"}, 2, [2, 2, 2, 2]),
        ("scaleDown", policies(("Percent", 25, 15)), 7, [5, 3, 2, 1]),
        ("scaleDown", policies(("Percent", 80, 60)), 10, [1, 1, 1, 1]),  # 10 x 0.2 is under 2 in doubles
        ("scaleDown", policies(("Percent", 50, 15), ("Pods", 3, 15)), 12, [6, 3, 1, 1]),
        ("scaleDown", policies(("Percent", 50, 15), ("Pods", 3, 15), selectPolicy="Min"), 12, [9, 6, 3, 1]),
        ("scaleDown", policies(("Pods", 1, 15), selectPolicy="Disabled"), 3, [3, 3, 3, 3]),
    ],
)
def test_rate_policies(direction, rules, start, expected):
    decisions = follow(controller(QUEUE, behavior={direction: rules}), start, [100 * (direction == "scaleUp")] * 4)
    assert [each.replicas for each in decisions] == expected
    assert decisions[0].reason in (f"S{direction[1:]}Limit", "TooFewReplicas")


def test_a_period_counts_the_other_directions_changes_until_they_are_overwritten():
    behavior = {"scaleUp": policies(("Pods", 1, 600)), "scaleDown": policies(("Pods", 2, 15))}
    assert counts(controller(QUEUE, behavior=behavior), 8, [1, 50]) == [6, 9]
    assert counts(controller(QUEUE, behavior=behavior), 8, [1, 1, 50]) == [6, 4, 7]


def test_min_and_max():
    def first(start, wanted):
        (decision,) = follow(controller(QUEUE, minReplicas=2, maxReplicas=4, behavior=UNLIMITED), start, [wanted])
        return decision.replicas, decision.reason

    assert first(3, 9) == first(9, None) == (4, "TooManyReplicas")
    assert first(3, 0) == first(1, None) == (2, "TooFewReplicas")
    assert first(0, 9) == (0, "ScalingDisabled")


@pytest.mark.parametrize("kind", ["Value", "AverageValue"])
def test_to_zero_and_back(kind):
    hpa = controller(named("External", kind, 50), minReplicas=0, behavior=UNLIMITED)
    assert counts(hpa, 2, [0, 0, 52]) == [0, 0, 2]  # from zero, nothing is tolerated


_POLICY = st.tuples(st.sampled_from(["Pods", "Percent"]), st.integers(1, 150), st.integers(1, 90))
_RULES = st.builds(
    lambda listed, window, select: policies(*listed, stabilizationWindowSeconds=window, selectPolicy=select),
    st.lists(_POLICY, min_size=1, max_size=2),
    st.integers(0, 60),
    st.sampled_from(["Max", "Min", "Disabled"]),
)


@settings(max_examples=40)
@given(_RULES, _RULES, st.integers(2, 12), st.lists(st.integers(0, 20), min_size=1, max_size=15))
def test_with_any_behavior_the_count_stays_in_range_and_only_moves_towards_the_proposal(up, down, start, wanted):
    hpa = controller(QUEUE, minReplicas=2, maxReplicas=12, behavior={"scaleUp": up, "scaleDown": down})
    current = start
    for proposal, count in zip(wanted, counts(hpa, start, wanted), strict=True):
        assert max(2, min(current, proposal)) <= count <= min(12, max(current, proposal))
        current = count
