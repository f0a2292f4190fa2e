"""The commands on a simulated Windows."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from resource_consumer import ConfigError
from resource_consumer._platforms.local import Local
from tests.consumer.manual import ROOT

SCENARIO = """
workload: {requests: {cpu: 100m}}
hpa: {maxReplicas: 4}
budget: {unserved: 50%}
steps: [{name: café 東京, cpu: 150m, for: 2m}]
"""


@pytest.fixture
def on_windows(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "scenario.yaml").write_text(SCENARIO, "utf-8")

    def run(arguments, module="resource_consumer"):
        python = [sys.executable, "-P", "-X", "warn_default_encoding", Path(__file__).with_name("as_on_windows.py")]
        command = [*python, module, *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=120)

    return run


def test_a_plan_is_recorded_and_reported_in_utf_8(on_windows, tmp_path):
    planned = on_windows("plan scenario.yaml --record run.jsonl")
    assert (planned.returncode, "café 東京" in planned.stdout) == (0, True), planned.stderr
    reported = on_windows("report run.jsonl --report r.html --junit r.xml --markdown r.md")
    assert reported.returncode == 0, reported.stderr
    assert "café 東京" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    "arguments",
    [
        "compare scenario.yaml examples/incident/today.yaml examples/incident/earlier.yaml",
        "tune scenario.yaml",
        "scan -f examples/incident/today.yaml",
        "trace examples/synthetic-friday.csv --series checkout-* --unit cores --timezone Europe/Oslo",
    ],
    ids=lambda arguments: arguments.split()[0],
)
def test_a_command_that_needs_no_load_works(on_windows, arguments):
    done = on_windows(f"{arguments} --json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)


@pytest.mark.parametrize(
    ("module", "arguments"), [("resource_consumer", "run --cpu 10m --for 1s"), ("resource_consumer_server", "--port=0")]
)
def test_what_sends_or_holds_a_load_is_refused_in_one_line(on_windows, module, arguments):
    done = on_windows(arguments, module)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "needs Linux or macOS: use WSL" in done.stderr


def test_the_library_refuses_local_servers(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(ConfigError, match="need Linux or macOS"):
        Local()
