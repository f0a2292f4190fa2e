"""A cluster whose API server cannot reach the pods' ports, though it can reach the kubelet."""

import subprocess

import pytest

from .cluster import bed_command, cpu_hpa
from .test_evidence import SMALL, existing
from .test_inject import namespace  # noqa: F401

pytestmark = pytest.mark.alone
FORWARDED = "load goes through its port-forward"


@pytest.fixture
def close_ports(cluster):
    cluster.callback(subprocess.run, bed_command("firewall", "off"), check=True)
    return lambda: subprocess.run(bed_command("firewall", "on"), check=True)


def doctor(cluster, target, *flags):
    done = cluster.cli("doctor", f"--target={target}", f"--kube-context={cluster.context}", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_doctor_tells_the_way_and_a_run_follows_new_pods_on_it(cluster, close_ports):
    _, target = existing(cluster, workload=SMALL, hpa=cpu_hpa(most=2))
    assert "load goes through the API server's pod proxy" in doctor(cluster, target)
    close_ports()
    assert FORWARDED in doctor(cluster, target)
    steps = [{"cpu": "80m", "expect": {"replicas": 2, "within": "2m"}}]
    run = cluster.run({"workload": SMALL, "hpa": cpu_hpa(most=2), "steps": steps}).finish(0)
    assert FORWARDED in run.output
    assert not [request for request in run.events("request_ended") if request.failure]


def test_injected_load_arrives_too(cluster, namespace, close_ports):  # noqa: F811
    target = f"k8s://{namespace}/deploy/shop"
    close_ports()
    assert FORWARDED in doctor(cluster, target, "--inject", f"--image={cluster.image}")
    run = cluster.run({"steps": [{"cpu": "60m", "for": "8s"}]}, target, "--inject").finish(0)
    assert FORWARDED in run.output
    assert run.events("step_ended")[0].measured["cpu"] == pytest.approx(60, abs=5)
