"""`plan`: the modelled cluster through a live run's steps, judging and reports."""

import json
import signal
from pathlib import Path

import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._cli.plan import predict
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.margins import perform
from resource_consumer._simulation.simulator import Simulator
from resource_consumer._views.outputs import Outputs
from tests.consumer.autoscaling.test_hpa_controller import named, resource
from tests.consumer.processes import cli

UPSTREAM = sorted((Path(__file__).parents[3] / "examples/upstream").glob("*.yaml"))
WORKLOAD = {"requests": {"cpu": "200m", "memory": "200Mi"}, "limits": {"cpu": "500m", "memory": "400Mi"}}
AT_ONCE = {"scaleDown": {"stabilizationWindowSeconds": 0}}


def scenario(*steps, metrics=None, hpa=None, **more):
    hpa = {"maxReplicas": 8, "metrics": metrics or [resource()], **(hpa or {})}
    return {"workload": WORKLOAD, "hpa": hpa, "steps": list(steps), **more}


class Prediction:
    def __init__(self, folder, written):
        (folder / "scenario.json").write_text(json.dumps(written))
        self.status = predict(str(folder / "scenario.json"), Outputs(folder / "record.jsonl"))
        self.all_events = [json.loads(line) for line in (folder / "record.jsonl").read_text().splitlines()]

    def events(self, kind, **having):
        return [each for each in self.all_events if each["kind"] == kind and having.items() <= each.items()]

    @property
    def counts(self):
        desired = [each["desired"] for each in self.events("scale_changed")]
        return [count for count, before in zip(desired, [None, *desired], strict=False) if count != before]


@pytest.fixture
def plan(tmp_path):
    return lambda *steps, **more: Prediction(tmp_path, scenario(*steps, **more))


@pytest.mark.parametrize("number", range(1, 35))
@pytest.mark.slow
def test_kubernetes_own_cases_pass(number, capsys):
    (path,) = (path for path in UPSTREAM if path.name.startswith(f"{number:02}-"))
    assert predict(str(path), Outputs()) == 0, capsys.readouterr().out


def test_the_command_says_in_every_output_that_it_is_a_prediction(tmp_path):
    file, outputs = tmp_path / "s.json", {name: tmp_path / name for name in ("record", "report", "junit")}
    file.write_text(json.dumps(scenario({"cpu": "250m", "expect": {"replicas": 8, "within": "2m"}})))
    done = cli("plan", file, *(f"--{name}={path}" for name, path in outputs.items()))
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("a model's prediction")
    assert "FAILED (a model's prediction): expected 8 replicas within 2m, but the count went 1 -> 3" in done.stdout
    assert json.loads(outputs["record"].read_text().splitlines()[0])["predicted"] is True
    for shown in (done.stdout, outputs["report"].read_text(), outputs["junit"].read_text()):
        assert "model's prediction" in shown
        assert "margin: the outcome is the same for cpu from" in shown


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize("output", ["record", "report", "junit"])
def test_an_output_that_cannot_be_written_is_never_shown_as_a_pass(tmp_path, capsys, output):
    (tmp_path / "s.json").write_text(json.dumps(scenario({"cpu": "50m", "for": "1m"})))
    assert predict(str(tmp_path / "s.json"), Outputs(**{output: "/dev/full"})) == 4
    shown = capsys.readouterr().out
    assert "PASSED" not in shown
    assert "No space left" in shown.partition("BROKEN")[2]


@pytest.mark.parametrize("durations", [[60], [62], [60, 60]], ids=["on a tick", "between ticks", "not the last"])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_cuts_the_margins_short_even_after_the_last_step(plan, monkeypatch, number, status, durations):
    def fork_under_signal(simulator):
        monkeypatch.undo()
        signal.raise_signal(number)
        return simulator.fork()

    handler = signal.getsignal(number)
    monkeypatch.setattr(Simulator, "fork", fork_under_signal)
    predicted = plan(*({"cpu": "250m", "for": seconds} for seconds in durations))
    assert (predicted.status, predicted.events("run_ended")[0]["result"]) == (status, "interrupted")
    assert predicted.events("step_assessed") == []
    assert signal.getsignal(number) == handler


