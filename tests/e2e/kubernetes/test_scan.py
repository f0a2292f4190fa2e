"""`scan` with no arguments: it finds the cluster's Prometheus, and reaches it through the API server."""

import json
import time

from tests.consumer.manifests.charts import hpa
from tests.consumer.scanning.synthetic import Run, Service

from ..backfill import backfill, lines_of, serving
from .cluster import bed_command

NODE = "10.88.0.1"


def expose(cluster, namespace, port):
    """The API server goes only to pods, so one that shares the node's address stands for the server."""
    labels = {"app": "kube-prometheus-stack-prometheus"}
    container = {"name": "idle", "image": cluster.image, "imagePullPolicy": "IfNotPresent", "command": ["sleep", "600"]}
    pod = {"hostNetwork": True, "terminationGracePeriodSeconds": 0, "containers": [container]}
    service = {
        "selector": labels,
        "ports": [{"name": "reloader", "port": 8080}, {"name": "http-web", "port": 80, "targetPort": port}],
    }
    cluster.kubectl("label", "namespace", namespace, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
    metadata = {"name": "monitoring", "namespace": namespace, "labels": labels}
    cluster.apply(
        *(
            {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}
            for kind, spec in (("Pod", pod), ("Service", service))
        )
    )
    cluster.kubectl(
        "wait", "-n", namespace, "--for=jsonpath={.subsets[0].addresses}", "endpoints/monitoring", "--timeout=120s"
    )


def test_a_user_who_may_only_read_scans_the_cluster(cluster):
    bed_command()  # only on the testbed does this process share the node's network
    namespace, seconds = cluster.new_namespace(), 3 * 3600
    series = Run(Service(window=600), seconds).series(int(time.time()) - seconds)
    backfill(
        cluster.folder,
        (lines_of(name, labels | {"namespace": namespace}, samples) for _, name, labels, samples in series),
    )
    scaler = hpa("web", behavior={"scaleDown": {"stabilizationWindowSeconds": 600}})
    cluster.apply(scaler | {"metadata": {"name": "web", "namespace": namespace}})
    with serving(cluster.folder, host=NODE) as url:
        expose(cluster, namespace, int(url.rpartition(":")[2]))
        cluster.become_editor(namespace)
        refused = cluster.cli("scan")
        cluster.kubectl("delete", "rolebinding", "ci", "-n", namespace)
        cluster.kubectl("create", "clusterrole", namespace, "--verb=get,list", "--resource=services,services/proxy,hpa")
        cluster.callback(cluster.kubectl, "delete", "clusterrole,clusterrolebinding", namespace)
        cluster.kubectl(
            "create", "clusterrolebinding", namespace, f"--clusterrole={namespace}", f"--serviceaccount={namespace}:ci"
        )
        done = cluster.cli("scan", "--json")
    assert (refused.returncode, "cannot look for Prometheus" in refused.stderr) == (2, True), refused.stderr
    assert done.returncode == 0, done.stderr
    (found,) = json.loads(done.stdout)["workloads"]
    assert (found["fit"]["is_trusted"], found["notes"][0]) == (True, "its `behavior` is from the cluster's objects")
