"""`plan` with a ScaledObject."""

from pathlib import Path

import pytest
import yaml

from resource_consumer import ConfigError, plan_scenario
from tests.consumer.manual import code_blocks
from tests.consumer.simulation.test_plan import WORKLOAD

QUEUE = {"type": "redis", "name": "q", "metadata": {"listLength": "10", "activationListLength": "15"}}
AT_ONCE = {"horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}}


def plan(*steps, replicas=0, more=None, **keda):
    keda = {"pollingInterval": 5, "maxReplicaCount": 10, "triggers": [QUEUE], **keda}
    return plan_scenario({"workload": WORKLOAD | {"replicas": replicas}, "keda": keda, "steps": steps, **(more or {})})


def step(value, seconds=None, name="q", **expect):
    return {"external": {name: value}} | ({"for": seconds} if seconds else {}) | ({"expect": expect} if expect else {})


def counts(result):
    return [count for _, count in result.replicas]


def test_the_example_passes_in_every_run():
    result = plan_scenario(Path(__file__).parents[3] / "examples/keda.yaml")
    assert (counts(result), result.pass_chance, result.warnings) == ([0, 1, 3, 0], 1, [])


def test_it_wakes_only_above_the_activation_value_and_sleeps_after_the_cooldown():
    result = plan(step(15, 60), step(55, 60), step(12, 70), cooldownPeriod=45)
    assert counts(result) == [0, 1, 4, 6, 0]
    assert [result.replicas[index][0] for index in (1, -1)] == pytest.approx([62, 163], abs=5)


def test_a_count_that_the_operator_will_not_keep_fails_with_its_reason():
    idle = plan(step(25, replicas=3), step(14, replicas=2, within="8m"), replicas=1, cooldownPeriod=900)
    assert "no trigger is active (q is 14, and active above 15), so KEDA takes it to 0" in idle.message
    fallback = {"failureThreshold": 3, "replicas": 5}
    failing = plan(step("failing", replicas=1), replicas=1, minReplicaCount=1, fallback=fallback)
    assert "KEDA cannot read q, so its fallback takes it to 5" in failing.message
    assert (idle.exit_status, failing.exit_status) == (1, 1)


@pytest.mark.parametrize(("way", "value", "count"), [("in", 0, 3), ("out", 55, 0)])
def test_a_count_stays_where_a_pause_keeps_the_operator_from_moving_it(way, value, count):
    annotations = {f"autoscaling.keda.sh/paused-scale-{way}": "true"}
    result = plan(step(value, replicas=count), replicas=count, annotations=annotations)
    assert (result.exit_status, counts(result)) == (0, [count])
    assert plan(step(value, replicas=count), replicas=count).exit_status == 1


def test_cooldown_does_nothing_above_zero():
    result = plan(
        step(25, replicas=3), step(0, replicas=1, within="1m"), replicas=1, minReplicaCount=1, cooldownPeriod=10
    )
    assert result.exit_status == 1
    assert "window" in result.message
    assert "cooldownPeriod only delays the step to zero" in result.message


def test_an_idle_count_of_1_under_a_minimum_of_2_flaps_for_ever():
    keda = {"replicas": 2, "minReplicaCount": 2, "idleReplicaCount": 1, "pollingInterval": 30}
    result = plan(step(0, "30m"), **keda)
    assert ({*counts(result)}, result.replicas[-1][0] > 29 * 60) == ({1, 2}, True)
    assert "flaps between 1 and 2 for ever" in result.warnings[0]
    assert "it flaps" in plan(step(0, replicas=1, hold="2m"), **keda).message


def test_fallback_starts_only_after_the_threshold_is_exceeded():
    keda = {
        "replicas": 1,
        "minReplicaCount": 1,
        "pollingInterval": 600,
        "fallback": {"failureThreshold": 3, "replicas": 4},
    }
    result = plan(step(5, 30), step("failing", replicas=4), **keda)
    assert 45 <= result.replicas[1][0] - 30 <= 61  # the fourth sync
    early = plan(step(5, 30), step("failing", replicas=4, within="40s"), **keda)
    assert (early.exit_status, "only after more than 3 reads in a row have failed" in early.message) == (1, True)


def test_lag_that_partitions_cap_stalls_inside_the_tolerance():
    keda = {"replicas": 11, "minReplicaCount": 1, "maxReplicaCount": 30, "triggers": [{"type": "kafka"}]}
    steps = step(5000, name="kafka", replicas=12, within="2m")
    result = plan(steps, more={"triggers": {"kafka": {"partitions": 12}}}, **keda)
    assert (result.exit_status, counts(result)) == (1, [11])
    assert "within the HPA's tolerance of 10%. KEDA reports no more lag than 12 partitions" in result.message
    assert "caps the lag by the topic's partitions" in plan(steps, **keda).warnings[0]


@pytest.mark.parametrize(("kind", "count"), [("metrics-api", 3), ("prometheus", 0)])
def test_an_absent_value_holds_the_count_unless_the_scaler_reads_it_as_zero(kind, count):
    triggers = [{"type": kind, "name": "q", "metadata": {"targetValue": "10", "threshold": "10"}}]
    assert counts(plan(step(25, 60), step("absent", 120), triggers=triggers, cooldownPeriod=20))[-1] == count


@pytest.mark.parametrize(
    ("annotation", "value", "last"),
    [
        ("paused", "true", 2),
        ("paused-replicas", "4", 4),
        ("paused-scale-in", "true", 6),
        ("paused-scale-out", "true", 0),
        ("force-activation", "true", 1),
    ],
)
def test_annotations_pause_it(annotation, value, last):
    keda = {"annotations": {f"autoscaling.keda.sh/{annotation}": value}, "advanced": AT_ONCE, "cooldownPeriod": 0}
    assert counts(plan(step(55, 60), step(0, 60), replicas=2, **keda | {"pollingInterval": 30}))[-1] == last


def test_a_cron_trigger_goes_by_the_models_clock():
    metadata = {"start": "0 8 * * *", "end": "30 8 * * *", "timezone": "Europe/Berlin", "desiredReplicas": "3"}
    keda = {"triggers": [{"type": "cron", "metadata": metadata}], "cooldownPeriod": 60}
    result = plan({"for": "1h"}, more={"started_at": "2026-03-02T06:50:00Z"}, **keda)
    assert counts(result) == [0, 1, 3, 0]
    assert [result.replicas[index][0] for index in (1, -1)] == pytest.approx([600, 2460], abs=6)
    asleep = {"expect": {"replicas": 0, "within": "1m"}}
    assert plan(asleep, more={"started_at": "2026-03-02T07:10:00Z"}, **keda).exit_status == 1
    assert plan(asleep, more={"started_at": "2026-03-02T06:10:00Z"}, **keda).exit_status == 0
    with pytest.raises(ConfigError, match="started_at"):
        plan({"for": "1h"}, **keda)


def test_a_cpu_trigger_scales_and_never_goes_to_zero():
    cpu = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "50"}}
    steps = {"cpu": "250m", "expect": {"replicas": 3}}, {"cpu": "1m", "expect": {"replicas": 0, "within": "3m"}}
    result = plan(*steps, replicas=1, triggers=[cpu], advanced=AT_ONCE, cooldownPeriod=10)
    assert ([each.result for each in result.steps], counts(result)[-1]) == (["passed", "failed"], 1)
    assert "cpu and memory triggers alone are always active" in result.message


