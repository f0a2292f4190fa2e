"""Whole searches and real runs, through `tune` and `compare`."""

import json
from pathlib import Path

import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._cli.compare import Comparing
from tests.consumer.processes import cli
from tests.consumer.tuning.test_commands import files  # noqa: F401
from tests.consumer.tuning.test_search import FEW, STAIRS


def test_a_record_is_laid_over_a_prediction():
    plan_scenario("s.json", manifests="today.yaml", record="run.jsonl")
    result = Comparing().run(["s.json", "today.yaml", "run.jsonl"])
    assert "are a tie" in result["message"]
    Path("cut.jsonl").write_text("".join(Path("run.jsonl").read_text().splitlines(True)[:200]))
    assert "B is incomplete" in Comparing().run(["run.jsonl", "cut.jsonl"])["message"]
    Path("low.json").write_text(json.dumps({"steps": [step | {"cpu": "200m"} for step in STAIRS]}))
    plan_scenario("low.json", manifests="today.yaml", record="low.jsonl")
    assert "different loads of cpu" in Comparing().run(["run.jsonl", "low.jsonl"])["message"]
    Path("mirror.json").write_text(json.dumps({"steps": STAIRS[::-1]}))  # with the same mean
    plan_scenario("mirror.json", manifests="today.yaml", record="mirror.jsonl")
    assert "different loads of cpu" in Comparing().run(["run.jsonl", "mirror.jsonl"])["message"]
    with pytest.raises(ConfigError, match="needs a scenario"):
        Comparing().run(["run.jsonl", "today.yaml"])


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
    started = json.loads(Path("s.json").read_text()) | {"workload": {"replicas": result["best"]["replicas"][0][1]}}
    as_tuned = plan_scenario(started, manifests=["today.yaml", "best.yaml"])
    assert as_tuned.scores.replica_hours == result["best"]["scores"]["replica_hours"]
    proof = plan_scenario("proof.yaml")
    assert (proof.pass_chance, len(proof.steps), proof.steps[-1].end) == (1, 15, pytest.approx(900, abs=30))
    assert max(step.due["cpu"] for step in proof.steps) <= 700
