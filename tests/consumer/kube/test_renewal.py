"""Credentials that expire, with a slow plugin, in virtual time."""

import math
import ssl
from contextlib import AsyncExitStack

import anyio
import httpx
import pytest

from resource_consumer import ConfigError
from resource_consumer._kube import signing
from resource_consumer._kube.api import Api, ApiError
from resource_consumer._kube.credentials import Credentials

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Cluster:
    """A token is the time at which it expires."""

    def __init__(self):
        self.server, self.tls = "https://api", TLS
        self.tells_expiry, self.refuses_all, self.failures = True, False, []
        self.logins, self.pools, self.refusals = [], [], 0

    def issue(self, life=900):
        expiry = anyio.current_time() + life
        headers = (("Authorization", str(expiry)),)
        told = expiry if self.tells_expiry else math.inf
        return Credentials("test", self.server, False, self.tls, headers=headers, expires_at=told)

    async def log_in(self, context):
        self.logins.append(context)
        await anyio.sleep(2.5)
        if self.failures and self.failures.pop() == "hang":
            await anyio.sleep_forever()
        if self.failures:
            raise ConfigError("the plugin failed")
        return self.issue()

    def open_pool(self, tls, proxy):
        self.pools.append(tls)
        return httpx.MockTransport(self.answer)

    def answer(self, request):
        refused = self.refuses_all or float(request.headers["Authorization"]) <= anyio.current_time()
        self.refusals += refused
        return httpx.Response(401, json={"message": "Unauthorized"}) if refused else httpx.Response(200, json={})


@pytest.fixture
def cluster(monkeypatch):
    made = Cluster()
    monkeypatch.setattr(signing, "load_credentials", made.log_in)
    monkeypatch.setattr(signing, "open_transport", made.open_pool)
    return made


async def missed_ticks(api, count):
    missed = 0
    for _ in range(count):
        with anyio.move_on_after(1):
            missed += 1
            await api.get("/tick")
            missed -= 1
            await anyio.sleep_forever()
    return missed


async def test_a_slow_plugin_costs_no_tick(cluster):
    async with Api(cluster.issue()) as api:
        assert await missed_ticks(api, 2000) == 0
    await anyio.sleep(2000)
    assert (cluster.refusals, cluster.logins, len(cluster.pools)) == (0, ["test", "test"], 1)


async def test_a_failed_renewal_is_tried_again_before_expiry(cluster):
    cluster.failures = ["fail"] * 3
    async with Api(cluster.issue(100)) as api:
        assert await missed_ticks(api, 200) == 0
    assert (cluster.refusals, len(cluster.logins)) == (0, 3)


async def test_a_renewal_after_a_401_outlives_the_request(cluster):
    cluster.tells_expiry = False
    async with Api(cluster.issue(0)) as api:
        assert await missed_ticks(api, 10) == 2
    assert cluster.logins == ["test"]


async def test_a_hung_plugin_is_given_up(cluster):
    cluster.failures = ["hang"]
    async with Api(cluster.issue(0)) as api:
        await anyio.sleep(400)
        assert await missed_ticks(api, 1) == 0


async def test_a_server_that_refuses_all_causes_no_storm_of_logins(cluster):
    cluster.refuses_all = True
    async with Api(cluster.issue()) as api:
        for _ in range(40):
            with pytest.raises(ApiError, match="Unauthorized: log in"):
                await api.get("/things")
            await anyio.sleep(0.1)
    assert len(cluster.logins) == 1


async def test_a_new_certificate_gets_new_connections(cluster):
    async with Api(cluster.issue(0)) as api:
        cluster.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        await api.get("/things")
    assert cluster.pools == [TLS, cluster.tls]


async def test_a_context_that_now_names_another_server_is_not_followed(cluster):
    async with Api(cluster.issue(0)) as api:
        cluster.server = "https://other"
        with pytest.raises(ApiError, match="log in"):
            await api.get("/things")
        assert api.credentials.server == "https://api"


async def test_cleaning_up_after_a_cancellation_can_still_renew(cluster):
    with anyio.CancelScope() as run:
        async with Api(cluster.issue(0)) as api:
            run.cancel()
            with anyio.CancelScope(shield=True):
                assert await api.get("/things") == {}


@pytest.mark.parametrize("error", [ConfigError, SystemExit])
async def test_an_error_inside_comes_out_as_it_is(cluster, error):
    async def fail_inside():
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(Api(cluster.issue()))
            raise error

    with pytest.raises(error):
        await fail_inside()
