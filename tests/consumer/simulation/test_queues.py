"""Predictions with a queue, and with nodes."""

import json
import statistics

import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.simulator import Simulator
from tests.consumer.autoscaling.test_hpa_controller import named, resource
from tests.consumer.manifests.charts import workload as deployment
from tests.consumer.simulation.test_plan import Prediction

REDIS = {"type": "redis", "metadata": {"listLength": "100"}}
SQS = {"type": "aws-sqs-queue", "metadata": {"queueLength": "1"}}


def worker(*steps, queue=None, trigger=REDIS, replicas=0, keda=None, **more):
    workload = {"replicas": replicas, "queue": queue or {"rate": 10}}
    return {"workload": workload, "keda": {"triggers": [trigger], **(keda or {})}, "steps": steps, **more}


def service(*steps, **more):
    workload = {"replicas": 2, "requests": {"cpu": "500m"}, "limits": {"cpu": "500m"}}
    workload["queue"] = {"cpu": "5ms", "timeout": "30s"}
    return {"workload": workload, "hpa": {"maxReplicas": 30, "metrics": [resource()]}, "steps": steps, **more}


def events(written, kind, seed=0):
    scenario, seen = read_scenario(written), []
    Simulator(scenario, Settings(), seed, seen.append, detailed=True).run(scenario.resolve(scenario.autoscaler))
    return [each for each in seen if each.kind == kind]


def failure(written):
    result = plan_scenario(written)
    assert result.exit_status == 1, result.message
    return result.message.partition("\n")[0]


def test_a_stream_swings_as_in_a_separate_fluid_model():
    """That model gave 31 to 33 pods, 69 to 71 changes, 7,950 to 8,295 items, 16.3 to 17 s, and 25.2 to 26.7 hours."""
    trigger = {"type": "redis", "metadata": {"listLength": "250"}}
    written = worker({"arrivals": 100, "for": "1h"}, trigger=trigger, replicas=1, keda={"minReplicaCount": 1}, period=1)
    written["workload"]["startup"] = {"ready_after": "60s"}
    scores = plan_scenario(written).scores
    assert 31 <= scores.peak_replicas <= 33
    assert (scores.changes, scores.peak_backlog) == pytest.approx((70, 8120), rel=0.05)
    assert (scores.mean_wait_seconds, scores.replica_hours) == pytest.approx((16.65, 25.95), rel=0.05)
    assert (scores.overloaded_seconds, scores.unserved, scores.dropped) == (None, None, 0)


@pytest.mark.parametrize(("within", "status"), [("4m", 0), ("3m", 1)])
def test_a_burst_drains_in_the_time_that_the_pods_need(within, status):
    result = plan_scenario(
        worker({"enqueue": 8000, "expect": {"backlog": 0, "within": within}}, keda={"maxReplicaCount": 4})
    )
    assert result.exit_status == status
    if status:
        assert "expected an empty queue within 3m, but the backlog was " in result.message
        assert "the pods could finish 40 a second" in result.message
        assert "4 is the most that the autoscaler may have" in result.message
    else:
        assert 200 < result.scores.longest_wait_seconds < 225


@pytest.mark.parametrize(("within", "status"), [("71s", 0), ("69s", 1)])
def test_a_deadline_between_two_ticks_goes_by_the_queue_at_that_time(within, status):
    step = {"enqueue": 700, "expect": {"backlog": 0, "within": within}}
    written = worker(step, replicas=1, keda={"minReplicaCount": 1, "maxReplicaCount": 1}, period="1m")
    assert plan_scenario(written).exit_status == status


def test_a_queue_that_is_empty_only_because_the_step_has_just_begun_is_no_pass():
    too_few = {"minReplicaCount": 1, "maxReplicaCount": 2}
    step = {"arrivals": 21, "expect": {"backlog": 500, "within": "5m"}}
    assert "20 a second, while 21 a second arrived" in failure(worker(step, replicas=1, keda=too_few))
    assert plan_scenario(worker(step | {"arrivals": 19}, replicas=1, keda=too_few)).exit_status == 0


