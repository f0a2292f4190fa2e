"""Runs that would pass, or blame the HPA, if a verdict needed no evidence."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from .cluster import cpu_hpa

SMALL = {"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}}


def existing(cluster, **setup):
    namespace = cluster.deploy(setup, "--no-job")
    cluster.kubectl("rollout", "status", "deployment/consumer", "-n", namespace, "--timeout=200s")
    return namespace, f"k8s://{namespace}/deploy/consumer"


def ending(run):
    (ended,) = run.events("run_ended")
    return ended.cause, ended.message.partition("\n")[0]


def test_load_that_leaves_with_deleted_pods_is_undelivered(cluster):
    run = cluster.run({"period": "4s", "workload": {**SMALL, "replicas": 4}, "steps": [{"cpu": "120m", "for": "28s"}]})
    for tick in range(6):
        run.wait_for("tick_sent", lambda event, tick=tick: event.tick >= tick)
        time.sleep(2)  # what a pod has used since the last tick goes with it
        pods = cluster.get("pods", "-n", run.namespace, "--sort-by=.metadata.creationTimestamp")["items"]
        oldest = next(pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"])
        # Without force, the driver gets a last reading whenever it is quicker than the kubelet, and nothing is lost.
        cluster.kubectl("delete", "pod", oldest, "-n", run.namespace, "--wait=false", "--force", "--grace-period=0")
    assert ending(run.finish(3))[0] == "lost"
    assert any(sent.reshared and sent.replicas == 3 for sent in run.events("tick_sent"))


def test_a_memory_ramp_that_a_cpu_limit_keeps_from_arriving_is_undelivered(cluster):
    steps = [{"memory": "50Mi", "for": "6s"}, {"memory": {"ramp_to": "4Gi"}, "for": "16s"}]
    run = cluster.run({"workload": {"limits": {"cpu": "50m"}}, "steps": steps}).finish(3)
    step = run.events("step_ended")[-1]
    assert (step.cause, step.measured["memory"] < 0.95 * step.due["memory"]) == ("lagging", True)


def test_another_drivers_load_is_named_whatever_was_expected_and_can_be_allowed(cluster):
    _, target = existing(cluster, workload=SMALL, hpa=cpu_hpa(most=2))
    cluster.run({"steps": [{"cpu": "80m", "for": "5m"}]}, target).wait_for("load_judged")
    for expect in ({"replicas": 1, "hold": "1m"}, {"replicas": 2}):
        cause, headline = ending(cluster.run({"steps": [{"cpu": "20m", "expect": expect}]}, target).finish(3))
        assert (cause, "other drivers or processes added" in headline) == ("other_load", True)
    cluster.run({"steps": [{"cpu": "20m", "allow": ["other_load"], "expect": {"replicas": 2}}]}, target).finish(0)


def test_another_process_in_the_container_is_other_load(cluster):
    namespace, target = existing(cluster, workload={"requests": {"cpu": "100m"}})
    burn = "import time\nwhile time.process_time() < 6:\n t = time.process_time()\n"
    burn += " while time.process_time() < t + 0.01: pass\n time.sleep(0.09)"
    command = ["kubectl", f"--context={cluster.context}", "exec", "-n", namespace, "deploy/consumer", "--"]
    with subprocess.Popen([*command, "python", "-c", burn]) as other:
        cluster.callback(other.terminate)
        warned = cluster.run({"steps": [{"cpu": "20m", "for": "6s"}]}, target).finish(0)
        held = cluster.run({"steps": [{"cpu": "20m", "expect": {"replicas": 1, "hold": "6s"}}]}, target).finish(3)
        other.terminate()
    assert "PASSED, with 1 warning" in warned.output
    assert warned.events("step_ended")[0].measured["cpu"] == pytest.approx(20, abs=5)
    assert ending(held)[0] == "other_load"


@pytest.mark.parametrize("expect", [{"replicas": 1}, {"replicas": 2, "hold": "2m"}], ids=["to pass", "to fail"])
def test_scaling_by_hand_is_not_the_hpas_doing(cluster, expect):
    hpa = cpu_hpa() | {"behavior": {"scaleDown": {"selectPolicy": "Disabled"}}}
    run = cluster.run({"workload": {**SMALL, "replicas": 2}, "hpa": hpa, "steps": [{"cpu": "20m", "expect": expect}]})
    run.wait_for("load_judged")
    cluster.kubectl("scale", "deployment/consumer", "--replicas=1", "-n", run.namespace)
    cause, headline = ending(run.finish(3))
    assert (cause, headline.startswith("kubectl scaled the workload to 1")) == ("scaled_by_other", True)


def test_scaling_to_zero_by_hand_is_noticed_although_it_leaves_no_name(cluster):
    steps = [{"cpu": "20m", "expect": {"replicas": 1, "hold": "2m"}}]
    run = cluster.run({"period": "5s", "workload": SMALL, "hpa": cpu_hpa(), "steps": steps})
    run.wait_for("load_judged")
    cluster.kubectl("scale", "deployment/consumer", "--replicas=0", "-n", run.namespace)
    run.finish(3)
    assert [(each.desired, each.by) for each in run.events("scale_changed") if each.by] == [(0, "someone")]


@contextmanager
def forgetful_proxy(host, port, idle_seconds):
    """A connection that waits too long for the server's next word stays open, and nothing more comes back on it."""

    def carry(source, sink, used, replies):
        with suppress(OSError):
            while data := source.recv(65536):
                used[1] |= replies and time.monotonic() - used[0] > idle_seconds
                used[0] = time.monotonic()
                if not (replies and used[1]):
                    sink.sendall(data)
        if not (replies and used[1]):
            for each in (source, sink):
                each.close()

    def accept():
        with suppress(OSError):
            while True:
                client, server, used = (
                    listener.accept()[0],
                    socket.create_connection((host, port)),
                    [time.monotonic(), False],
                )
                opened.extend([client, server])
                for arguments in (client, server, used, False), (server, client, used, True):
                    threading.Thread(target=carry, args=arguments, daemon=True).start()

    opened = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
    for each in opened:
        each.close()


