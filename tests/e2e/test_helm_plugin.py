"""The Helm plugin, installed and run by the real helm."""

import json
import os
import shutil
import sys
import tomllib
from functools import partial
from pathlib import Path

import pytest

from .installed import DEPENDENCIES, lend_dependencies, run
from .lab import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("helm"), reason="helm is not on PATH")

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXAMPLES = ROOT / "examples"
# pip reads "0" here as --no-build-isolation.
OFFLINE_PIP = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_IGNORE_INSTALLED": "1"}


@pytest.fixture(scope="module")
def helm(tmp_path_factory):
    """It has the plugin, from a copy of the checkout, and a kubeconfig with no cluster."""
    home = tmp_path_factory.mktemp("helm home")
    source = home / "source"
    wheel = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    for name in (*wheel["packages"], "helm-plugin"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (*wheel["extra-metadata"], "plugin.yaml"):
        (source / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    (home / "kubeconfig").write_text("apiVersion: v1\nkind: Config\n")
    folders = {f"HELM_{name}": str(home / name) for name in ("CACHE_HOME", "CONFIG_HOME", "DATA_HOME")}
    folders["HELM_PLUGINS"] = str(home / "DATA_HOME/plugins")
    helm = partial(run, "helm", cwd=home, KUBECONFIG=str(home / "kubeconfig"), **folders)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    helm("plugin", "install", source, PATH=path, PYTHONPATH=DEPENDENCIES, **OFFLINE_PIP)
    lend_dependencies(source / ".venv-helm")
    return helm


def test_the_plugin_and_its_command_have_the_projects_version(helm):
    name_and_version = ["resource-consumer", PROJECT["project"]["version"]]
    assert helm("plugin", "list").stdout.splitlines()[1].split()[:2] == name_and_version
    assert helm("resource-consumer", "--version").stdout.split() == name_and_version


def test_a_chart_is_planned_and_a_failure_keeps_its_exit_status(helm, tmp_path):
    plan = ["resource-consumer", "plan", EXAMPLES / "gate.yaml", "-f", EXAMPLES / "chart", "--json"]
    assert json.loads(helm(*plan).stdout)["result"] == "passed"
    (tmp_path / "values.yaml").write_text("cpuRequest: 175m")
    failed = helm(*plan, "--values", tmp_path / "values.yaml", check=False)
    assert (failed.returncode, json.loads(failed.stdout)["result"]) == (1, "failed")


@pytest.mark.parametrize(
    ("flags", "namespaces"),
    [([], ["default", "shop"]), (["-n", "shop"], ["shop"]), (["--namespace=default"], ["default"])],
)
def test_a_namespace_counts_only_if_it_is_given(helm, tmp_path, flags, namespaces):
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    hpa["spec"] = {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    for name in ("default", "shop"):
        (tmp_path / f"{name}.json").write_text(json.dumps({**hpa, "metadata": {"name": "web", "namespace": name}}))
    scanned = json.loads(helm("resource-consumer", "scan", "-f", tmp_path, "--json", *flags, check=False).stdout)
    assert sorted(each["namespace"] for each in scanned["workloads"]) == namespaces


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--kube-context=staging", "cannot load context 'staging'"), ("--kube-as-user=guest", "--kube-as-user")],
)
def test_a_flag_that_chooses_the_cluster_or_the_user_is_never_dropped(helm, flag, message):
    done = helm("resource-consumer", "doctor", flag, check=False)
    assert done.returncode == 2
    assert message in done.stderr