@pytest.mark.parametrize("length", ["20m", "5h"])
@pytest.mark.slow
def test_a_backlog_must_stay_short_until_its_step_ends(length):
    points = {"0s": 5, "10m": 5, "11m": 90, "12m": 5, length: 5}
    written = worker(
        {"arrivals": {"points": points}, "expect": {"backlog": 300}}, replicas=1, keda={"minReplicaCount": 1}
    )
    assert "a backlog of at most 300 to stay until the step's end, but after 10m" in failure(written)
    written["steps"][0]["expect"]["settled"] = False
    assert plan_scenario(written).exit_status == 0


@pytest.mark.all_seeds
@pytest.mark.usefixtures("compiled")
def test_a_drain_of_hours_gets_every_seed():
    written = worker({"enqueue": 300_000, "expect": {"backlog": 0, "within": "3h"}}, keda={"maxReplicaCount": 4})
    result = plan_scenario(written)
    assert (result.exit_status, result.warnings) == (0, [])
    assert result.steps[0].end == pytest.approx(7500, abs=40)


@pytest.mark.slow
def test_a_long_job_is_cut_short_for_ever_unless_the_trigger_counts_it():
    def scores(trigger, **queue):
        written = worker({"enqueue": 1, "for": "1h"}, queue={"rate": "1/10m", **queue}, trigger=trigger)
        return plan_scenario(written).scores

    assert scores(REDIS).interrupted > 8
    for kept in (scores(SQS), scores(REDIS, counts_in_progress=True), scores(REDIS, grace="6m")):
        assert (kept.interrupted, kept.changes) == (0, 2)
    assert scores(SQS).replica_hours == pytest.approx(15 / 60, abs=0.02)
    assert scores({**SQS, "metadata": {"scaleOnInFlight": "false"}}).interrupted > 8


def test_the_grace_period_is_the_manifests_and_the_record_keeps_it(tmp_path):
    app = deployment()
    app["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 360
    written = worker({"enqueue": 1, "for": "30m"}, queue={"rate": "6/h"}, manifests=[app])
    written["manifests"].append(
        {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "s"}}
        | {"spec": written.pop("keda") | {"scaleTargetRef": {"name": "shop"}}}
    )
    (started,) = Prediction(tmp_path, written).events("run_started")
    assert [plan_scenario(each).scores.interrupted for each in (written, started["scenario"])] == [0, 0]


@pytest.mark.parametrize(
    ("kind", "metadata", "value"),
    [
        ("rabbitmq", {"protocol": "amqp"}, 7),
        ("rabbitmq", {"host": "http://broker"}, 10),
        ("rabbitmq", {"protocol": "http", "excludeUnacknowledged": "true"}, 7),
        ("kafka", {}, 10),
        ("redis-streams", {"pendingEntriesCount": "5"}, 3),
        ("redis-streams", {"lagCount": "5"}, 7),
        ("azure-queue", {"queueLengthStrategy": "visibleonly"}, 7),
        ("prometheus", {"threshold": "5"}, 7),
    ],
)
def test_each_scaler_counts_what_it_really_does(kind, metadata, value):
    trigger = {"type": kind, "name": "q", "metadata": metadata}
    written = worker({"enqueue": 10, "for": 5}, queue={"rate": "6/h"}, trigger=trigger, replicas=3)
    assert events(written, "tick_sent")[0].levels == {"external:q": value}
    assert events(read_scenario(written).source, "tick_sent")[0].levels == {"external:q": value}


