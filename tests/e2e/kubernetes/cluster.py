"""The cluster as a user sees it: through kubectl and our command line."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from resource_consumer._platforms.kubernetes.objects import namespace_object
from resource_consumer._views.record import read_record

from ..lab import wait_for

CLI = [sys.executable, "-m", "resource_consumer"]


def cpu_hpa(most=5, utilization=50, down_window=10):
    """With a window of its own, so that a stock cluster's five minutes do not apply."""
    target = {"type": "Utilization", "averageUtilization": utilization}
    return {
        "maxReplicas": most,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        "behavior": {"scaleDown": {"stabilizationWindowSeconds": down_window}},
    }


def bed_command(*arguments):
    """Give the command that does this to the testbed's cluster. No other cluster is ours to disturb."""
    if not os.environ.get("E2E_KUBERNETES_BED"):
        pytest.skip("needs the testbed, whose control plane it disturbs")
    return [Path(__file__).parents[2] / "testbed/testbed", "kubernetes", *arguments]


def eventually(read, what, seconds=120):
    return wait_for(read, what, seconds, interval=0.25)


class Run:
    def __init__(self, command, folder, given=None, environment=None):
        self.record = folder / "run.jsonl"
        self._log = folder / "output"
        with self._log.open("w") as log:
            command = [*command, f"--record={self.record}"]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment)
        with self.process.stdin as stdin:
            stdin.write((given or "").encode())

    @property
    def output(self):
        return self._log.read_text()

    def events(self, kind):
        written = self.record.exists() and self.record.stat().st_size
        return [event for event in read_record(self.record) if event.kind == kind] if written else []

    def wait_for(self, kind, condition=lambda event: True):
        def found():
            ended = self.process.poll() is not None
            event = next(filter(condition, self.events(kind)), None)
            assert event or not ended, self.output
            return event

        return eventually(found, kind, 400)

    def wait_for_step(self, index):
        self.wait_for("step_started", lambda event: event.step == index)

    def finish(self, exit_status):
        assert self.process.wait(1800) == exit_status, self.output
        print(self.output)
        return self

    @property
    def namespace(self):
        return self.wait_for("run_started").target.split("/")[2]

    @property
    def decisions(self):
        """For each step that scaled: the count that it ended with, and how long the HPA took."""
        changes = self.events("scale_changed")
        return [
            ([each.desired for each in changes if each.t <= step.end][-1], times["hpa_decided"] - times["load_sent"])
            for step in self.events("step_ended")
            if "hpa_decided" in (times := step.milestones)
        ]

    @property
    def counts(self):
        desired = [event.desired for event in self.events("scale_changed")]
        return [count for count, before in zip(desired, [None, *desired], strict=False) if count != before]


class Cluster(ExitStack):
    def __init__(self, context, image, folder):
        super().__init__()
        self.context, self.image, self.folder = context, image, folder
        self.environment = None  # of our command line; kubectl stays the administrator

    def kubectl(self, *arguments, given=None):
        done = subprocess.run(
            ["kubectl", f"--context={self.context}", *arguments],
            input=given,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--ignore-not-found", "-o", "json") or "null")

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", given=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    @property
    def has_keda(self):
        return bool(self.get("crd", "scaledobjects.keda.sh"))

    @property
    def has_vpa(self):
        """One that a test has defined has no checkpoints."""
        return bool(self.get("crd", "verticalpodautoscalercheckpoints.autoscaling.k8s.io"))

    def is_going(self, namespace):
        found = self.get("namespace", namespace)
        return not found or found["status"]["phase"] == "Terminating"

    def cli(self, *arguments):
        return subprocess.run(
            [*CLI, *map(str, arguments)], capture_output=True, text=True, timeout=300, env=self.environment
        )

    def write(self, scenario):
        if isinstance(scenario, Path):
            return scenario
        path = self.folder / secrets.token_hex(4) / "scenario.json"
        path.parent.mkdir()
        path.write_text(json.dumps({"period": "2s", **scenario}))
        return path

    def run(self, scenario, target="k8s", *flags, given=None):
        folder = self.folder / secrets.token_hex(4)
        folder.mkdir()
        command = [*CLI, "run", self.write(scenario), f"--target={target}", f"--kube-context={self.context}"]
        run = Run([*command, f"--image={self.image}", *flags], folder, given, self.environment)
        self.callback(run.process.wait)
        self.callback(run.process.terminate)
        return run

    def plan(self, scenario, *, on_testbed_timings=True, exit_status=0):
        """The model's prediction of the same run."""
        data = YAML(typ="safe").load(scenario) if isinstance(scenario, Path) else scenario
        timings = {"sync_period": "2s", "metrics_resolution": "5s", "pod_start": "3s"} if on_testbed_timings else {}
        path = self.write({"period": "2s" if on_testbed_timings else "5s", **data, "model": timings})
        return Run([*CLI, "plan", path], path.parent).finish(exit_status)

    def new_namespace(self):
        """At the restricted Pod Security level."""
        namespace = f"e2e-{secrets.token_hex(4)}"
        self.callback(self.kubectl, "delete", "namespace", namespace, "--wait=false", "--ignore-not-found")
        self.apply(namespace_object(namespace))
        eventually(lambda: self.get("serviceaccount", "default", "-n", namespace), "the default account")
        return namespace

    def become_editor(self, namespace):
        """From here on, our command line is the account `ci`, which has the built-in `edit` role there."""
        self.kubectl("create", "serviceaccount", "ci", "-n", namespace)
        binding = ["--clusterrole=edit", f"--serviceaccount={namespace}:ci", "-n", namespace]
        self.kubectl("create", "rolebinding", "ci", *binding)
        config = json.loads(self.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", "ci", "-n", namespace).strip()}
        (self.folder / "editor").write_text(json.dumps(config))
        self.environment = os.environ | {"KUBECONFIG": str(self.folder / "editor")}

    def deploy(self, scenario, *flags, edit=lambda text: text):
        """Apply what `manifests` prints, in a new namespace, and return that."""
        namespace = self.new_namespace()
        path = self.write({"steps": [{"for": "1s"}], **scenario})
        printed = self.cli("manifests", path, f"--image={self.image}", f"--namespace={namespace}", *flags)
        assert printed.returncode == 0, printed.stderr
        self.kubectl("apply", "-f", "-", given=edit(printed.stdout))
        return namespace

    def pods(self, namespace):
        pods = self.get("pods", "-n", namespace, "-l", "app.kubernetes.io/component=consumer") or {"items": []}
        return [pod["metadata"]["name"] for pod in pods["items"] if "deletionTimestamp" not in pod["metadata"]]
