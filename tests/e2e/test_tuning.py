"""Whole searches and real runs, through `tune` and `compare`."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._cli.compare import compare_all
from tests.consumer.processes import CLI, cli
from tests.consumer.tuning.test_commands import files  # noqa: F401
from tests.consumer.tuning.test_search import FEW, STAIRS


def test_a_record_is_laid_over_a_prediction():
    plan_scenario("s.json", manifests="today.yaml", record="run.jsonl")
    result = compare_all(["s.json", "today.yaml", "run.jsonl"], [], None, None)
    assert "are a tie" in result["message"]
    Path("cut.jsonl").write_text("".join(Path("run.jsonl").read_text().splitlines(True)[:200]))
    assert "B is incomplete" in compare_all(["run.jsonl", "cut.jsonl"], [], None, None)["message"]
    Path("low.json").write_text(json.dumps({"steps": [step | {"cpu": "200m"} for step in STAIRS]}))
    plan_scenario("low.json", manifests="today.yaml", record="low.jsonl")
    assert "different loads of cpu" in compare_all(["run.jsonl", "low.jsonl"], [], None, None)["message"]
    Path("mirror.json").write_text(json.dumps({"steps": STAIRS[::-1]}))  # with the same mean
    plan_scenario("mirror.json", manifests="today.yaml", record="mirror.jsonl")
    assert "different loads of cpu" in compare_all(["run.jsonl", "mirror.jsonl"], [], None, None)["message"]
    with pytest.raises(ConfigError, match="needs a scenario"):
        compare_all(["run.jsonl", "today.yaml"], [], None, None)


def test_tune_writes_a_proposal_that_plan_bears_out_and_a_proof_that_passes():
    pins = [f"--pin={pin}" for pin in (*FEW[:2], "minReplicas", "target=30..90", "scaleDown.window")]
    done = cli(
        "tune",
        "s.json",
        "-f",
        "today.yaml",
        *pins,
        "-o",
        "best.yaml",
        "--proof",
        "proof.yaml",
        "--proof-cpu=1100m",
        "--json",
    )
    result = json.loads(done.stdout)
    assert (done.returncode, result["before"]["result"], result["best"]["result"]) == (0, "failed", "passed"), (
        done.stderr
    )
    assert '-            "averageUtilization": 90' in done.stderr
    planned = plan_scenario("s.json", manifests=["today.yaml", "best.yaml"])
    assert planned.pass_chance == 1
    assert planned.scores.replica_hours == pytest.approx(result["best"]["scores"]["replica_hours"], rel=0.05)
    proof = plan_scenario("proof.yaml")
    assert (proof.pass_chance, len(proof.steps), proof.steps[-1].end) == (1, 15, pytest.approx(900, abs=30))
    assert max(step.due["cpu"] for step in proof.steps) <= 700


def test_ctrl_c_gives_the_best_so_far_and_leaves_no_worker():
    Path("long.json").write_text(json.dumps({"steps": [{"repeat": 6, "steps": STAIRS}]}))
    command = [*CLI, "tune", "long.json", "-f", "today.yaml", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0) as process:
        while (
            process.poll() is None and sum(each.cpu_times().user for each in psutil.Process(process.pid).children()) < 5
        ):
            time.sleep(0.1)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["result"]) == (130, "interrupted")
    assert result["best"]["scores"]["overloaded_seconds"] <= result["before"]["scores"]["overloaded_seconds"]
    assert [each for each in psutil.wait_procs(workers, 10)[1] if each.status() != psutil.STATUS_ZOMBIE] == []
