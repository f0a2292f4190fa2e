"""Traces, waves and points as a step's load."""

import json
import random
import re
from pathlib import Path

import pytest

from resource_consumer import ConfigError, plan_scenario, run_scenario
from resource_consumer._cli.main import app
from resource_consumer._platforms.kubernetes.manifests import manifests
from resource_consumer._platforms.options import TargetOptions
from resource_consumer._scenario import replays
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._views.record import read_record
from tests.consumer.fakes import FakePlatform, FakeServer
from tests.consumer.processes import cli

from .exports import table

FRIDAY = Path(__file__).parents[3] / "examples/synthetic-friday.csv"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "cpu.csv").write_text(table([0.1, 0.3, 0.2], step=2))
    return {"trace": str(tmp_path / "cpu.csv"), "unit": "cores"}


def only_step(**step):
    return read_scenario({"steps": [step]}).resolve(None, period=1)[0]


def job_scenario(scenario):
    objects = manifests(read_scenario(scenario), TargetOptions(image="image"), "test", job=True)
    return next(each for each in objects if each["kind"] == "ConfigMap")["data"]["scenario.json"]


async def test_each_shape_is_sampled_on_the_grid(load):
    steps = [
        {"cpu": load},
        {"cpu": {"wave": {"low": "100m", "high": "300m", "every": "4s"}}, "for": "4s"},
        {"cpu": {"points": {"0s": "100m", "2s": "500m", "3s": "200m"}}},
        {"for": "2s"},
    ]
    await run_scenario({"period": "1s", "steps": steps}, FakePlatform(server := FakeServer()))
    levels = [100, 100, 300, 300, 200, 200, 100, 200, 300, 200, 100, 300, 500, 200, 200, 0]
    assert server.sends() == list(enumerate(levels))


def test_a_live_run_moves_no_tick(tmp_path):
    (tmp_path / "qps.csv").write_text("qps\n5\n7\n6\n")
    metrics = {
        "trace": {"trace": "qps.csv", "step": "330ms"},
        "wave": {"wave": {"low": 0, "high": 8, "every": "800ms"}},
        "points": {"points": {"0s": 0, "500ms": 5, "1s": 0}},
    }
    (tmp_path / "s.json").write_text(json.dumps({"period": "200ms", "steps": [{"metrics": metrics, "for": "1.5s"}]}))
    run = cli("run", tmp_path / "s.json", "--record", tmp_path / "record")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "3 samples 0.33s apart" in run.stdout
    ticks = [each for each in read_record(tmp_path / "record") if each.kind == "tick_sent" and not each.off_grid]
    expected = [(5, 0, 0), (5, 4, 2), (7, 8, 4), (7, 4, 4), (6, 0, 2), (6, 4, 0), (6, 8, 0), (6, 4, 0)]
    assert len(ticks) >= 4  # a busy machine may miss some
    for tick in ticks:
        assert tick.due == pytest.approx(ticks[0].due + (tick.tick - ticks[0].tick) * 0.2, abs=1e-5)
        assert tuple(tick.levels.values()) == expected[tick.tick]


def test_a_step_says_what_it_read(load):
    step = only_step(cpu=load)
    assert (step.name, step.duration, step.replays_trace, step.warnings) == ("cpu from cpu.csv", 6, True, [])
    assert step.remarks == [
        "cpu.csv: value",
        "3 samples 2s apart, over 6s: 2025-03-14 10:00:00 to 2025-03-14 10:00:06 UTC",
        "in the file (unit cores): min 0.1, mean 0.2, max 0.3",
        "as cpu: min 100m, mean 200m, max 300m",
        "▃" * 20 + "█" * 20 + "▆" * 20,
        "recorded CPU hides whatever was throttled: where pods were at their limit, demand was higher",
    ]


def test_for_cuts_a_shape_short_and_the_next_step_holds_where_it_stopped(load):
    memory = {"points": {"0s": "100Mi", "4s": "300Mi"}}
    cut, after = read_scenario({"steps": [{"cpu": load, "memory": memory, "for": 2}, {"for": 1}]}).steps
    assert cut.levels_at(100) == after.levels_at(0) == {"cpu": 100, "memory": 200 * 2**20}
    assert "only the first 2s" in cut.remarks[-1]


def test_speed_shortens_a_trace_with_a_warning(load):
    step = only_step(cpu=load | {"speed": 2})
    assert (step.duration, [step.levels_at(time)["cpu"] for time in range(3)]) == (3, [100, 300, 200])
    assert "the autoscaler's windows" in step.warnings[0]


def test_what_falls_between_ticks_draws_a_warning(load):
    assert "falls between two ticks" in only_step(metrics={"q": load | {"speed": 10}}).warnings[-1]
    assert "too few ticks" in only_step(cpu={"wave": {"low": 0, "high": 1, "every": 1}}, **{"for": 9}).warnings[0]


def test_a_job_and_a_record_need_no_file(load, tmp_path):
    loads = {"cpu": load | {"speed": 0.7}, "memory": {"trace": load["trace"], "peak": "100Mi"}}
    loads["metrics"] = {"QPS": {"trace": load["trace"], "scale": 1 / 3}}
    scenario = {"workload": {"requests": {"cpu": "1"}}, "hpa": {"maxReplicas": 2}}
    scenario["steps"] = [{"repeat": 2, "steps": [loads]}]
    original = read_scenario(scenario)
    (tmp_path / "job.json").write_text(job_scenario(scenario))
    plan_scenario(scenario, record=tmp_path / "record")
    assert original.files == [Path(load["trace"])]
    Path(load["trace"]).unlink()
    for source in (tmp_path / "job.json", next(read_record(tmp_path / "record")).scenario):
        for step, before in zip(read_scenario(source).steps, original.steps, strict=True):
            assert (step.shapes, step.remarks, step.warnings) == (before.shapes, before.remarks, before.warnings)
            assert (step.duration, step.replays_trace) == (pytest.approx(before.duration), True)


