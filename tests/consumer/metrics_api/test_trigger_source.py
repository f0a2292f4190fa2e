import pytest
from aiohttp.test_utils import TestClient, TestServer

from resource_consumer._metrics_api.trigger_source import TriggerSource

pytestmark = pytest.mark.anyio


async def test_it_serves_what_is_leased_as_each_scaler_would_report_it():
    async def read(path):
        reply = await client.get(f"/triggers/{path}")
        return (await reply.json()).get("value", reply.status)

    lease = {"sequence": 1, "ttl_seconds": 600, "metrics": {"lag": 500}, "failing": ["broken"]}
    async with TestClient(TestServer(TriggerSource().application())) as client:
        assert await read("lag") == 0
        assert (await client.put("/v1/leases/ours", json=lease)).status == 200
        paths = ["lag", "lag?partitions=3&threshold=10", "gone", "gone?if_absent=0", "broken?if_absent=0", "lag?even=x"]
        assert [await read(path) for path in paths] == [500, 30, 503, 0, 503, 400]
        assert await (await client.get("/v1/reads")).json() == {"lag": 30, "gone": 0, "broken": None}
