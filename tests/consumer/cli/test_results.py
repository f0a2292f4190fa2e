"""What the commands print and write: one result, the same in every form."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from resource_consumer import ConfigError
from resource_consumer._cli.plan import predict
from resource_consumer._views.outputs import Outputs
from tests.consumer.manifests import charts
from tests.consumer.processes import CLI, cli
from tests.consumer.simulation.test_plan import scenario

pytestmark = pytest.mark.slow
UP = {"cpu": "250m", "expect": {"replicas": 3}}


@pytest.fixture
def write(tmp_path):
    def write(*steps, **more):
        (tmp_path / "s.json").write_text(json.dumps(scenario(*steps, **more)))
        return tmp_path / "s.json"

    return write


def test_plan_and_its_report_print_one_json_object_and_nothing_else(write, tmp_path):
    planned = cli("plan", write(UP), "--json", "--record", tmp_path / "r.jsonl")
    result = json.loads(planned.stdout)
    assert (planned.returncode, result["result"], result["exit_status"], result["pass_chance"]) == (0, "passed", 0, 1)
    assert ([count for _, count in result["replicas"]], result["replicas"][0][0]) == ([1, 3], 0)
    assert (result["steps"][0]["due"], result["warnings"], "PASSED" in planned.stderr) == ({"cpu": 250}, [], True)
    rebuilt = json.loads(cli("report", tmp_path / "r.jsonl", "--json").stdout)
    assert rebuilt.keys() == result.keys()
    assert all(rebuilt[key] == result[key] for key in result.keys() - {"steps"})


def test_the_chance_of_a_pass_counts_the_runs_that_outlive_the_one_shown(write):
    def chance(within):
        first = {"cpu": "250m", "expect": {"replicas": 3, "within": within}}
        result = json.loads(cli("plan", write(first, {"for": "20s"}), "--json").stdout)
        return result["exit_status"], result["pass_chance"]

    status, share = chance("33s")
    assert status
    assert 0 < share < 1


def test_a_run_and_a_refusal_print_json_too():
    done = cli("run", "--metric", "QPS=3", "--period", "100ms", "--for", "300ms", "--json")
    assert (json.loads(done.stdout)["result"], "pass_chance" in done.stdout) == ("passed", False)
    refused = cli("run", "--cpu", "250", "--json")
    result = json.loads(refused.stdout)
    assert (refused.returncode, result["exit_status"], result["result"]) == (2, 2, "invalid")
    assert "did you mean 250m" in result["message"]


def test_warnings_reach_the_last_line_junit_and_the_report(write, tmp_path, capsys):
    files = {"report": tmp_path / "r.html", "junit": tmp_path / "j.xml"}
    assert predict(str(write({"cpu": {"ramp_to": "200m"}, "for": "5s"})), Outputs(**files)) == 0
    assert capsys.readouterr().out.endswith(", with 1 warning\n")
    assert ", with 1 warning</strong>" in files["report"].read_text()
    assert "warning: a ramp over 5s has only one tick" in files["junit"].read_text()


def test_no_file_that_the_run_reads_is_overwritten(write, tmp_path):
    hpa = charts.hpa(maxReplicas=2)
    (tmp_path / "hpa.json").write_text(json.dumps(hpa))
    (path := tmp_path / "s.json").write_text(json.dumps(scenario(UP) | {"hpa": "hpa.json"}))
    os.link(path, tmp_path / "link")
    for output in ("hpa.json", "link"):
        with pytest.raises(ConfigError, match="would overwrite the input"):
            predict(str(path), Outputs(tmp_path / output))
    assert json.loads((tmp_path / "hpa.json").read_text()) == hpa


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize("full", ["report", "junit"])
def test_every_output_agrees_with_the_exit_status_when_one_cannot_be_written(write, tmp_path, full):
    files = {name: tmp_path / name for name in ("record", "report", "junit")}
    assert predict(str(write(UP)), Outputs(**{**files, full: "/dev/full"})) == 4
    words = {
        "record": '"result":"broken","exit_status":4',
        "report": "<title>A model's prediction: BROKEN",
        "junit": "<error",
    }
    assert [name for name, path in files.items() if name != full and words[name] not in path.read_text()] == []
    assert files["record"].read_text().count("run_ended") == 1


def test_it_runs_with_standard_output_closed(tmp_path):
    run = [*CLI, "run", "--metric=QPS=1", "--period=100ms", "--for=200ms", f"--junit={tmp_path}/j.xml"]
    assert subprocess.run(["sh", "-c", '"$@" >&- <&-', "sh", *run], timeout=60).returncode == 0
    assert "<testcase" in (tmp_path / "j.xml").read_text()


HPA = "hpa: {maxReplicas: 200000000}\n"
STEP = "steps: [{for: 1s}]\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HPA + "workload: {replicas: 100000000, requests: {cpu: 1}}\n" + STEP, "above the model's 10000"),
        (HPA + "workload: {requests: {cpu: 1}}\nsteps: [{for: 1s, cpu: {replicas: 100000000}}]", "up to 10000"),
        (f"x-a: &a {'a' * 500_000}\nsteps:\n" + "- {name: *a, for: 1s}\n" * 5000, "16Mi of text: use fewer aliases"),
        ("steps: [" + "1," * 500_000 + "]", "limit of 200000 values"),
        ("steps:\n" + "- 1\n" * 250_000, "limit of 200000 values"),
    ],
    ids=["replicas", "a load for replicas", "a long text aliased", "a flat list", "a list of lines"],
)
def test_input_past_a_limit_is_refused_at_once(tmp_path, content, message):
    (tmp_path / "s.yaml").write_text(content)
    began = time.process_time()
    with pytest.raises(ConfigError, match=message):
        predict(str(tmp_path / "s.yaml"), Outputs())
    assert time.process_time() - began < 6