def test_a_value_that_no_trigger_reads_is_refused():
    with pytest.raises(ConfigError, match="called redis: use one of q"):
        plan(step(0, name="redis", replicas=0, hold="1m"))


FALLBACK = {"failureThreshold": 3, "replicas": 4}
OTHER = {"type": "prometheus", "name": "p", "metadata": {"threshold": "10"}}


def both(q, p, seconds=None, **expect):
    return step(q, seconds, **expect) | {"external": {"q": q, "p": p}}


def test_an_unreachable_source_stops_every_trigger_and_a_failing_query_falls_back():
    keda = {"replicas": 1, "minReplicaCount": 1, "fallback": FALLBACK, "triggers": [QUEUE, OTHER]}
    down = plan(both("unreachable", 0, 30), both("unreachable", 60, replicas=1, hold="5m"), step(0, replicas=6), **keda)
    assert (down.exit_status, counts(down)) == (0, [1, 4, 6])
    assert counts(plan(both("failing", 0, replicas=4), both("unreachable", 60, replicas=6), **keda)) == [1, 4, 6]
    hoped = plan(step("unreachable", replicas=4, within="5m"), **keda)
    assert (hoped.exit_status, "q is unreachable, so KEDA cannot build its scalers" in hoped.message) == (1, True)


@pytest.mark.parametrize(("name", "threshold"), [("p", 3), ("q", 0)])
def test_an_outage_falls_back_if_nothing_connects_or_the_first_failure_is_enough(name, threshold):
    fallback = FALLBACK | {"failureThreshold": threshold}
    result = plan(step("unreachable", name=name, replicas=4), fallback=fallback, triggers=[QUEUE, OTHER])
    assert (result.exit_status, counts(result)) == (0, [0, 1, 4])


