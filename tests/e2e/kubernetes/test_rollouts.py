"""Start-up, rollouts and kills: the real controllers, and `plan` beside them."""

import pytest

from .cluster import cpu_hpa, eventually


def scenario(ready_after):
    startup = {"cpu": "200m", "for": "24s", "ready_after": ready_after}
    return {
        "workload": {"requests": {"cpu": "100m"}, "baseline": {"cpu": "10m"}, "startup": startup},
        "hpa": cpu_hpa(most=3),
        "steps": [
            {"cpu": "25m", "expect": {"replicas": 1, "hold": "4s"}},
            {"rollout": True, "expect": {"replicas": 1, "hold": "55s"}},
        ],
    }


@pytest.mark.parametrize(("ready_after", "status"), [("1s", 1), ("24s", 0)])
@pytest.mark.slow
def test_pods_run_away_only_if_they_are_ready_while_they_burn(cluster, ready_after, status):
    run = cluster.run(scenario(ready_after)).finish(status)
    predicted = cluster.plan(scenario(ready_after), exit_status=status)
    for each in (run, predicted):
        assert (max(each.counts) > 1, "m to start" in each.output) == (bool(status), bool(status))
        assert max(event.ready for event in each.events("scale_changed")) == 2, "the surge"
        assert [event.under_way for event in each.events("replacement_changed")] == [True, False]


def test_pods_that_come_back_under_their_names_are_not_taken_for_restarts(cluster):
    workload = {"kind": "StatefulSet", "replicas": 2, "baseline": {"memory": "60Mi"}}
    steps = [
        {"memory": "40Mi", "for": "6s"},
        {"kill": 2},
        {"rollout": True, "expect": {"replicas": 2, "within": "1m"}},
    ]
    run = cluster.run({"period": "5s", "workload": workload, "steps": steps}).finish(0)
    assert [event.change for event in run.events("replica_changed")].count("retired") == 4
    assert min(event.ready for event in run.events("scale_changed") if event.t) == 0
    assert not run.events("other_load_seen")


def test_a_pod_of_another_workload_with_the_same_labels_is_never_killed(cluster):
    namespace = cluster.deploy({}, "--no-job")
    template = cluster.get("deployment", "consumer", "-n", namespace)["spec"]["template"]
    metadata = {"name": "db", "namespace": namespace}
    spec = {"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
    cluster.apply({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec})
    uid = eventually(lambda: cluster.get("pod", "db-0", "-n", namespace), "its pod")["metadata"]["uid"]
    run = cluster.run({"steps": [{"kill": 2}]}, f"k8s://{namespace}/deploy/consumer").finish(2)
    assert "also matches pod db-0" in run.output
    assert cluster.get("pod", "db-0", "-n", namespace)["metadata"]["uid"] == uid
