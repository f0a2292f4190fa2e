import json
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from .process import running_server


def scrape(server):
    families = text_string_to_metric_families(server.request("GET", "/metrics").body.decode())
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_a_reply_is_the_status_from_just_before_the_update(server):
    first = server.lease("a", sequence=1, cpu_millicores=10, memory_bytes=4096, metrics={"q": -2})
    stale = server.lease("a", sequence=0, cpu_millicores=999)
    status = server.status()
    release = server.lease("a", sequence=2)

    replies = (first, stale, release)
    assert [(reply["applied"], reply["cpu"]["level_millicores"]) for reply in replies] == [
        (True, 0),
        (False, 10),
        (True, 10),
    ]
    assert first.keys() - {"applied", "others_metrics"} == status.keys() - {"leases"}
    assert first["id"] == release["id"]
    assert (release["memory"]["level_bytes"], release["metrics"]) == (4096, {"q": -2})
    assert release["cpu"]["level_seconds"] - stale["cpu"]["level_seconds"] == pytest.approx(
        0.01 * (release["uptime_seconds"] - stale["uptime_seconds"])
    )
    [lease] = status["leases"]
    assert (lease["owner"], lease["sequence"], lease["cpu_millicores"]) == ("a", 1, 10)
    assert server.status()["leases"] == []


def test_custom_gauges_stand_beside_the_servers_own(server):
    server.lease(metrics={"jobs:rate": 2.5, "errors_total": 0})
    during = scrape(server)
    server.lease()
    assert (during["jobs:rate"], during["errors_total"]) == (2.5, 0)
    assert during["resource_consumer_server_cpu_used_seconds_total"] > 0
    assert during.keys() - scrape(server).keys() == {"jobs:rate", "errors_total"}


@pytest.mark.parametrize(
    ("fields", "status", "reason"),
    [
        ({"cpu_millicores": -1}, 400, "cpu_millicores cannot be -1"),
        ({"cpu_millicores": True}, 400, "give a whole number"),
        ({"memory_bytes": "1Gi"}, 400, "memory_bytes cannot be '1Gi'"),
        ({"cpu": 250}, 400, "unknown field 'cpu'"),
        ({"sequence": 1.5}, 400, "sequence cannot be 1.5"),
        ({"ttl_seconds": float("nan")}, 400, "ttl_seconds cannot be nan"),
        ({"allow_oom": 1}, 400, "give true or false"),
        ({"metrics": {"q": None}}, 400, "give names and numbers"),
        ({"metrics": {"q": 10**400}}, 400, "give a finite number"),
        ({"metrics": {"9": 1}}, 400, "not a metric name"),
        ({"metrics": {"resource_consumer_server_x": 1}}, 400, "the server's own"),
        ({"owner": "a%2Fb"}, 400, "'a/b' is not an owner"),
        ({"cpu_millicores": 10**9}, 422, "raise --max-cpu"),
        ({"metrics": {"q" * 70_000: 1}}, 413, "raise --max-body"),
    ],
)
def test_a_bad_update_is_refused_with_its_cause(server, fields, status, reason):
    reply = server.put(**fields)
    assert reply.status == status
    assert reason in reply.json()["error"]
    assert server.status()["leases"] == []


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "reason"),
    [
        ("PUT", "/v1/leases/a", "{}", 400, "sequence is missing"),
        ("PUT", "/v1/leases/a", "[]", 400, "not a JSON object"),
        pytest.param("PUT", "/v1/leases/a", "[" * 50_000, 400, "not JSON", id="nested"),
        ("POST", "/v1/leases/a", None, 405, "use PUT"),
        ("PUT", "/v1/status", None, 405, "use GET"),
        ("GET", "/v1/other", None, 404, "use GET /v1/status"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(server, method, path, body, status, reason):
    reply = server.request(method, path, body)
    assert reply.status == status
    assert reason in reply.json()["error"]


def test_a_client_that_waits_to_send_its_body_is_told_to_and_blocks_nobody(server):
    body = json.dumps({"sequence": 0, "ttl_seconds": 0}).encode()
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        head = f"PUT /v1/leases/slow HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
        assert server.request("GET", "/healthz").body == b"ok\n"
        connection.sendall(body)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_a_token_guards_all_but_health_and_metrics():
    update = json.dumps({"sequence": 0, "ttl_seconds": 0})
    guarded = [("GET", "/v1/status", None), ("PUT", "/v1/leases/a", update), ("POST", "/GetCurrentStatus", None)]
    with running_server(variables={"RESOURCE_CONSUMER_TOKEN": "secret"}) as server:
        for token, status in ((None, 401), ("wr\xf6ng", 401), ("secret", 200)):
            headers = {"X-Resource-Consumer-Token": token} if token else {}
            assert [server.request(*request, headers).status for request in guarded] == [status] * 3
        assert [server.request("GET", path).status for path in ("/healthz", "/metrics")] == [200, 200]