def test_a_hold_does_not_pass_behind_a_proxy_that_silences_idle_connections(cluster, monkeypatch):
    _, target = existing(cluster, workload=SMALL, hpa=cpu_hpa(most=2))
    config = json.loads(cluster.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    entry = config["clusters"][0]["cluster"]
    server = urlsplit(entry["server"])
    with forgetful_proxy(server.hostname, server.port, 1.5) as port, monkeypatch.context() as patch:
        entry |= {"server": f"https://127.0.0.1:{port}", "tls-server-name": server.hostname}
        (cluster.folder / "kubeconfig").write_text(json.dumps(config))
        patch.setenv("KUBECONFIG", str(cluster.folder / "kubeconfig"))
        run = cluster.run({"period": "1s", "steps": [{"cpu": "90m", "expect": {"replicas": 1, "hold": "45s"}}]}, target)
        assert run.process.wait(400) in (1, 3, 4), run.output
    print(run.output)
    assert run.events("watch_changed")
    assert run.counts == [1, 2]


def test_a_quota_that_forbids_a_pod_is_in_the_headline(cluster):
    namespace, target = existing(cluster, workload=SMALL, hpa=cpu_hpa(most=2))
    cluster.kubectl("create", "quota", "small", "--hard=pods=1", "-n", namespace)
    run = cluster.run({"steps": [{"cpu": "90m", "expect": {"replicas": 2, "within": "40s"}}]}, target).finish(1)
    assert "the HPA wanted 2, but pod 2 was refused: exceeded quota" in ending(run)[1]
    assert run.output.count("exceeded quota") <= 3  # as it happens, in the headline, and with its source
