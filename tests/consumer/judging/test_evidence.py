"""What a pass or a failure needs besides the load, and how a failure is explained. On the modelled cluster."""

from dataclasses import replace

import anyio
import pytest

from resource_consumer import (
    ConfigError,
    DeliveryError,
    ExpectationError,
    ResourceConsumer,
    plan_scenario,
    run_scenario,
)
from resource_consumer._autoscaling.hpa.arithmetic import Hpa
from resource_consumer._autoscaling.hpa.controller import steady_decision
from resource_consumer._autoscaling.hpa.decided import decided_event
from resource_consumer._autoscaling.hpa.spec import HpaSpec
from resource_consumer._core.events import ApplicationRead, AutoscalerRead, PlatformNoted, ScaleChanged
from resource_consumer._simulation import repeats
from tests.consumer.autoscaling.test_hpa_controller import named, resource
from tests.consumer.fakes import FakePlatform, FakeServer
from tests.consumer.simulation.test_plan import AT_ONCE, Prediction, scenario

from .test_expectations import Scripted

HPA = Hpa(HpaSpec.model_validate({"maxReplicas": 6, "metrics": [resource()]}), {(None, "cpu"): 200})


@pytest.fixture
def plan(tmp_path):
    def plan(*steps, **more):
        predicted = Prediction(tmp_path, scenario(*steps, **more))
        predicted.step, (predicted.ended,) = predicted.events("step_ended")[-1], predicted.events("run_ended")
        predicted.headline = predicted.ended["message"].partition("\n")[0]
        return predicted

    return plan


def read(total, pods=1):
    calls_for = None if total is None else HPA.proposal(HPA.spec.metrics[0], total, pods)
    return AutoscalerRead(t=0, resource="cpu", total=total, text=f"cpu {total}m", calls_for=calls_for, pods=pods)


def with_hpa(history, **server):
    """Its target is 100m a pod."""
    platform = Scripted(history, **server)
    platform.autoscaler = HPA
    return platform


async def step(platform, cpu, expect, **more):
    (ended,) = await run_scenario({"period": "1s", "steps": [{"cpu": cpu, "expect": expect, **more}]}, platform)
    return ended


async def cause_of(run):
    with pytest.raises(DeliveryError) as raised:
        await run
    return raised.value.cause, str(raised.value).partition("\n")[0]


async def test_a_hold_counts_only_time_in_which_the_hpa_has_read_the_load():
    history = {0: 1, 2: read(5), 20: read(80), 25: read(None), 40: read(81)}
    assert (await step(with_hpa(history), "80m", {"replicas": 1, "hold": "10s"})).end == pytest.approx(45)


@pytest.mark.parametrize(("total", "missing"), [(None, "it cannot read cpu"), (5, "it last read 5m of cpu, not 80m")])
@pytest.mark.parametrize("expect", [{"replicas": 1, "hold": "10s"}, {"replicas": 1}, {"replicas": 3, "within": "1m"}])
async def test_an_hpa_that_never_reads_the_load_neither_passes_nor_fails(total, missing, expect):
    cause, headline = await cause_of(step(with_hpa({0: 1, 1: read(total)}), "80m", expect))
    assert (cause, missing in headline) == ("unseen", True)


async def test_a_deadline_that_was_missed_by_less_than_the_hpa_was_blind_is_not_its_fault():
    history = {0: 1, 1: read(None), 25: read(250), 25.1: (3, 1), 32: 3}
    assert (await cause_of(step(with_hpa(history), "250m", {"replicas": 3, "within": "30s"})))[0] == "unseen"


@pytest.mark.parametrize(("cpu", "expect"), [("250m", {"replicas": 1}), ("250m", {"replicas": 3, "hold": "1m"})])
async def test_a_count_that_was_set_by_hand_says_nothing_about_the_hpa(cpu, expect):
    history = {0: 3, 1: read(250, 3), 12: ScaleChanged(t=0, desired=1, ready=1, by="kubectl")}
    cause, headline = await cause_of(step(with_hpa(history), cpu, expect))
    assert (cause, headline.split(",")[0]) == ("scaled_by_other", "kubectl scaled the workload to 1 after 12s")


def held_by_another_driver(server, millicores):
    server.leases["another"] = {"cpu_millicores": millicores, "memory_bytes": 0, "metrics": {}, "expires": 1e12}


