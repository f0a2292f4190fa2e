"""One tight case, 20 times in a row: `make repeat`. Too long for CI, so pytest does not collect this by itself."""

import pytest

from .cluster import cpu_hpa


@pytest.mark.parametrize("turn", range(1, 21))
def test_1_3_1_at_a_100m_request(cluster, turn):
    scenario = {
        "workload": {"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}},
        "hpa": cpu_hpa(),
        "steps": [
            {"cpu": {"replicas": 3}, "expect": {"replicas": 3, "within": "1m"}},
            {"cpu": {"replicas": 1}, "expect": {"replicas": 1, "not_before": "10s", "within": "1m"}},
        ],
    }
    run = cluster.run(scenario).finish(0)
    print(f"RESULT {turn}: {run.counts}")
    assert (run.counts[0], 3 in run.counts, run.counts[-1]) == (1, True, 1)
