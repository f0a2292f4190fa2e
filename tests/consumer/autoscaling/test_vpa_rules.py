"""The VPA's rules, on figures that were worked out from its source."""

import pytest

from resource_consumer._autoscaling.vpa.recommender import Bounds, Peak, Recommender
from resource_consumer._autoscaling.vpa.resizing import resized
from resource_consumer._autoscaling.vpa.spec import VpaSpec
from resource_consumer._autoscaling.vpa.updater import PodGroup, Update, choose_updates
from resource_consumer._workload.template import PodTemplate

MI = 2**20
WANTED = {"app": {"cpu": Bounds(559, 587, 14675), "memory": Bounds(250 * MI, 250 * MI, 900 * MI)}}


def vpa(policy=None, **update):
    policies = {"containerPolicies": [{"containerName": "*", **policy}]} if policy else {}
    return VpaSpec.model_validate({"updatePolicy": update, "resourcePolicy": policies})


def history(policy=None):
    return Recommender(vpa(policy), ["app"]).histories["app"]


def pod(cpu="100m", memory="50Mi", limits=None):
    resources = {"requests": {"cpu": cpu, "memory": memory}, "limits": limits or {}}
    return PodTemplate.of({"containers": [{"name": "app", "resources": resources}]})


def steady(samples, policy=None):
    known, peak = history(policy), Peak()
    for minute in range(samples):
        known.add_cpu(500, 60 * minute)
        peak = known.add_memory(peak, 500 * MI, 60 * minute)
    return known.bounds()


def test_the_bounds_close_in_on_a_steady_load():
    assert steady(61)["cpu"] == (559, 587, 14675)
    assert steady(1441) == {"cpu": (585, 587, 1174), "memory": (627439446, 628694953, 1257389906)}


@pytest.mark.parametrize(("before", "after", "target", "samples"), [(1000, 100, 126, 3542), (100, 1000, 1168, 113)])
def test_the_target_falls_in_days_and_rises_in_hours(before, after, target, samples):
    known, targets = history(), []
    for minute in range(1440 + samples):
        known.add_cpu(before if minute < 1440 else after, 60 * minute)
        targets.append(known.bounds()["cpu"].target)
    assert targets.index(target) == len(targets) - 1


def test_a_kill_bumps_the_peak_and_a_second_one_does_not_bump_the_bump():
    known = history()
    peak = known.add_kill(known.add_kill(Peak(), 256 * MI, 0), 256 * MI, 60)
    assert (peak.needed, known.bounds()["memory"].target) == (373293056, 442809964)


def test_policies_clamp_and_narrow_but_do_not_undo_the_pods_minimum():
    assert steady(61, {"maxAllowed": {"cpu": "570m"}, "controlledResources": ["cpu"]}) == {"cpu": (559, 570, 570)}
    assert history({"minAllowed": {"cpu": "1m", "memory": "1Gi"}}).bounds()["cpu"].target == 25
    assert Recommender(vpa(), ["a", "b"]).recommend()["a"]["memory"].target == 125 * MI


@pytest.mark.parametrize(
    ("policy", "request_", "limit"), [(None, 587, 1174), ({"controlledValues": "RequestsOnly"}, 200, 200)]
)
def test_a_limit_keeps_its_proportion_or_caps_the_request(policy, request_, limit):
    (container,) = resized(vpa(policy), pod(limits={"cpu": "200m"}), WANTED).containers
    assert (container.requests["cpu"], container.limits) == (request_, {"cpu": limit})


@pytest.mark.parametrize(
    ("update", "pods", "evicted"),
    [({}, 1, 0), ({"minReplicas": 1}, 1, 1), ({}, 2, 1), ({}, 5, 2), ({"updateMode": "Initial"}, 2, 0)],
)
def test_half_of_the_pods_go_in_a_round_and_a_single_one_stays(update, pods, evicted):
    updates = choose_updates(vpa(**update), WANTED, [PodGroup(pod(), pods, 0)], pods)
    assert updates == [Update(0, evicted, None)] * bool(evicted)


@pytest.mark.parametrize(
    ("cpu", "hours", "killed_after", "is_evicted"),
    [("900m", 11, None, False), ("900m", 12, None, True), ("600m", 12, None, False), ("600m", 0, 30, True)],
)
def test_a_pod_within_the_bounds_goes_only_when_old_or_killed(cpu, hours, killed_after, is_evicted):
    group = PodGroup(pod(cpu, "250Mi"), 2, hours * 3600, killed_after=killed_after)
    assert bool(choose_updates(vpa(), WANTED, [group], 2)) == is_evicted


def test_a_boosts_numbers_reach_the_cluster_as_numbers():
    boost = {"cpu": {"type": "Factor", "factor": "20", "durationSeconds": "65"}}
    made = VpaSpec.model_validate({"startupBoost": boost}).manifest()["startupBoost"]
    assert made == {"cpu": {"type": "Factor", "factor": 20, "durationSeconds": 65}}
