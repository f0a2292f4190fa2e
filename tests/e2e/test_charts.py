"""From a chart to a values file and a gate, with the real helm."""

import json
import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._helm.chart import find_charts
from resource_consumer._helm.values import ChartValues
from resource_consumer._tuning.choices import Choice
from resource_consumer._tuning.settings import parse_policies, settings_of
from tests.consumer.manifests.charts import scaled_object, workload
from tests.consumer.manual import ROOT, saved_files
from tests.consumer.processes import cli

pytestmark = pytest.mark.skipif(not shutil.which("helm"), reason="helm is not on PATH")

SCENARIO = {
    "budget": {"overloaded": "1m"},
    "steps": [{"cpu": {"wave": {"low": 1, "high": 4, "every": "2h"}}, "for": "2h"}],
}
PRODUCTION = {
    "autoscaling": {"enabled": True, "minReplicas": 4, "maxReplicas": 30, "targetCPUUtilizationPercentage": 40},
    "resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": 1}},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.json").write_text(json.dumps(SCENARIO))
    Path("my, values.yaml").write_text(json.dumps(PRODUCTION))
    subprocess.run(["helm", "create", "shop"], check=True, capture_output=True)


def test_from_a_new_chart_to_values_that_pass_the_gate():
    given = "--values", "my, values.yaml"
    done = cli("tune", "s.json", "-f", "shop", *given, "--write-values=tuned.yaml", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, "no value for `behavior`" in result["message"]) == (0, True), done.stderr
    assert "tuning: 0%" in done.stderr
    assert {"target.cpu"} <= {*result["changed"]} <= {"target.cpu", "minReplicas"}
    planned = cli("plan", "s.json", "-f", "shop", *given, "--values=tuned.yaml", "--json")
    assert json.loads(planned.stdout)["scores"] == result["best"]["scores"]
    assert cli("compare", "s.json", "shop", "tuned.yaml", *given, "--gate").returncode == 0
    assert cli("compare", "s.json", "-f", "shop", "tuned.yaml", "my, values.yaml", *given, "--gate").returncode == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--write-values=shop/values.yaml"], "would overwrite the input"),
        (["--write-values=my, values.yaml"], "would overwrite the input"),
        (["--pin=scaleDown.window=10m"], "no value of the chart sets that"),
        (["--values=none.yaml"], "none.yaml"),
        (["--values=s.txt"], "failed to parse s.txt"),
    ],
)
def test_what_cannot_work_is_refused(arguments, words):
    Path("s.txt").write_text("a: [")
    done = cli("tune", "s.json", "-f", "shop", "--values=my, values.yaml", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_the_library_takes_a_chart_and_says_if_helm_is_missing(monkeypatch):
    assert plan_scenario(ROOT / "examples/gate.yaml", manifests=ROOT / "examples/chart").result == "passed"
    monkeypatch.setenv("HELM_BIN", "no-such-helm")
    with pytest.raises(ConfigError, match="install Helm"):
        plan_scenario("s.json", manifests="shop")


HPA = """apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: NAME}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}
"""
CPU = "  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]\n"
WANTED = {
    "target.cpu": Decimal(75),
    "minReplicas": 2,
    "maxReplicas": 40,
    "scaleUp.window": 30,
    "scaleUp.policies": parse_policies("20/15s"),
    "scaleDown.window": 0,
    "scaleDown.policies": parse_policies("10%/60s"),
}


def chart_values(spec, values, other=""):
    """Give a chart's `ChartValues`, and the wanted settings that it can express."""
    shutil.rmtree("shop/templates")
    Path("shop/templates").mkdir()
    Path("shop/templates/all.yaml").write_text(
        f"{json.dumps(workload())}\n---\n{HPA.replace('NAME', 'shop')}{spec}\n{other}"
    )
    Path("shop/values.yaml").write_text(json.dumps(values))
    subprocess.run(["helm", "package", "shop"], check=True, capture_output=True)
    (chart,) = find_charts(["shop-0.1.0.tgz"], [])
    found = ChartValues(chart, chart.render(), "shop")
    choices = [
        Choice(each, [each.value, 600, 0] if each.name == "scaleDown.window" else [each.value, WANTED[each.name]])
        for each in settings_of(found.today.autoscalers)
    ]
    return found, {name: WANTED[name] for name, each in found.expressible(choices).items() if WANTED[name] in each}


def test_values_are_found_by_rendering_among_decoys_in_lists_and_behind_a_switch():
    spec = """  minReplicas: {{ .Values.z.floor }}
  maxReplicas: {{ .Values.z.ceiling }}
  metrics: {{ toJson .Values.z.rules }}
  {{- if .Values.z.behaviour.enabled }}
  behavior: {{ toJson (omit .Values.z.behaviour "enabled") }}
  {{- end }}"""
    decoys = {f"part{n}": {"autoscaling": {"minReplicas": 3, "maxReplicas": 30, "behavior": {}}} for n in range(20)}
    own = {"floor": "3", "ceiling": 30, "rules": yaml.safe_load(CPU)["metrics"], "behaviour": {"enabled": False}}
    found, expressible = chart_values(spec, decoys | {"z": own})
    assert expressible == WANTED
    written = yaml.safe_load(found.text_for(WANTED))
    assert ([*written], written["z"]["floor"], found.repeated_lists(WANTED)) == (["z"], "2", ["z.rules"])
    assert found.text_for({}) == "{}\n"


def test_a_value_that_another_autoscaler_shares_is_left_alone_and_so_is_a_zero_that_a_default_hides():
    spec = """  minReplicas: {{ .Values.minReplicas }}
  maxReplicas: {{ .Values.maxReplicas }}
  behavior: {scaleDown: {stabilizationWindowSeconds: {{ .Values.window | default 300 }}}}
"""
    other = f"---\n{HPA.replace('NAME', 'other')}  maxReplicas: {{{{ .Values.maxReplicas }}}}"
    found, expressible = chart_values(spec + CPU, {"minReplicas": 3, "maxReplicas": 30, "window": 300}, other)
    assert expressible == {"minReplicas": 2}
    assert found.text_for({"scaleDown.window": 600}) == "window: 600\n"


@pytest.mark.parametrize(("today", "wanted"), [(0, 3), (3, 0)])
def test_a_scaled_objects_minimum_is_found_on_either_side_of_zero(today, wanted):
    scaled = json.dumps(scaled_object(minReplicaCount="LEAST", triggers=[{"type": "redis", "metadata": {}}]))
    shutil.rmtree("shop/templates")
    Path("shop/templates").mkdir()
    scaled = scaled.replace('"LEAST"', " {{ .Values.least }} ")
    Path("shop/templates/all.yaml").write_text(f"{json.dumps(workload())}\n---\n{scaled}")
    Path("shop/values.yaml").write_text(f"least: {today}")
    (chart,) = find_charts(["shop"], [])
    found = ChartValues(chart, chart.render(), "shop")
    (minimum,) = (each for each in settings_of(found.today.autoscalers) if each.name == "minReplicas")
    assert found.expressible([Choice(minimum, [0, 2, 3])]) == {"minReplicas": [0, 2, 3]}
    assert found.text_for({"minReplicas": wanted}) == f"least: {wanted}\n"


def test_no_file_is_written_unless_a_render_gives_exactly_the_proposal():
    spec = "  minReplicas: 3\n  maxReplicas: {{ min .Values.maxReplicas 35 }}\n"
    found, _ = chart_values(spec + CPU, {"maxReplicas": 30})
    with pytest.raises(ConfigError, match="does not render the proposal"):
        found.text_for({"maxReplicas": 40})


def git(*arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(target):
    values = PRODUCTION | {"autoscaling": PRODUCTION["autoscaling"] | {"targetCPUUtilizationPercentage": target}}
    Path("my, values.yaml").write_text(yaml.safe_dump(values if target else {}))
    git("add", "--all")
    git("commit", "--allow-empty", "--message=change")
    return git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("before", "after", "status", "words"),
    [
        (40, 40, 0, "Passed: a tie"),
        (40, 60, 0, "| target.cpu | 40% | 60% |"),
        (60, 40, 1, "Failed: worse in cost"),
        (None, 60, 0, "judged by the scenario alone"),
        (60, None, 2, "No verdict"),
    ],
)
def test_the_actions_script_gates_a_pull_request(before, after, status, words, tmp_path_factory, monkeypatch):
    """As on GitHub, the checkout is shallow, and is of a merge into a base that has moved on."""
    git("init", "--initial-branch=main")
    stale = commit(20)
    commit(before)
    git("switch", "--create", "change")
    commit(after)
    git("switch", "main")
    git("merge", "--no-ff", "--message=merge", "change")
    runner = tmp_path_factory.mktemp("runner")
    git("clone", "--depth=1", Path.cwd().as_uri(), runner / "checkout")
    monkeypatch.chdir(runner / "checkout")
    merge = {"GITHUB_REF": "refs/pull/1/merge", "GITHUB_SHA": git("rev-parse", "HEAD")}
    got, summary = run_action(runner, BASE_OF_EVENT=stale, **merge)
    assert (got, words in summary) == (status, True), summary
    assert (git("status", "--porcelain"), len(git("worktree", "list").splitlines())) == ("", 1)


def run_action(runner, **variables):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SCENARIO": "s.json",
        "MANIFESTS": "shop",
        "VALUES": "my, values.yaml\n",
        "GITHUB_STEP_SUMMARY": str(runner / "summary.md"),
    }
    done = subprocess.run(["bash", ROOT / "action/gate.sh"], env=environment | variables, timeout=120)
    return done.returncode, (runner / "summary.md").read_text()