def test_pods_beyond_the_partitions_get_no_work():
    kafka = {"type": "kafka", "metadata": {"lagThreshold": "10", "allowIdleConsumers": "true"}}
    written = worker({"enqueue": 9000, "for": "2m"}, trigger=kafka, triggers={"kafka": {"partitions": 3}})
    assert max(each.ready for each in events(written, "scale_changed")) > 30
    assert max(each.capacity for each in events(written, "queue_read")) == 30


def test_a_service_that_has_fallen_behind_stays_hot_until_it_has_caught_up():
    written = service({"enqueue": 4000, "arrivals": 100, "for": "2m"}) | {"hpa": {"minReplicas": 2, "maxReplicas": 2}}
    cpu = [each.levels["cpu"] for each in events(written, "tick_sent")]
    assert cpu == pytest.approx([1000] * 8 + [500] * 16, abs=1)


def test_requests_that_wait_too_long_are_dropped():
    written = service({"arrivals": 300, "for": "10m"}, budget={"dropped": "1%"}) | {"hpa": {"maxReplicas": 2}}
    assert failure(written) == "over budget: dropped is 28%, above 1%"  # a third, but for the 9,000 that still wait


def test_a_trace_of_arrivals_loses_no_item_between_ticks_and_minds_its_unit(tmp_path):
    def arrived(cell):
        (tmp_path / "t.csv").write_text("time,n\n" + "".join(f"{n},{cell if n % 5 == 3 else 0}\n" for n in range(100)))
        return events(worker({"arrivals": {"trace": str(tmp_path / "t.csv")}}), "queue_read")[-1].arrived

    assert (arrived(60), arrived("60 req/m")) == (1200, 20)


def test_a_little_too_much_load_scores_as_a_little():
    def scores(cpu):
        hpa = {"maxReplicas": 1, "metrics": [resource()]}
        return plan_scenario(
            {"workload": {"requests": {"cpu": 1}}, "hpa": hpa, "steps": [{"cpu": cpu, "for": 100}]}
        ).scores

    little, much = scores("1010m"), scores("2000m")
    assert little.overloaded_seconds == much.overloaded_seconds
    assert (little.unserved, much.unserved, scores("990m").unserved) == pytest.approx((1 / 101, 0.5, 0))


def fixed(pods, *steps, **more):
    return worker(*steps, replicas=pods, keda={"minReplicaCount": pods, "maxReplicaCount": pods}, **more)


@pytest.mark.parametrize(("within", "status"), [("10s", 1), ("25s", 0)])
def test_the_backlog_that_a_kill_leaves_is_not_hidden_by_the_reading_before_it(within, status):
    steps = {"arrivals": 15, "for": 60}, {"kill": 2, "expect": {"backlog": 0, "within": within}}
    assert plan_scenario(fixed(2, *steps)).exit_status == status


def test_a_queue_that_timeouts_have_emptied_is_no_pass():
    step, queue = {"enqueue": 10_000, "expect": {"backlog": 0}}, {"rate": 10, "timeout": 10}
    assert "items timed out" in failure(fixed(2, step, queue=queue))
    assert plan_scenario(fixed(2, step | {"allow": ["saturation"]}, queue=queue)).exit_status == 0


@pytest.mark.parametrize(("not_before", "status"), [("4s", 0), ("50s", 1)])
def test_a_queue_that_is_empty_too_soon_is_seen_between_two_ticks(not_before, status):
    step = {"enqueue": 50, "expect": {"backlog": 0, "not_before": not_before}}
    assert plan_scenario(fixed(1, step, period="1m")).exit_status == status


@pytest.mark.parametrize("expect", [{"replicas": 1, "settled": True}, {"replicas": 2, "never_above": 2}])
@pytest.mark.slow
def test_a_count_whose_pods_fall_behind_is_not_one_that_stays(expect):
    trigger = {"type": "redis", "metadata": {"listLength": "1000"}}
    assert plan_scenario(worker({"arrivals": 35, "expect": expect}, trigger=trigger, replicas=1)).exit_status == 1


