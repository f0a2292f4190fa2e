"""Runs under the real VPA. The times allow for its stock intervals of a minute."""

import pytest

pytestmark = pytest.mark.usefixtures("with_vpa")

WORKLOAD = {"replicas": 2, "requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "200m"}}


def scenario(mode, *steps, resource="cpu", **workload):
    policy = {"containerName": "*", "controlledResources": [resource]}
    vpa = {"updatePolicy": {"updateMode": mode}, "resourcePolicy": {"containerPolicies": [policy]}}
    return {"workload": WORKLOAD | workload, "vpa": vpa, "model": {"metrics_resolution": "5s"}, "steps": steps}


def changes(run, change):
    return [each.replica for each in run.events("replica_changed") if each.change == change]


def test_it_evicts_and_the_servers_start_does_not_skew_the_recommendation(cluster):
    """60m a pod is in the bucket that ends at 68m, which makes 78m with the margin."""
    sized = {"requests": {"cpu": "78m"}, "recommendation": {"cpu": "78m"}}
    steps = [{"cpu": "60m", "per_replica": True, "expect": sized | {"within": "6m", "hold": "40s"}}]
    run = cluster.run(scenario("Recreate", *steps)).finish(0)
    assert (len(changes(run, "evicted")), changes(run, "resized")) == (2, [])
    assert {each.target["cpu"] for each in run.events("recommendation_changed")} == {78}
    assert cluster.plan(scenario("Recreate", *steps)).events("recommendation_changed")[-1].target == {"cpu": 78}


def test_it_resizes_in_place_with_the_limit_in_proportion(cluster):
    step = {"cpu": "180m", "expect": {"requests": {"cpu": ["100m", "130m"]}, "within": "6m"}}
    run = cluster.run(scenario("InPlaceOrRecreate", step), "k8s", f"--report={cluster.folder / 'vpa.html'}").finish(0)
    assert (len({*changes(run, "resized")}), changes(run, "evicted")) == (2, [])
    last = run.events("pod_described")[-1].resized
    assert last["limits"]["cpu"] == pytest.approx(20 * last["requests"]["cpu"], rel=0.01)
    assert "each pod" in (cluster.folder / "vpa.html").read_text()


def test_a_kill_brings_more_memory(cluster):
    step = {"memory": "300Mi", "per_replica": True, "allow": ["oom"]}
    step["expect"] = {"requests": {"memory": ["400Mi", "600Mi"]}, "within": "8m"}
    sizes = {"requests": {"memory": "256Mi"}, "limits": {"memory": "256Mi"}}
    run = cluster.run(scenario("Recreate", step, resource="memory", **sizes)).finish(0)
    assert changes(run, "oom_killed")
    assert run.events("recommendation_changed")[-1].target == {"memory": 442809964}


def test_a_single_replica_is_left_alone_as_doctor_warns(cluster):
    written = scenario(
        "Recreate", {"cpu": "60m", "expect": {"requests": {"cpu": ["60m", "99m"]}, "within": "100s"}}, replicas=1
    )
    flags = [f"--kube-context={cluster.context}", f"--image={cluster.image}"]
    doctor = cluster.cli("doctor", cluster.write(written), *flags)
    assert (doctor.returncode, "leaves fewer than 2 pods alone" in doctor.stdout + doctor.stderr) == (0, True), doctor
    assert "has not applied that" in cluster.run(written).finish(1).output


def test_a_vpa_that_no_recommender_takes_gives_no_verdict(cluster):
    written = scenario("Recreate", {"cpu": "60m", "expect": {"requests": {"cpu": "10m"}, "within": "30s"}})
    written["vpa"]["recommenders"] = [{"name": "nobody"}]
    assert "the VPA made no recommendation" in cluster.run(written).finish(3).output