@pytest.mark.parametrize(("values", "status"), [(None, 1), ("autoscaling: {enabled: true}\n", 2)])
def test_a_move_hides_no_change_from_the_action(values, status, tmp_path_factory):
    git("init")
    base = commit(60)
    commit(40)
    git("mv", "shop", "store")
    git("mv", "my, values.yaml", "production.yaml")
    if values:
        Path("production.yaml").write_text(values)
    git("commit", "--all", "--message=move")
    assert (
        run_action(tmp_path_factory.mktemp("runner"), BASE=base, MANIFESTS="./store/", VALUES="production.yaml")[0]
        == status
    )


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_action_and_the_manuals_workflow_pass_actionlint():
    workflow = saved_files(ROOT / "docs/gate-a-chart.md")["autoscaling.yaml"]
    git("init")
    shutil.copy(ROOT / "action.yml", ".")
    (path := Path(".github/workflows/autoscaling.yaml")).parent.mkdir(parents=True)
    path.write_text(re.sub(r"uses: \S*/resource-consumer@\S*", "uses: ./", workflow))
    # It reads an action's inputs, and not its steps. So those are also given to it as a workflow's.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    on = {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}}
    jobs = {"gate": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}}
    path.with_name("steps.yaml").write_text(yaml.safe_dump({"on": on, "jobs": jobs}))
    for command in (["actionlint"], ["shellcheck", ROOT / "action/gate.sh"]):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