def test_a_week_fits_what_kubectl_apply_takes_and_too_much_is_refused(load, monkeypatch):
    chance = random.Random(1)
    Path(load["trace"]).write_text(table(f"{chance.uniform(1, 8):.4f}" for _ in range(10_080)))
    assert len(job_scenario({"steps": [{"cpu": load}]})) < 50_000
    with pytest.raises(ConfigError, match="too large for the Job's ConfigMap"):
        job_scenario({"steps": [{"cpu": load}] * 32})
    monkeypatch.setattr(replays, "MAX_PACKED", 100)
    with pytest.raises(ConfigError, match="too large for the Job's ConfigMap"):
        job_scenario({"steps": [{"repeat": 2, "steps": [{"metrics": {"QPS": load}}]}]})


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ("{trace: none.csv}", "s.yaml:2: steps[0].cpu: cannot read"),
        ("{trace: s.csv}", 'such as `series: "a-*"`'),
        ("{trace: s.csv, series: a-*}", "add `unit: cores`"),
        ("{trace: s.csv, units: cores}", "did you mean 'unit'?"),
        ("{trace: s.csv, timezone: Mars}", "'Mars' is not a time zone"),
        ("{trace: s.csv, speed: 0}", "'0' is not a factor"),
        ("{trace: 'http://localhost'}", "a trace is a file"),
        ("{trace: s.csv, ramp_to: 1}", "or one of `wave`, `points` and `trace`"),
        ("{points: {0s: 1, 1m: 2}, scale: 2}", "go with the path of a `trace`"),
        ("{points: {0s: 1, 60s: 2, 1m: 3}}", "times that rise from 0s"),
        ("{points: {0s: 1, 1m: 500}}", "did you mean 500m?"),
        ("{wave: {low: 1, high: 2, every: 1m}}", "a wave needs a length"),
        ("{wave: {low: 2, high: 1, every: 1m}}", "swap them"),
    ],
)
def test_refusals_name_the_line(tmp_path, load, message):
    (tmp_path / "s.csv").write_text(table(["1,2"] * 2, "time,a-1,a-2"))
    (tmp_path / "s.yaml").write_text(f"steps:\n  - cpu: {load}\n")
    with pytest.raises(ConfigError, match=re.escape(message)):
        read_scenario(tmp_path / "s.yaml")


def trace_command(*arguments):
    app(["trace", *map(str, arguments)], standalone_mode=False)


def test_the_commands_json_is_in_the_files_own_unit(capsys):
    trace_command(FRIDAY, "--series", "checkout-*", "--peak", "900m", "--json")
    out, err = capsys.readouterr()
    shown = json.loads(out)
    assert len(shown.pop("series")) == 6
    assert shown == pytest.approx(
        {"samples": 1440, "duration_seconds": 86400, "min": 0.98, "mean": 1.897, "max": 7.3}, 1e-3
    )
    assert "max 900m" in err


def test_the_command_refuses_with_flags_and_keeps_names_from_the_terminal(capsys, tmp_path):
    with pytest.raises(ConfigError, match=re.escape("`--series 'checkout-*'`")):
        trace_command(FRIDAY, "--json")
    assert json.loads(capsys.readouterr().out)["exit_status"] == 2
    (tmp_path / "odd.csv").write_text(table([1, 2], "time,\x1b[2J[red]"))
    trace_command(tmp_path / "odd.csv")
    assert capsys.readouterr().out.startswith("odd.csv: \\x1b[2J[red]\n")


def test_load_that_no_tick_sends_draws_a_warning(tmp_path):
    assert "comes as the run ends" in only_step(cpu={"points": {"0s": 1, "20s": 1, "21s": 9}}).warnings[0]
    (tmp_path / "fine.csv").write_text(
        "time,v\n" + "".join(f"{n / 4},{8 if n % 4 else 1 + 8 * (n == 8)}\n" for n in range(80))
    )
    assert "the ticks meet only 2" in only_step(metrics={"q": {"trace": str(tmp_path / "fine.csv")}}).warnings[0]


def test_a_rate_a_minute_draws_a_warning(tmp_path):
    (tmp_path / "t.csv").write_text(table(["600 req/m"] * 2))
    assert "each 1 a minute" in only_step(cpu={"trace": str(tmp_path / "t.csv"), "unit": "2m"}).warnings[0]


def test_a_unit_that_the_name_belies_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text(table([250, 300], "time,CPU (millicores)"))
    load = {"trace": str(tmp_path / "t.csv")}
    with pytest.raises(ConfigError, match="its series' name says millicores"):
        only_step(cpu=load | {"unit": "cores"})
    assert only_step(cpu=load | {"unit": "1m"}).levels_at(0) == {"cpu": 250}


def test_a_scenario_can_name_the_type(tmp_path):
    (tmp_path / "t.csv").write_text(table([600, 660, 780]))
    step = only_step(cpu={"trace": str(tmp_path / "t.csv"), "unit": "cores", "type": "counter"})
    assert [step.levels_at(time)["cpu"] for time in (0, 60)] == [1000, 2000]