def test_an_outage_is_refused_where_nothing_says_what_it_does():
    rabbit = {"type": "rabbitmq", "name": "q", "metadata": {"hostFromEnv": "BROKER"}}
    with pytest.raises(ConfigError, match="give a RabbitMQ trigger its `protocol`"):
        plan(step("unreachable", 60), triggers=[rabbit])
    for host, count in (("amqps://mq", 0), ("https://mq", 4)):
        known = rabbit | {"metadata": {"host": host}}
        assert counts(plan(step("unreachable", 120), triggers=[known], fallback=FALLBACK))[-1] == count


def formula(text, *steps, target="2", more=None, **keda):
    modifiers = {"formula": text, "target": target, **keda.pop("modifiers", {})}
    keda = {"triggers": [QUEUE, OTHER], "cooldownPeriod": 20, **keda}
    return plan(*steps, more=more, advanced=AT_ONCE | {"scalingModifiers": modifiers}, **keda)


def test_a_formula_takes_the_place_of_the_triggers_targets_and_activation_values():
    steps = both(500, 0, replicas=0, hold="1m"), both(3, 3, replicas=3), both(1, 1, replicas=0)
    result = formula("p > 0 ? q + p : 0", *steps, modifiers={"activationTarget": "2"})
    assert (result.exit_status, counts(result)[:3], counts(result)[-1]) == (0, [0, 1, 3], 0)


def test_a_formula_whose_result_is_meant_as_a_count_fails_with_its_reading():
    result = formula("q >= 20 ? 4 : 0", step(25, replicas=[4, 10], within="5m"), replicas=3, minReplicaCount=3)
    assert (result.exit_status, counts(result)) == (1, [3])
    assert "minReplicas is 3, although composite-metric 4 against a target of 2 a pod calls for 2" in result.message


@pytest.mark.parametrize(
    ("text", "target", "behavior", "count"),
    [
        ("q + p", "2", "static", 4),
        ("p", "2", "static", 4),  # even a trigger that the formula does not name
        ("q + p", "2.0", "static", 3),  # KEDA reads the target as a whole number
        ("(q ?? 6) + p", "2", "scalingModifiers", 6),
        ("q ?? nil", "2", "scalingModifiers", 4),
        ("q + p", "2", "scalingModifiers", 0),  # no value and no error, so it is not active
    ],
)
@pytest.mark.slow
def test_a_formula_meets_a_fallback(text, target, behavior, count):
    steps = both(5.5 if "nil" in text else 0, 5.5, replicas=3), both("failing", 5.5, replicas=count, hold="1m")
    result = formula(text, *steps, target=target, fallback=FALLBACK | {"behavior": behavior})
    assert (result.exit_status, counts(result)[-1]) == (0, count), result.message


