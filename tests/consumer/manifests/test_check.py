"""The one check of a set of manifests, and that every command goes by it."""

import pytest

from resource_consumer import ConfigError, ResourceConsumer, plan_scenario
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.fakes import real_time
from tests.consumer.processes import cli

from .charts import STEPS, checked, hpa, marked, scaled_object, sized, vpa, workload, write
from .refusal_cases import CASES, QUEUE, SMALL, VPA_CASES, on, pods

BY_QUEUE = [{"type": "External", "external": QUEUE}]
BY_MEMORY = {
    "type": "Resource",
    "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1Gi"}},
}
SHOP = {"app": "shop"}


@pytest.fixture
def findings(tmp_path):
    def findings(*objects, **more):
        return read_scenario(STEPS | more, write(tmp_path / "m.yaml", *objects), "shop").findings

    return findings


def codes(found):
    return [(each.code, each.stops) for each in found]


def with_trigger(kind, **metadata):
    return scaled_object(triggers=[{"type": kind, "metadata": metadata}])


@pytest.mark.parametrize("name", CASES | VPA_CASES)
def test_what_the_api_server_refuses_is_refused(findings, name):
    objects, message = (CASES | VPA_CASES)[name]
    refusals = [each.message for each in findings(*objects) if each.code == "refused"]
    assert any(message in each for each in refusals) if message else not refusals, refusals


@pytest.mark.parametrize(
    ("autoscaler", "message"),
    [
        (scaled_object(minReplicaCount=0), "webhook refuses a minReplicaCount of 0"),
        (scaled_object(fallback={"failureThreshold": 1, "replicas": 2}), "webhook refuses `fallback`"),
        (with_trigger("rabbitmq", value="5"), "a `value` and no `mode`"),
        (with_trigger("rabbitmq", value="5", mode="MessageRate", host="amqp://a"), "does not work over AMQP"),
        (with_trigger("influxdb", thresholdValue="5", authToken="t"), "removed metadata.authToken"),
        (with_trigger("splunk", targetValue="5"), "no metadata.activationValue"),
        (scaled_object("s" * 55), "refuses the name keda-hpa-sss"),
    ],
)
def test_so_is_what_kedas_webhook_refuses(findings, autoscaler, message):
    (refusal,) = [each for each in findings(workload(), autoscaler) if each.stops]
    assert (refusal.code, message in refusal.message) == ("refused", True), refusal


@pytest.mark.parametrize(
    ("autoscaler", "model", "expected"),
    [
        (hpa(version="v2beta2"), {"kubernetes": "1.25"}, []),
        (hpa(version="v2beta2"), {"kubernetes": "1.26"}, [("refused", True)]),
        (hpa(minReplicas=0, metrics=BY_QUEUE), {"kubernetes": "1.36"}, [("refused", True)]),
        (hpa(minReplicas=0, metrics=BY_QUEUE), {"kubernetes": "1.36", "feature_gates": ["HPAScaleToZero"]}, []),
        (hpa(minReplicas=0, metrics=BY_QUEUE), {"kubernetes": "1.37"}, []),
        (hpa(behavior={"scaleUp": {"tolerance": "0"}}), {"kubernetes": "1.34"}, [("gate_off", False)]),
        (hpa(behavior={"scaleUp": {"tolerance": "0"}}), {"kubernetes": "1.35"}, []),
    ],
)
def test_the_version_and_its_gates_decide(findings, autoscaler, model, expected):
    assert codes(findings(workload(), autoscaler, model=model)) == expected


@pytest.mark.parametrize(("model", "count"), [({}, 4), ({"feature_gates": ["HPAConfigurableTolerance"]}, 5)])
def test_a_tolerance_whose_gate_is_off_has_no_effect(model, count):
    spec = {
        "minReplicas": 4,
        "maxReplicas": 9,
        "metrics": [on("Resource")],
        "behavior": {"scaleUp": {"tolerance": 0.01}},
    }
    written = {
        "workload": {"replicas": 4, "requests": {"cpu": 1}},
        "hpa": spec,
        "steps": [{"cpu": "2120m", "for": "5m"}],
    }
    assert plan_scenario(written | {"model": {"kubernetes": "1.34", **model}}).scores.peak_replicas == count


def test_a_spec_in_the_scenario_is_a_what_if_unless_it_names_a_version():
    written = {"hpa": {"maxReplicas": 2, "metrics": [on("External", {"type": "Value", "value": 5, "averageValue": 5})]}}
    checked(written | STEPS)
    with pytest.raises(ConfigError, match="has both"):
        checked(written | STEPS | {"model": {"kubernetes": "1.34"}})