def test_a_spike_between_two_ticks_is_dropped_as_it_would_be(tmp_path):
    (tmp_path / "t.csv").write_text("time,n\n" + "".join(f"{n},{1000 if n == 22 else 0}\n" for n in range(60)))
    step = {"arrivals": {"trace": str(tmp_path / "t.csv")}}
    assert plan_scenario(fixed(2, step, queue={"rate": 100, "timeout": 1})).scores.dropped == pytest.approx(
        0.6, abs=0.01
    )


def test_a_budget_is_not_kept_by_ending_before_the_wait_is_over():
    result = plan_scenario(fixed(2, {"enqueue": 100_000, "for": "1m"}, budget={"longest_wait": "2m"}))
    assert (result.exit_status, result.cause, result.scores.final_backlog) == (
        3,
        "unfinished",
        pytest.approx(98_800, abs=3),
    )
    assert "longest_wait is 1h23m" in result.message


def test_the_margin_of_a_few_slow_jobs_is_in_their_length():
    step = {"enqueue": 3, "expect": {"backlog": 0, "within": "10m10s"}}
    (warning,) = plan_scenario(fixed(2, step, queue={"rate": "1/10m"})).warnings
    assert "from zero to +1%" in warning


def test_partitions_or_a_pause_are_named_in_place_of_the_maximum():
    kafka = {"type": "kafka", "metadata": {"lagThreshold": "10"}}
    step = {"enqueue": 9000, "expect": {"backlog": 0, "within": "1m"}}
    capped = failure(fixed(5, step, trigger=kafka, triggers={"kafka": {"partitions": 3}}))
    paused = failure(worker(step, queue={"rate": 10, "pause": "5m"}, keda={"maxReplicaCount": 2}))
    assert ("the 3 pods that had a partition" in capped, "all work was paused" in paused) == (True, True)
    assert "the most" not in capped + paused


def on_nodes(*steps, **model):
    hpa = {"maxReplicas": 20, "metrics": [named("External", "AverageValue", 10)]}
    hpa["behavior"] = {"scaleUp": {"policies": [{"type": "Pods", "value": 20, "periodSeconds": 15}]}}
    model = {"node_start": "3m", "spare_pods": 2, "pods_per_node": 4} | model
    return {"workload": {"replicas": 2, "startup": {"ready_after": 40}}, "hpa": hpa, "model": model, "steps": steps}


def test_the_wait_for_a_node_and_the_start_up_add_up():
    _, scaled, *ready = events(on_nodes({"external": {"q": 90}, "for": "5m"}), "scale_changed")
    assert [(round(each.t - scaled.t), each.ready) for each in ready] == [(40, 4), (220, 9)]


@pytest.mark.parametrize(("quiet", "seconds"), [("12m", 40), ("17m", 220)])
def test_a_node_is_still_there_for_ten_minutes_after_its_pods_have_gone(quiet, seconds):
    busy = {"external": {"q": 80}, "for": "6m"}
    changes = events(on_nodes(busy, {"external": {"q": 20}, "for": quiet}, busy), "scale_changed")
    scaled = next(each for each in changes if each.t > 1000 and each.desired == 8)
    assert (round(changes[-1].t - scaled.t), changes[-1].ready) == (seconds, 8)


def test_a_rollouts_surge_pod_waits_for_a_node_too():
    written = on_nodes({"external": {"q": 20}, "rollout": True}, spare_pods=0)
    assert events(written, "replacement_changed")[-1].t == pytest.approx(180 + 2 * 40)


def test_pending_pods_count_as_idle_so_the_hpa_does_not_run_away():
    written = on_nodes({"cpu": "1000m", "for": "150s"}, spare_pods=0)
    written["workload"]["requests"] = {"cpu": "200m"}
    written["hpa"]["metrics"] = [resource()]
    last = events(written, "hpa_decided")[-1]
    assert (last.replicas, last.pods, last.unsampled, last.value) == (10, 2, 8, 250)


