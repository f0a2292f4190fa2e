"""The HPA model scales a Compose service by its containers' own CPU."""

import json

import pytest

from .lab import recorded, wait_for

pytestmark = pytest.mark.alone
SCENARIO = {
    "period": "1s",
    "model": {"sync_period": "1s", "metrics_resolution": "2s", "pod_start": "1s"},
    "workload": {"requests": {"cpu": "200m"}},
    "hpa": {
        "maxReplicas": 3,
        "metrics": [
            {
                "type": "Resource",
                "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}},
            }
        ],
        "behavior": {"scaleDown": {"stabilizationWindowSeconds": 3}},
    },
    "steps": [
        {"cpu": "260m", "expect": {"replicas": 3, "within": "40s", "hold": "5s"}},
        {"cpu": "60m", "expect": {"replicas": 1, "within": "40s", "hold": "10s"}},
    ],
}


def test_containers_come_and_go_with_the_load_and_the_count_is_put_back(lab):
    first_two = lab.start_servers(2)
    (lab.folder / "model.json").write_text(json.dumps(SCENARIO))
    driver = lab.drive("model.json")
    wait_for(lambda: len(lab.containers()) == 3, "a third container", 45)
    wait_for(lambda: len(lab.containers()) == 1, "two containers to go", 45)
    assert lab.containers()[0] in first_two

    status, output = driver.finish()
    assert status == 0, output
    assert "compose://server scaled by the HPA model" in output
    assert {2, 3, 1} <= {each["replicas"] for each in recorded(lab.record, "load_judged")}
    assert [each for each in recorded(lab.record, "request_ended") if each["failure"]] == []
    assert len(lab.containers()) == 2


def test_containers_drain_a_queue(lab):
    lab.start_servers(1)
    workload = SCENARIO["workload"] | {"queue": {"rate": 10, "cpu": "20ms"}}
    steps = [{"arrivals": 12, "enqueue": 50, "expect": {"backlog": 0, "within": "60s"}}]
    (lab.folder / "model.json").write_text(json.dumps(SCENARIO | {"workload": workload, "steps": steps}))
    status, output = lab.drive("model.json").finish()
    assert status == 0, output
    assert {10, 30} <= {each["capacity"] for each in recorded(lab.record, "queue_read")}