def job(kind="Job", annotations=None, **spec):
    template = {"metadata": {"labels": SHOP}, "spec": {"containers": [sized()]}}
    made = {"kind": kind, "metadata": {"name": "other", "annotations": annotations}}
    if kind == "Pod":
        return made | {"metadata": made["metadata"] | {"labels": SHOP}, "spec": template["spec"]}
    return made | {
        "spec": spec | ({"template": template} if kind == "Job" else {"jobTemplate": {"spec": {"template": template}}})
    }


STOPS, WARNS = [("shared_selector", True)], [("other_pods", False)]
OWNED = job("Pod")
OWNED["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "shop-5d9"}]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([workload("worker"), hpa("worker")], []),
        ([marked(workload("worker"), SHOP), hpa("worker")], STOPS),
        (
            [workload("worker", selector={"matchExpressions": [{"key": "app", "operator": "Exists"}]}), hpa("worker")],
            STOPS,
        ),
        ([marked(workload("worker"), SHOP)], STOPS),
        ([marked(workload("worker", replicas=0), SHOP)], []),
        ([job()], STOPS),
        ([job("CronJob")], STOPS),
        ([job("CronJob", successfulJobsHistoryLimit=0)], WARNS),
        ([job(ttlSecondsAfterFinished=60)], WARNS),
        ([job("Pod", {"helm.sh/hook": "test"})], WARNS),
        ([job("Job", {"helm.sh/hook": "pre-upgrade"})], STOPS),
        ([job("Job", {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded"})], WARNS),
        ([OWNED], []),
    ],
)
def test_whatever_else_the_selector_takes_in_is_named(findings, others, expected):
    found = findings(workload(), hpa(), *others)
    assert codes(found) == expected
    assert all(f"{others[0]['kind']} {others[0]['metadata']['name']} (" in each.message for each in found)


def test_strangers_do_not_stop_an_hpa_that_counts_no_pods_and_other_namespaces_have_none(findings):
    stranger = marked(workload("worker"), SHOP)
    assert codes(findings(workload(), hpa(metrics=BY_QUEUE), stranger)) == WARNS
    assert codes(findings(workload(), hpa(metrics=BY_QUEUE), stranger, hpa("worker"))) == STOPS
    here, there = ({"metadata": {"name": name, "namespace": name}} for name in ("shop", "worker"))
    assert not findings(workload() | here, hpa(), stranger | there)


def test_replicas_beside_an_hpa_draws_a_warning_and_beside_a_vpa_none(findings):
    (finding,) = findings(workload(replicas=3), hpa())
    assert (finding.code, finding.stops, "each deploy resets the count to 3" in finding.message) == (
        "replicas_set",
        False,
        True,
    )
    assert not findings(workload(replicas=3), vpa())


@pytest.mark.parametrize(("limit", "most", "expected"), [("110m", 1, [("out_of_reach", False)]), ("120m", 5, [])])
def test_a_target_is_out_of_reach_just_where_the_model_never_scales(findings, limit, most, expected):
    objects = [
        pods(sized("web", {"cpu": "100m"}, {"cpu": limit})),
        hpa(version="v1", targetCPUUtilizationPercentage=100),
    ]
    assert codes(findings(*objects)) == expected
    steps = [{"cpu": "2", "for": "30m", "allow": ["saturation"]}]
    assert plan_scenario({"manifests": objects, "steps": steps}).scores.peak_replicas == most


@pytest.mark.parametrize("command", ["plan", "run", "compare", "tune", "manifests"])
@pytest.mark.slow
def test_every_command_goes_by_the_check(tmp_path, command):
    scenario = write(tmp_path / "s.json", {"steps": [{"cpu": "50m", "for": "1m"}], "budget": {"overloaded": "1m"}})
    chart = write(tmp_path / "m.yaml", workload(), hpa(), job())
    flags = {"compare": [chart, chart], "manifests": ["-f", chart, "--image=x"]}.get(command, ["-f", chart])
    done = cli(command, *map(str, [scenario, *flags]))
    assert (done.returncode, "takes in the pods of Job other" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("strategy", [{"canary": {"steps": [{"setWeight": 5}]}}, {"blueGreen": {"activeService": "a"}}])
def test_a_rollout_in_stages_is_refused_also_from_the_record(strategy):
    written = {"manifests": [workload(kind="Rollout", strategy=strategy), hpa(kind="Rollout")]}
    source = checked(written | STEPS).source
    for each in (written, source):
        with pytest.raises(ConfigError, match="rolls out in stages"):
            checked(each | {"steps": [{"rollout": True}]})


def test_what_the_application_holds_is_asked_for_and_then_decides():
    chart = {"manifests": [workload(replicas=3), hpa(metrics=[on("Resource"), BY_MEMORY])]}
    step = {"cpu": "10m", "expect": {"replicas": 1}}
    for written in (
        chart | {"steps": [step]},
        chart | {"steps": [step, {"memory": "1Gi", "for": 1}]},
        {
            "workload": {"requests": {"cpu": 1}},
            "hpa": {"maxReplicas": 2, "metrics": [on("Resource"), BY_MEMORY]},
            "steps": [step],
        },
    ):
        with pytest.raises(ConfigError, match="nothing says what your application holds"):
            plan_scenario(written)
    results = [
        plan_scenario(chart | {"steps": [step], "workload": {"baseline": {"memory": held}}}) for held in (0, "900Mi")
    ]
    assert [each.result for each in results] == ["passed", "failed"]
    assert plan_scenario(chart | {"steps": [step | {"memory": "100Mi"}]}).result == "passed"


@real_time
async def test_so_it_is_by_a_wait_in_the_library(tmp_path):
    chart = write(tmp_path / "m.yaml", workload(), hpa(metrics=[on("Resource"), BY_MEMORY]))
    async with ResourceConsumer(manifests=chart, cpu="10m", period="200ms") as consumer:
        with pytest.raises(ConfigError, match="nothing says what your application holds"):
            await consumer.wait_for_replicas(1, within="5s")


def test_a_vpa_on_a_daemon_set_is_predicted():
    chart = {"manifests": [workload(kind="DaemonSet"), vpa("DaemonSet")]}
    recommends = {"cpu": "300m", "expect": {"recommendation": {"cpu": ["300m", "400m"]}}}
    assert plan_scenario(chart | {"steps": [recommends]}).result == "passed"
    resizes = {"cpu": "900m", "memory": "300Mi", "expect": {"requests": {"cpu": ["300m", "600m"]}, "within": "30m"}}
    assert plan_scenario(chart | {"workload": {"replicas": 3}, "steps": [resizes]}).result == "passed"
    with pytest.raises(ConfigError, match=r"depends on their number: set workload\.replicas"):
        plan_scenario(chart | {"steps": [resizes]})
    with pytest.raises(ConfigError, match="the VPA reads memory"):
        plan_scenario(chart | {"steps": [{"cpu": "1", "expect": {"recommendation": {"memory": "250Mi"}}}]})


def test_a_native_sidecar_needs_a_version_that_has_them(findings):
    objects = pods(SMALL, initContainers=[sized("logs", {"cpu": "5m"}, restartPolicy="Always")]), hpa()
    assert [codes(findings(*objects, model={"kubernetes": each})) for each in ("1.28", "1.29")] == [
        [("refused", True)],
        [],
    ]


def test_keda_takes_an_idle_count_of_zero_beside_a_minimum_that_is_written_as_zero(findings):
    idle = {"idleReplicaCount": 0, "triggers": [{"type": "redis"}]}
    assert not findings(workload(), scaled_object(minReplicaCount=0, **idle))
    with pytest.raises(ConfigError, match="idleReplicaCount below minReplicaCount"):
        findings(workload(), scaled_object(minReplicaCount=None, **idle))


def test_an_hpa_that_keda_takes_over_is_no_rival(findings):
    heir = scaled_object(advanced={"horizontalPodAutoscalerConfig": {"name": "shop-hpa"}})
    assert codes(findings(workload(), hpa(), heir)) == STOPS
    heir["metadata"]["annotations"] = {"scaledobject.keda.sh/transfer-hpa-ownership": "true"}
    assert not findings(workload(), hpa(), heir)


def test_a_formula_is_checked_also_where_a_trial_would_skip_it(findings):
    modifiers = {"scalingModifiers": {"formula": "a > 100 && a ? 1 : 2", "target": "1"}}
    with pytest.raises(ConfigError, match="not true or false"):
        findings(workload(), scaled_object(advanced=modifiers, triggers=[{"type": "redis", "name": "a"}]))


def test_an_error_about_a_trigger_shows_no_address(findings):
    with pytest.raises(ConfigError, match=r"got text: put a space after each key's colon$"):
        findings(workload(), scaled_object(triggers=[{"type": "redis", "metadata": "address:u:password@host"}]))
