import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from resource_consumer import ConfigError, RunError, RunResult, plan_scenario
from tests.consumer.processes import cli
from tests.consumer.simulation.test_plan import scenario

UP = {"cpu": "250m", "expect": {"replicas": 3, "within": "2m"}}
TOO_FEW = {"cpu": "250m", "expect": {"replicas": 5, "within": "2m"}}
TOO_MUCH = {"cpu": "8000m", "for": "1m"}


@pytest.mark.all_seeds
@pytest.mark.slow
def test_it_returns_what_the_command_prints(tmp_path):
    (path := tmp_path / "s.json").write_text(json.dumps(scenario(UP, TOO_FEW)))
    result = plan_scenario(path)
    assert isinstance(result, RunResult)
    assert result.to_json() + "\n" == cli("plan", path, "--json").stdout
    assert ([step.result for step in result.steps], result.replicas[-1][1]) == (["passed", "failed"], 3)


@pytest.mark.parametrize(
    ("step", "verdict"), [(UP, ("passed", 0, 1)), (TOO_FEW, ("failed", 1, 0)), (TOO_MUCH, ("undelivered", 3, 0))]
)
def test_every_verdict_is_returned_in_silence(step, verdict, capfd, caplog, monkeypatch):
    with monkeypatch.context() as patched:
        patched.delattr(signal, "signal")
        result = plan_scenario(scenario({"cpu": {"ramp_to": "20m"}, "for": "5s"}, step))
    assert (result.result, result.exit_status, result.pass_chance) == verdict
    assert result.warnings
    assert (*capfd.readouterr(), caplog.records) == ("", "", [])


async def test_it_is_the_same_under_a_running_loop_and_in_threads():
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(plan_scenario, [scenario(UP)] * 3)) == [plan_scenario(scenario(UP))] * 3


@pytest.mark.parametrize("bad", [{}, {"steps": [UP]}, scenario({"cpu": "lots"}), "no-such.yaml", None, [UP]])
def test_bad_input_is_raised_and_withdraws_an_earlier_pass(bad, tmp_path):
    (junit := tmp_path / "junit.xml").write_text("<testsuite/>")
    with pytest.raises(ConfigError):
        plan_scenario(bad, junit=junit)
    assert "<error" in junit.read_text()


def test_it_writes_the_files(tmp_path):
    plan_scenario(scenario(TOO_FEW), **{name: tmp_path / name for name in ("record", "report", "junit")})
    words = {"record": '"result":"failed"', "report": "FAILED", "junit": "<failure"}
    assert [name for name, word in words.items() if word not in (tmp_path / name).read_text()] == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_a_file_that_cannot_be_written_is_raised():
    with pytest.raises(RunError, match="cannot write"):
        plan_scenario(scenario(TOO_FEW), junit="/dev/full")