@pytest.mark.parametrize("expect", [{"replicas": 2}, {"replicas": 1, "hold": "1m"}])
async def test_other_load_is_named_whether_it_would_have_passed_or_failed(expect):
    platform = with_hpa({0: 1, 10: read(200), 10.1: 2})
    held_by_another_driver(platform.servers["r0"], 160)
    cause, headline = await cause_of(step(platform, "40m", expect))
    assert (cause, "added up to 160m of cpu to our 40m, most of it on r0" in headline) == ("other_load", True)


@pytest.mark.parametrize("moved_at", [0.3, 0.9, 1.0, 1.4])
async def test_other_load_is_named_when_it_moves_the_count_before_the_first_reading_of_it(moved_at):
    platform = with_hpa({0: 1, moved_at: 2})
    held_by_another_driver(platform.servers["r0"], 160)
    assert (await cause_of(step(platform, "40m", {"replicas": 1, "hold": "1m"})))[0] == "other_load"


async def test_other_load_can_be_allowed_and_is_only_a_warning_where_nothing_is_expected():
    platform = with_hpa({0: 1, 10: read(200), 10.1: 2, 25: read(200, 2)})
    held_by_another_driver(platform.servers["r0"], 160)
    assert (await step(platform, "40m", {"replicas": 2}, allow=["other_load"])).warnings[1:] == []
    held_by_another_driver(server := FakeServer(), 160)
    (ended,) = await run_scenario({"steps": [{"cpu": "40m", "for": "20s"}]}, FakePlatform(server))
    assert (ended.measured["cpu"], "added up to 160m" in ended.warnings[0]) == (pytest.approx(40), True)


async def test_another_process_in_the_container_is_other_load_and_not_the_servers_idle_usage():
    server = FakeServer()
    server.other_cpu = 100
    (ended,) = await run_scenario({"steps": [{"cpu": "20m", "for": "20s"}]}, FakePlatform(server))
    assert ended.warnings[0].startswith("other drivers or processes added up to 81m of cpu to our 20m")


async def test_drivers_in_one_process_add_up():
    platform = with_hpa({0: 1, 3: read(20)})
    async with ResourceConsumer(FakePlatform(platform.servers["r0"]), period="700ms", cpu="80m") as other:
        await anyio.sleep(2)
        other.consume_cpu("60m")
        assert (await step(platform, "20m", {"replicas": 1, "hold": "10s"})).warnings == []


async def test_after_a_brief_loss_of_load_only_the_outcome_stands_that_the_load_calls_for():
    async def run(history, expect):
        platform = with_hpa({0: 3, 1: read(250, 3), **history})

        async def dip():
            await anyio.sleep(100)
            for efficiency in (0, 1):
                for server in platform.servers.values():
                    server.advance()
                    server.efficiency = efficiency
                await anyio.sleep(4)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(dip)
            try:
                return await step(platform, "250m", expect)
            except DeliveryError as error:
                return error.cause

    fell = {110: read(180, 3), 110.1: 2}
    assert await run(fell, {"replicas": 3, "hold": "3m"}) == await run(fell, {"replicas": 2}) == "disturbed"
    assert (await run({}, {"replicas": 3, "hold": "3m"})).result == "passed"


async def test_a_refused_pod_is_in_the_headline_and_its_event_is_quoted_once():
    def refusal(name):
        message = f'Error creating: pods "{name}" is forbidden: exceeded quota: small'
        return PlatformNoted(t=0, subject=f"event on {name}", reason="FailedCreate", message=message, warning=True)

    healthy = PlatformNoted(t=0, subject="hpa AbleToScale", reason="ReadyForNewScale", message="ready")
    history = {0: 1, 1: read(150), 1.1: (2, 1), 2: refusal("a"), 3: refusal("b"), 4: healthy}
    with pytest.raises(AssertionError) as raised:
        await step(with_hpa(history), "150m", {"replicas": 2, "within": "20s"})
    headline, *rest = str(raised.value).splitlines()
    assert headline.endswith("with 1 ready: the HPA wanted 2, but pod 2 was refused: exceeded quota: small")
    assert [sum(word in line for line in rest) for word in ("FailedCreate", "ReadyForNewScale")] == [1, 0]


async def test_a_count_that_nothing_can_change_is_refused_before_any_load():
    for expect in ({"replicas": 3}, {"settled": True}):
        with pytest.raises(ConfigError, match=r"nothing can change that of http|no HPA scales"):
            await run_scenario({"steps": [{"cpu": "1m", "expect": expect}]}, "http://127.0.0.1:1")


async def test_each_wait_of_the_library_is_a_step_of_its_own():
    async with ResourceConsumer(platform := FakePlatform(server := FakeServer()), period="1s", cpu="50m") as rc:

        async def stop_for_a_while():
            for moment, efficiency in (62.5, 0), (66.5, 1):
                await platform.at(moment)
                server.advance()
                server.efficiency = efficiency

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop_for_a_while)
            await platform.at(60)
            assert (await cause_of(rc.hold_replicas(1, duration="7s")))[0] == "starved"
        await anyio.sleep(60)


