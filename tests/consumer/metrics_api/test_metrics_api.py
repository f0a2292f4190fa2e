"""The metrics API's logic. The aggregation layer's part is in tests/e2e."""

import json
from types import SimpleNamespace

import anyio
import httpx
import pytest
from multidict import CIMultiDict

from resource_consumer import ConfigError, DeliveryError, ResourceConsumer, run_scenario
from resource_consumer._core.answers import Replica
from resource_consumer._metrics_api.gate import Gate
from resource_consumer._metrics_api.status import StatusError
from resource_consumer._metrics_api.store import Lease, Store
from tests.consumer.fakes import FakePlatform, FakeServer


def lease(sequence, failing=(), **metrics):
    return Lease(sequence=sequence, ttl_seconds=10, metrics=metrics, failing=failing)


def test_external_values_are_leases_that_add_up_within_a_namespace():
    store = Store(0)
    store.replace("a", "one", lease(2, queue=5), 0)
    assert not store.replace("a", "one", lease(1, queue=99), 1)["applied"]
    store.replace("a", "two", lease(1, queue=2), 5)
    store.replace("b", "one", lease(1, queue=0), 5)
    assert [store.read(namespace, "queue", 6) for namespace in "abc"] == [7, 0, None]
    assert [store.read("a", "queue", now) for now in (10, 15)] == [2, None]


def test_an_external_metric_is_found_in_the_lower_case_that_the_hpa_asks_in():
    store = Store(0)
    store.replace("a", "one", lease(1, **{"s0-Orders|Ready": 5}), 0)
    assert store.read("a", "s0-orders|ready", 1) == 5


class WithStore(FakePlatform):
    def __init__(self, *servers, obeys=True):
        super().__init__(*servers)
        self.store, self.obeys, self.seen = Store(0), obeys, []
        self.external_store = Replica("store", "http://store")
        to_replicas = self.transport.handler
        self.transport = httpx.MockTransport(lambda r: self.hold(r) if r.url.host == "store" else to_replicas(r))

    def hold(self, request):
        now, wanted = anyio.current_time(), Lease.model_validate_json(request.content)
        reply = self.store.replace(
            "ns", "owner", wanted if self.obeys else wanted.model_copy(update={"failing": []}), now
        )
        try:
            self.seen.append((round(now - self.origin, 3), self.store.read("ns", "queue", now)))
        except StatusError:
            self.seen.append((round(now - self.origin, 3), "fails"))
        return httpx.Response(200, json=reply)


async def test_external_values_go_out_on_the_grid_whole_and_with_no_replica():
    values = [30, "failing", "absent", {"ramp_to": 8}]
    steps = [{"external": {"queue": value}, "per_replica": True, "for": "10s"} for value in values]
    await run_scenario({"steps": steps}, platform := WithStore())
    assert platform.seen == list(zip(range(0, 45, 5), [30, 30, "fails", "fails", None, None, 0, 4, None], strict=True))


async def test_an_external_value_is_checked_like_any_load():
    with pytest.raises(DeliveryError, match="reads of it succeed"):
        await run_scenario({"steps": [{"external": {"queue": "failing"}, "for": "10s"}]}, WithStore(obeys=False))


async def test_the_library_sets_external_values_beside_the_replicas_load():
    async with ResourceConsumer(platform := WithStore(server := FakeServer()), cpu="100m") as rc:
        rc.set_external_metric("queue", 7)
        await rc.wait_for_delivery()
    assert platform.seen == [(5, 7), (10, 7), (10, None)]
    assert all(not request.values["metrics"] for request in server.received)
    async with ResourceConsumer(FakePlatform(FakeServer())) as rc:
        with pytest.raises(ConfigError, match="install-metrics-api"):
            rc.set_external_metric("queue", 7)


def request(common_name, **headers):
    certificate = {"subject": ((("commonName", common_name),),)} if common_name else None
    return SimpleNamespace(get_extra_info=lambda _: certificate, headers=CIMultiDict(headers))


def gate(allowed_names, api=None):
    lists = {"allowed-names": allowed_names, "username-headers": ["User"], "group-headers": ["Group"]}
    return Gate(api, {f"requestheader-{key}": json.dumps(value) for key, value in lists.items()})


@pytest.mark.parametrize(("allowed", "name"), [(["proxy"], None), (["proxy"], "other"), ([], None)])
def test_only_the_front_proxys_certificate_is_let_in(allowed, name):
    gate(allowed).authenticate(request("proxy"))
    with pytest.raises(StatusError, match="only the Kubernetes API server"):
        gate(allowed).authenticate(request(name))


async def test_the_named_user_must_be_authorized_and_a_yes_is_not_shared():
    async def create(review):
        return {"status": {"allowed": review["spec"]["groups"] == ["drivers"]}}

    guard = gate([], SimpleNamespace(create=create))
    await guard.authorize(request("proxy", User="a", Group="drivers"), verb="update", resource="drivers")
    for stranger, code in ((request("proxy", User="a"), 403), (request("proxy"), 401)):
        with pytest.raises(StatusError) as raised:
            await guard.authorize(stranger, verb="update", resource="drivers")
        assert raised.value.code == code