def test_a_formula_takes_a_cron_trigger():
    metadata = {"start": "0 8 * * *", "end": "30 8 * * *", "timezone": "UTC", "desiredReplicas": "3"}
    triggers = [QUEUE, {"type": "cron", "name": "day", "metadata": metadata}]
    for hour, count in (("07", 1), ("08", 4)):
        more = {"started_at": f"2026-03-02T{hour}:10:00Z"}
        result = formula("q + 2 * day", step(1.5, replicas=count, hold="1m"), triggers=triggers, more=more)
        assert result.exit_status == 0, result.message


def test_a_load_that_the_formula_does_not_read_or_divides_by_is_refused():
    with pytest.raises(ConfigError, match="the ScaledObject reads p, and the load is q"):
        formula("p", step(50, replicas=0, hold="1m"))
    with pytest.raises(ConfigError, match="gives inf where p is 0, q is 50"):
        formula("q / p", step(50, 60))
    assert formula("q / p", both(50, 10, replicas=3)).exit_status == 0


def test_a_mean_over_the_pods_settles_where_a_fixed_value_runs_away():
    mean = {"type": "prometheus", "name": "q", "metricType": "Value", "metadata": {"threshold": "40"}}
    keda = {"replicas": 4, "minReplicaCount": 1, "triggers": [mean]}
    more = {"triggers": {"q": {"per_pod": True}}}
    result = plan(step(240, replicas=6, hold="3m"), step({"replicas": 8}, replicas=8), more=more, **keda)
    assert (result.exit_status, counts(result)) == (0, [4, 6, 8])
    assert counts(plan(step(60, "3m"), **keda))[-1] == 10
    assert counts(plan(step(240, "3m"), more=more, triggers=[mean])) == [0]  # no pod, so no data


@pytest.mark.parametrize(
    ("keda", "load", "paths"),
    [
        ({"fallback": FALLBACK}, "failing", {"2.18": [0], "2.19": [0, 1, 4]}),
        (
            {
                "replicas": 1,
                "minReplicaCount": 1,
                "fallback": FALLBACK,
                "triggers": [QUEUE | {"metricType": "Value"}, QUEUE | {"name": "other"}],
            },
            "failing",
            {"2.17": [1], "2.18": [1, 4]},
        ),
        ({"annotations": {"autoscaling.keda.sh/force-activation": "true"}}, 0, {"2.17": [0], "2.18": [0, 1]}),
    ],
)
def test_each_version_has_its_own_behavior(keda, load, paths):
    for version, path in paths.items():
        result = plan(step(load, replicas=path[-1], hold="3m"), more={"model": {"keda": version}}, **keda)
        assert (result.exit_status, counts(result)) == (0, path), result.message


def test_a_cpu_trigger_may_have_its_type_in_metadata_up_to_2_17():
    cpu = {"type": "cpu", "metadata": {"type": "AverageValue", "value": "50m"}}
    steps = {"cpu": "130m", "expect": {"replicas": 3}}
    assert plan(steps, replicas=1, minReplicaCount=1, triggers=[cpu], more={"model": {"keda": "2.17"}}).exit_status == 0


@pytest.mark.parametrize(
    "text",
    [
        *code_blocks("yaml", containing="unreachable"),
        *code_blocks("yaml", containing="avg("),
        *code_blocks("yaml", containing="formula:"),
    ],
)
def test_the_manuals_examples_pass(text):
    result = plan_scenario(yaml.safe_load(text))
    assert (result.exit_status, result.pass_chance) == (0, 1)