def test_a_new_workloads_hold_waits_for_the_hpas_first_reading(plan):
    holds = plan({"cpu": "80m", "expect": {"replicas": 1, "hold": "10s"}})
    first_read = next(each["t"] for each in holds.events("autoscaler_read") if each["total"])
    assert (holds.status, holds.step["end"]) == (0, pytest.approx(first_read + 10, abs=15.01))
    assert holds.step["end"] >= first_read + 10
    assert plan({"cpu": "180m", "expect": {"replicas": 1, "hold": "10s"}}).status == 1
    assert plan({"cpu": "180m", "expect": {"replicas": 1, "within": "2m"}}).status == 1


def test_a_count_on_its_way_fails_unless_passing_through_is_enough(plan):
    slowly = {
        "maxReplicas": 10,
        "behavior": {"scaleUp": {"policies": [{"type": "Pods", "value": 2, "periodSeconds": 60}]}},
    }
    setup = {"workload": {"requests": {"cpu": "40m"}}, "metrics": [resource(amount=25)], "hpa": slowly}
    passing = plan({"cpu": "100m", "expect": {"replicas": 3, "never_above": 3}}, **setup)
    assert (passing.status, "calls for 10. If passing through is enough" in passing.headline) == (1, True)
    assert plan({"cpu": "100m", "expect": {"replicas": [3, 5]}}, **setup).status == 1
    assert plan({"cpu": "100m", "expect": {"path": [1, 3]}}, **setup).status == 1
    assert plan({"cpu": "100m", "expect": {"replicas": 3, "hold": "20s"}}, **setup).status == 1
    enough = plan({"cpu": "100m", "expect": {"replicas": 3, "never_above": 3, "settled": False}}, **setup)
    assert (enough.status, enough.step["warnings"]) == (0, [])
    assert plan({"cpu": "100m", "expect": {"replicas": 3, "never_above": 3, "settled": True}}, **setup).status == 1
    assert plan({"cpu": "25m", "expect": {"replicas": 3, "settled": True}}, **setup).status == 0


def test_a_load_that_was_chosen_for_a_count_is_printed(plan):
    chosen = plan({"cpu": {"replicas": 3}, "expect": {"replicas": 3}}).events("notice")[-1]["message"]
    assert chosen == "chose cpu 262m, which is what this HPA needs for 3"


def test_a_ramp_of_one_tick_is_warned_of_before_the_run_and_in_its_result(plan, capsys):
    predicted = plan({"cpu": {"ramp_to": "200m"}, "for": "5s"})
    (warning,) = predicted.events("notice", warning=True, t=0)
    assert predicted.step["warnings"] == [warning["message"]]
    assert capsys.readouterr().out.endswith("PASSED (a model's prediction), with 1 warning\n")


AT_100M = {"workload": {"requests": {"cpu": "100m"}}, "hpa": {"maxReplicas": 10}}
WARM, NEARLY = {"cpu": "40m", "for": "1m"}, {"cpu": "54m", "for": "2m"}
ONE_AND_SETTLED = {"replicas": 1, "settled": True, "within": "3m"}


@pytest.mark.parametrize(
    ("before", "step", "status", "words"),
    [
        (WARM, {"cpu": "190m", "expect": {"replicas": 4, "not_before": "50s", "settled": True}}, 1, "not before 50s"),
        (WARM, {"cpu": "95m", "expect": {"replicas": 2, "within": "45s", "settled": True}}, 3, "had not yet read"),
        (WARM, {"cpu": {"ramp_to": "400m"}, "for": "2m", "expect": ONE_AND_SETTLED}, 1, "and a settled count"),
        (NEARLY, {"cpu": "57m", "expect": ONE_AND_SETTLED}, 1, "went 1 -> 2"),
        (NEARLY, {"cpu": "58m", "expect": {"replicas": 1, "hold": "10s"}}, 1, "went 1 -> 2"),
        (NEARLY, {"cpu": "58m", "for": "10s", "expect": {"never_above": 1}}, 1, "went 1 -> 2"),
        (NEARLY, {"cpu": "58m", "expect": {"replicas": 2, "within": "10s"}}, 3, "of cpu, not 58m"),
    ],
)
def test_a_step_is_decided_on_its_own_load_from_start_to_end(plan, before, step, status, words):
    predicted = plan(before, step, **AT_100M)
    assert (predicted.status, words in predicted.headline) == (status, True), predicted.headline