@pytest.mark.slow
def test_an_hour_is_predicted_with_a_margin_for_every_step(tmp_path):
    wave = [
        {"cpu": "250m", "for": "5m", "expect": {"replicas": [3, 4]}},
        {"cpu": {"ramp_to": "460m"}, "for": "5m"},
        {"cpu": "60m", "for": "10m", "expect": {"replicas": 1}},
    ]
    predicted = Prediction(tmp_path, scenario({"repeat": 3, "steps": wave}))
    assert (predicted.status, predicted.events("run_ended")[0]["t"]) == (0, 3600)
    assert len(predicted.events("step_assessed", resource="cpu")) == 9


def test_the_timings_are_a_stock_clusters_unless_the_scenario_has_its_own(plan):
    def rhythm(**more):
        slowly = {"behavior": {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 1}]}}}
        predicted = plan({"cpu": "450m", "expect": {"replicas": 3}}, hpa=slowly, **more)
        two, two_ready, three = (each["t"] for each in predicted.events("scale_changed")[1:4])
        return two, pytest.approx(two_ready - two), pytest.approx(three - two)

    first, *stock = rhythm(model={"new_hpa": False})
    assert 15 < first <= 60
    assert stock == [5, 15.015]
    first, *own = rhythm(
        model={"sync_period": "4s", "metrics_resolution": "2s", "pod_start": "1s", "new_hpa": False}, period="1s"
    )
    assert 2 < first <= 10
    assert own == [1, 4.004]


def test_stale_samples_overshoot_in_some_runs():
    read = read_scenario(scenario({"memory": "250Mi", "for": "2m"}, metrics=[resource("memory")]))
    # 250Mi calls for 3. It is more when the first pod's sample is from before the load was shared out.
    counts = {perform(Simulator(read, Settings(), seed), read.steps[0], last=True).replicas for seed in range(60)}
    assert min(counts) == 3 < max(counts)


def test_the_margin_is_where_the_outcome_really_changes(plan):
    def step(millicores):
        return {"cpu": f"{millicores}m", "expect": {"replicas": 3, "within": "2m", "hold": "1m"}}

    # Three pods stay from 34% of their requests on, and over 55% calls for a fourth.
    (margin,) = plan(step(250)).events("step_assessed", resource="cpu")
    assert (margin["lower"], margin["higher"], margin["warning"]) == (0.18, 0.2, False)
    assert "from -18% (205m) to +20% (300m)" in margin["message"]
    assert [plan(step(millicores)).status for millicores in (200, 202, 205, 300, 303)] == [1, 3, 0, 0, 1]
    (narrow,) = plan(step(208)).events("step_assessed", resource="cpu")
    assert narrow["warning"]


def test_a_test_makes_its_hpa_so_the_syncs_fall_on_its_ticks_and_a_service_has_any_phase():
    def phases(step, **more):
        read = read_scenario(scenario(step, **more))
        simulators = [Simulator(read, Settings(), seed) for seed in range(20)]
        for each in simulators:
            each.run(read.steps)
        return [abs((each.counts[1][0] + 7.5) % 15 - 7.5) for each in simulators]

    test = {"cpu": "250m", "expect": {"replicas": 3}}
    assert max(phases(test)) < 0.5
    assert max(phases(test, model={"new_hpa": False})) > 5
    assert max(phases({"cpu": "250m", "for": "2m"})) > 5


def test_the_header_gives_the_pods_own_time_to_be_ready(plan):
    slow = {"requests": {"cpu": "200m"}, "startup": {"ready_after": "45s"}}
    assert "pods ready after 45s" in plan({"cpu": "50m", "for": "1m"}, workload=slow).events("notice")[0]["message"]


def test_without_an_expectation_the_outcome_is_the_count_and_only_what_the_hpa_reads_has_a_margin(plan):
    (margin,) = plan({"cpu": "50m", "memory": "100Mi", "for": "1m"}).events("step_assessed")
    assert (margin["resource"], margin["lower"], margin["higher"]) == ("cpu", None, None)
    (margin,) = plan({"cpu": "100m", "for": "1m"}).events("step_assessed")
    assert (margin["lower"], margin["higher"]) == (None, 0.1)  # at 111m, a sample that rounds up passes the tolerance