@pytest.mark.slow
def test_a_failure_names_the_wait_for_a_node_only_if_that_is_its_cause():
    step = {"external": {"q": 90}, "expect": {"replicas": 9, "within": "2m"}}
    said = failure(on_nodes(step))
    assert "there is no room for 5 pods, and a new node takes 3m. The wait of 3m for a node is the cause" in said
    step["expect"]["within"] = "30s"
    assert "is the cause" not in failure(on_nodes(step))
    spike = service({"arrivals": 100, "for": "2m"}, {"arrivals": 350, "for": "9m"}, budget={"dropped": 0})
    assert plan_scenario(spike).exit_status == 0
    assert "for a node is the cause" in failure(spike | {"model": {"node_start": "3m", "pods_per_node": 8}})


def test_whether_a_scale_down_hits_the_busy_pod_differs_from_run_to_run():
    written = worker({"enqueue": 1, "for": "9m"}, queue={"rate": "1/8m"}, trigger=SQS, replicas=2)
    interrupted = [events(written, "queue_read", seed)[-1].interrupted for seed in range(30)]
    assert 0.25 < statistics.mean(interrupted) < 0.75


RABBIT = {"type": "rabbitmq", "metadata": {"mode": "QueueLength", "value": "5"}}
STEP = {"arrivals": 1, "for": 60}


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (worker(STEP) | {"workload": {}}, "arrivals: needs a queue"),
        (worker({"expect": {"backlog": 0}}) | {"workload": {}}, "backlog: needs a queue"),
        (worker(STEP, queue={"timeout": 5}), "nothing says how fast a pod works"),
        (worker(STEP, queue={"rate": "10m"}), "is not a rate"),
        (worker(STEP, queue={"cpu": "5m"}), "is not the CPU time of one item"),
        (worker(STEP, queue={"cpu": "5ms"}), "no CPU limit"),
        (worker(STEP, queue={"rate": 1, "metric": "orders"}), "does not read: use one of redis"),
        (worker(STEP | {"external": {"redis": 5}}), "redis follows from workload.queue, and a step sets it too"),
        (worker(STEP | {"external": {"redis": "failing"}}), "redis follows from workload.queue"),
        (worker(STEP | {"per_replica": True}), "drop `per_replica`"),
        (worker(STEP | {"arrivals": {"replicas": 3}}), "cannot be chosen for a count"),
        (worker(STEP, keda={"triggers": [REDIS, SQS]}), "which of redis or aws-sqs-queue"),
        (worker(STEP, trigger=RABBIT), "give it its `protocol`"),
        (worker(STEP, trigger={**RABBIT, "metadata": {"mode": "MessageRate", "value": "5"}}), "reads a rate"),
        (worker(STEP, budget={"overloaded": 0}), "bound `longest_wait` or `dropped`"),
        (worker(STEP, budget={"dropped": 0}), "drops nothing"),
        (service(STEP | {"cpu": "100m"}), "cpu follows from workload.queue"),
        (service(STEP, vpa={}), "the VPA moves the CPU limit"),
        (on_nodes({"external": {"q": 1}, "for": 5}) | {"budget": {"mean_wait": 1}}, "scored only with a queue"),
        (worker(STEP, model={"spare_pods": 3}), "add `node_start`"),
        (worker(STEP, model={"node_start": "3m"}), "add `pods_per_node`"),
    ],
)
def test_what_could_give_no_true_answer_is_refused(written, words):
    with pytest.raises(ConfigError, match=words):
        plan_scenario(json.loads(json.dumps(written)))


def test_an_hpa_that_reads_nothing_of_the_queue_is_refused():
    written = service({"arrivals": 5, "expect": {"backlog": 0}})
    written["workload"]["queue"] = {"rate": 10}
    with pytest.raises(ConfigError, match="the HPA reads cpu, and the load is arrivals"):
        plan_scenario(written)