def test_waiting_for_a_settled_count_moves_no_milestone(plan, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_RUNS", 1)  # so that both show the same seed
    plain, settled = (
        plan(WARM, {"cpu": "190m", "expect": {"replicas": 4, "settled": each}}, **AT_100M).step
        for each in (False, True)
    )
    assert settled["end"] > plain["end"]
    assert settled["milestones"] == plain["milestones"]


def down(**rules):
    return {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0, **rules}}}


@pytest.mark.parametrize(
    ("load", "setup", "reason"),
    [
        ("320m", {"hpa": down()}, "3.2 rounds up (cpu 40%"),
        ("365m", {"hpa": down(tolerance="0.3"), "cpu": "290m"}, "is within the HPA's tolerance of 30%"),
        ("50m", {}, "its window of 5m for scaling down has not passed"),
        ("50m", {"hpa": down(selectPolicy="Disabled")}, "its scaleDown policy is Disabled"),
        ("50m", {"hpa": {**down(), "minReplicas": 4}}, "minReplicas is 4"),
        (
            "50m",
            {"hpa": down(), "metrics": [resource(), named("External", "Value", 1)]},
            "cannot read q, without which",
        ),
    ],
)
def test_a_failure_names_the_rule_that_holds_the_count(plan, load, setup, reason):
    workload, load = {"replicas": 4, "requests": {"cpu": "200m"}}, setup.pop("cpu", load)
    # With pods that are old enough, no sample takes in the time before the load.
    step = {"cpu": load, "expect": {"replicas": 1, "within": "2m"}}
    predicted = plan(step, workload=workload, model={"pod_start": 0}, **setup)
    assert (predicted.status, "it stays at 4 because" in predicted.headline) == (1, True)
    assert reason in predicted.headline


def test_a_failure_names_the_policy(plan):
    slowly = down(policies=[{"type": "Pods", "value": 1, "periodSeconds": 600}])
    workload = {"replicas": 4, "requests": {"cpu": "200m", "memory": "200Mi"}}
    held = plan({"cpu": "50m", "expect": {"replicas": 1, "within": "2m"}}, workload=workload, hpa=slowly)
    assert "it stays at 3 because its scaleDown policy allows 1 pod in 600s" in held.headline


async def test_a_move_with_no_decision_behind_it_is_given_no_reason():
    history = {0: 1, 1: read(250), 1.1: 3, 16: read(450, 3), 16.1: 5, 31: read(250, 5)}
    with pytest.raises(ExpectationError, match="it went to 5, and the HPA has not said why, having read cpu 450m"):
        await step(with_hpa(history), "250m", {"never_above": 3, "hold": "1m"})


@pytest.mark.parametrize(
    ("told", "words"),
    [
        (
            PlatformNoted(t=0, subject="hpa", reason="SuccessfulRescale", message="New size: 3; reason: cpu is high"),
            'it went to 3, and the HPA says "cpu is high"',
        ),
        (
            decided_event(0, HPA, steady_decision(HPA, [250], 1)),
            "it went to 3 because cpu 125% on 1 pod against a target of 50% calls for 3",
        ),
    ],
)
async def test_a_reason_that_comes_after_its_move_is_in_the_verdict(told, words):
    history = {0: 1, 1: read(250), 4.1: 3, 4.3: told}
    with pytest.raises(ExpectationError, match=words):
        await step(with_hpa(history), "250m", {"never_above": 2, "hold": "1m"})


async def test_a_passing_reading_does_not_hide_that_the_count_suits_the_load():
    held = replace(steady_decision(HPA, [70], 2), replicas=2, stabilized=2, reason="ScaleDownStabilized")
    history = {0: 2, 1: read(140, 2), 9: decided_event(0, HPA, held)}
    with pytest.raises(ExpectationError, match=r"it stays at 2, which suits this load: 1\.4 rounds up \(cpu 35% on 2"):
        await step(with_hpa(history), "140m", {"replicas": 3, "within": "10s"})


FROM_ZERO = {"metrics": [named("External", "AverageValue", 10)], "workload": {"replicas": 0}}


@pytest.mark.parametrize(("pod_start", "waited"), [("10s", "25s"), ("70s", "1m25s")])
def test_load_waits_for_its_first_replica_however_long_that_takes(plan, pod_start, waited):
    step = {"external": {"q": 10}, "cpu": "100m", "expect": {"replicas": 1, "within": "2m"}}
    predicted = plan(step, hpa={"minReplicas": 0, "behavior": AT_ONCE}, model={"pod_start": pod_start}, **FROM_ZERO)
    assert (predicted.status, predicted.step["message"]) == (0, f"the load waited {waited} for a replica")
    assert predicted.step["measured"]["cpu"] == pytest.approx(predicted.step["due"]["cpu"]) == 100