def test_limits_saturate_and_the_idle_floor_counts(plan):
    capped = {"maxReplicas": 1}
    for load, figure in ({"cpu": "700m"}, 500), ({"memory": "500Mi"}, 392 * 2**20):
        saturated = plan({**load, "for": "30s"}, hpa=capped)
        assert (saturated.status, saturated.events("run_ended")[0]["cause"]) == (3, "saturated")
        assert saturated.events("load_judged")[-1]["measured"] == pytest.approx(figure)
    assert plan({"cpu": "700m", "for": "30s", "allow": ["saturation"]}, hpa=capped).status == 0
    idle = plan({"memory": "5Mi", "for": "1m"}, metrics=[resource("memory", "AverageValue", "12Mi")])
    assert idle.counts[:2] == [1, 2]
    assert idle.events("load_judged")[0]["outcome"] == "below_idle"


def test_a_sidecars_load_counts_for_the_pod(plan):
    with_sidecar = {**WORKLOAD, "sidecar": {"requests": {"cpu": "200m"}}}
    predicted = plan({"cpu": "500m", "container": "sidecar", "expect": {"path": [1, 3]}}, workload=with_sidecar)
    assert predicted.status == 0
    assert predicted.events("replica_judged")[0]["replica"] == "pod-1/sidecar"


@pytest.mark.parametrize("source", ["Pods", "Object"])
def test_gauges_drive_custom_metrics(plan, source):
    step = {"metrics": {"q": 35}, "expect": {"path": [1, 4]}}
    assert plan(step, metrics=[named(source, "AverageValue", 10)]).status == 0


@pytest.mark.parametrize("unreadable", ["absent", "failing"])
def test_an_external_metric_that_cannot_be_read_blocks_scaling_down(plan, unreadable):
    predicted = plan(
        {"cpu": "20m", "external": {"q": 30}, "expect": {"replicas": 3}},
        {"external": {"q": unreadable}, "expect": {"replicas": 3, "hold": "2m"}},
        {"external": {"q": 0}, "expect": {"replicas": 1, "within": "20s"}},
        metrics=[resource(), named("External", "AverageValue", 10)],
        hpa={"behavior": AT_ONCE},
    )
    assert predicted.status == 0
    assert predicted.events("platform_noted", reason="FailedGetExternalMetric", warning=True)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"steps": [{"for": "1s"}]}, "no autoscaler to predict: add -f"),
        (scenario({"expect": {"recommendation": {"cpu": "1..2"}}}), "there is no VPA: add one"),
        (scenario({"expect": {"requests": {"cpu": "1..2"}}}), "no VPA"),
        (scenario({"for": "1s", "container": "app"}), "container 'app'.*use one of consumer"),
        (scenario({"for": "1s"}, workload={}), "set workload.requests.cpu"),
        (scenario({"for": "1s"}, workload={**WORKLOAD, "sidecar": {}}), "set workload.sidecar.requests.cpu"),
        (scenario({"for": "1s", "cpu": {"replicas": 9}}), "outside the HPA's range"),
    ],
)
def test_what_the_model_cannot_predict_is_refused_before_any_output(tmp_path, capsys, written, message):
    with pytest.raises(ConfigError, match=message):
        Prediction(tmp_path, written)
    assert (capsys.readouterr().out, (tmp_path / "record.jsonl").exists()) == ("", False)


def test_a_margin_of_less_than_1m_a_pod_is_a_warning(plan):
    workload, metrics = {"replicas": 3, "requests": {"cpu": "20m"}}, [resource()]
    metrics[0]["resource"]["target"]["averageUtilization"] = 80
    predicted = plan({"cpu": "15m", "for": "3m"}, workload=workload, metrics=metrics, hpa={"behavior": AT_ONCE})
    assert "rounds each pod's CPU up" in predicted.events("step_assessed", warning=True)[0]["message"]


def test_a_scale_down_has_the_same_odds_at_any_period():
    """Were a removed pod's share missing until the next tick, the HPA would read that and go on down."""
    written = scenario(
        {"cpu": "100m", "for": "30s"},
        {"cpu": "54m", "expect": {"replicas": 2, "within": "90s", "hold": "40s"}},
        workload={"replicas": 3, "requests": {"cpu": "80m"}},
        hpa={"maxReplicas": 3, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 10}}},
        model={"sync_period": "2s", "metrics_resolution": "5s", "pod_start": "3s"},
    )
    (odds,) = {plan_scenario(written | {"period": period}).pass_chance for period in ("2s", "15s", "30s")}
    assert odds > 0.8
