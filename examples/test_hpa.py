"""pytest examples/test_hpa.py --kube-context kind-kind --consumer-image resource-consumer:local

Without --kube-context the cluster's test is skipped.
"""

import pytest

HALF_OF_THE_REQUEST = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}


@pytest.mark.resource_consumer(period="1s", cpu="100m", metrics={"QPS": 30})
def test_the_load_arrives(local_consumer):
    local_consumer.wait_for_delivery(within="30s")


@pytest.mark.resource_consumer(
    period="2s",
    workload={"requests": {"cpu": "100m"}},
    hpa={"maxReplicas": 3, "metrics": [{"type": "Resource", "resource": HALF_OF_THE_REQUEST}]},
)
async def test_the_hpa_scales_up(throwaway_consumer):
    throwaway_consumer.consume_cpu("125m")
    await throwaway_consumer.wait_for_replicas(3, within="3m")
    await throwaway_consumer.hold_replicas(3, duration="5s")