def test_an_hpa_that_will_not_leave_zero_fails_although_the_load_had_nowhere_to_go(plan):
    hpa = {"minReplicas": 0, "behavior": {"scaleUp": {"selectPolicy": "Disabled"}}}
    predicted = plan(
        {"external": {"q": 10}, "cpu": "100m", "expect": {"replicas": 1, "within": "1m"}}, hpa=hpa, **FROM_ZERO
    )
    assert (predicted.status, "scaleUp policy is Disabled" in predicted.headline) == (1, True)


def test_falling_load_forgives_no_saturation(plan):
    predicted = plan({"cpu": {"ramp_from": "2000m", "ramp_to": "100m"}, "for": "3m"}, hpa={"maxReplicas": 1})
    assert (predicted.status, predicted.ended["cause"]) == (3, "saturated")


def application(cpu):
    return ApplicationRead(t=0, levels={"cpu": cpu}, pods=1)


async def test_injected_load_is_read_on_top_of_the_applications_own():
    history = {0: 1, 0.5: application(60), 1: read(60), 20: read(260), 20.1: 3, 35: read(260, 3)}
    assert (await step(with_hpa(history), "200m", {"replicas": 3, "hold": "5s"})).result == "passed"


@pytest.mark.parametrize(
    ("expect", "words"),
    [({"replicas": 3}, "rose for the application's own"), ({"replicas": 1, "hold": "1m"}, "to 250m")],
)
async def test_the_application_can_neither_pass_nor_fail_a_step(expect, words):
    history = {0: 1, 1: read(30), 10: application(250), 12: read(280), 12.1: 3, 27: read(280, 3)}
    platform = with_hpa(history)
    platform.check_steps = lambda steps: platform.stream.emit(application(0))
    cause, headline = await cause_of(step(platform, "30m", expect))
    assert (cause, words in headline) == ("other_load", True)


def after_a_quiet_minute(step):
    hpa = {"maxReplicas": 10, "metrics": [resource("cpu", "Utilization", 50)]}
    steps = [{"cpu": "50m", "for": "72s"}, step]
    return plan_scenario({"period": "1s", "workload": {"requests": {"cpu": "200m"}}, "hpa": hpa, "steps": steps})


@pytest.mark.all_seeds
def test_a_hold_does_not_pass_while_the_hpa_has_followed_only_a_part_of_the_load():
    assert after_a_quiet_minute({"cpu": "230m", "expect": {"replicas": [1, 2], "hold": "10s"}}).pass_chance == 0


def test_a_bound_that_the_count_is_about_to_pass_fails():
    result = after_a_quiet_minute({"cpu": "900m", "allow": ["saturation"], "for": "10s", "expect": {"never_above": 4}})
    assert (result.pass_chance, "calls for 9. If passing through" in result.message) == (0, True)


async def test_a_bound_says_nothing_of_a_moving_load_that_the_hpa_could_mostly_not_read():
    history = {0: 1, 1: read(20), 5: read(None), 55: read(20), 66: read(20)}
    peak = {"points": {"0s": "20m", "30s": "400m", "50s": "20m", "60s": "20m"}}
    cause, headline = await cause_of(step(with_hpa(history), peak, {"never_above": 1}))
    assert (cause, "may have missed the part that matters" in headline) == ("unseen", True)


@pytest.mark.parametrize("expect", [{"replicas": 3, "hold": "10s"}, {"never_below": 3, "hold": "10s"}])
async def test_a_move_on_samples_from_before_the_run_is_no_failure(expect):
    history = {0: 3, 5: read(3, 3), 5.1: 1, 20: read(250), 20.1: 3}
    cause, headline = await cause_of(step(with_hpa(history), "250m", expect))
    assert (cause, "before the HPA had read any load of this run" in headline) == ("unseen", True)


def test_a_failure_says_that_the_hpa_reads_another_container(plan):
    metric = {"type": "ContainerResource", "containerResource": {**resource()["resource"], "container": "sidecar"}}
    workload = {"requests": {"cpu": "200m"}, "sidecar": {"requests": {"cpu": "100m"}}}
    ended = plan({"cpu": "250m", "expect": {"replicas": 3, "within": "2m"}}, metrics=[metric], workload=workload)
    assert (ended.status, "reads only container sidecar, which has none of the load" in ended.headline) == (1, True)
