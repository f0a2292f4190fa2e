"""Upstream's wire contract, byte for byte, against a real server."""

import pytest

from .process import MIB, wait_until

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MISSING = b"not given function argument\n"
INCORRECT = b"incorrect function argument\n"


@pytest.mark.parametrize(
    ("request_line", "status", "body"),
    [
        ("POST /ConsumeCPU?millicores=007&durationSec=%2B0&x=y", 200, b"ConsumeCPU\n7 millicores\n0 durationSec\n"),
        ("POST /ConsumeCPU?millicores=0&millicores=x&durationSec=9", 200, b"ConsumeCPU\n0 millicores\n9 durationSec\n"),
        ("POST /ConsumeMem?megabytes=5&durationSec=0", 200, b"ConsumeMem\n5 megabytes\n0 durationSec\n"),
        (
            "POST /BumpMetric?metric=q&delta=-.5&durationSec=0",
            200,
            b"BumpMetric\nq metric\n-0.5 delta\n0 durationSec\n",
        ),
        ("POST /GetCurrentStatus", 200, b"Warning: not implemented!\nGetCurrentStatus"),
        ("GET /ConsumeCPU?millicores=1&durationSec=1", 400, b"Bad request. Not a POST request\n"),
        ("GET /nowhere?%zz", 400, b"Bad request. Not a POST request\n"),
        ("POST /nowhere?a=%zzz", 400, b'invalid URL escape "%zz"\n'),
        ("POST /nowhere?a=%2&b=1", 400, b'invalid URL escape "%2"\n'),
        ('POST /nowhere?a=%"', 400, b'invalid URL escape "%\\""\n'),
        ("POST /nowhere?a=1;b=2", 400, b"invalid semicolon separator in query\n"),
        ("POST /no%20where%ff", 404, b"unknown function: /no where\xff\n"),
        ("POST /ConsumeCPU/", 404, b"unknown function: /ConsumeCPU/\n"),
        ("POST /consumecpu", 404, b"unknown function: /consumecpu\n"),
        ("POST /ConsumeCPU?millicores=x", 400, MISSING),
        ("POST /ConsumeMem?megabytes=&durationSec=1", 400, MISSING),
        ("POST /BumpMetric?delta=1&durationSec=1", 400, MISSING),
        ("POST /ConsumeCPU?millicores=-1&durationSec=x", 400, INCORRECT),
    ],
)
def test_replies(server, request_line, status, body):
    reply = server.request(*request_line.split())
    assert (reply.status, reply.body) == (status, body)
    assert reply.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert reply.headers["X-Content-Type-Options"] == (None if status == 200 else "nosniff")


@pytest.mark.parametrize("text", ["+1", "1_0", "1.0", "1e3", "0x10", "1%0A", "%D9%A1", "9223372036854775808"])
def test_integers_that_go_refuses(server, text):
    assert server.request("POST", f"/ConsumeCPU?millicores={text}&durationSec=0").body == INCORRECT


@pytest.mark.parametrize("text", ["1e999", "0x10", "0x1p9999", "1__0", "_1", "1e", ".", "+1", "-nan", "infinit"])
def test_floats_that_go_refuses(server, text):
    assert server.request("POST", f"/BumpMetric?metric=q&delta={text}&durationSec=0").body == INCORRECT


@pytest.mark.parametrize(
    ("text", "echo"),
    [
        ("10.0", "10"),
        ("100000", "100000"),
        ("1000000", "1e+06"),
        ("1234567", "1.234567e+06"),
        ("0.0001", "0.0001"),
        ("0.00001", "1e-05"),
        ("-0", "-0"),
        ("1_0.", "10"),
        ("0x1.8p1", "3"),
    ],
)
def test_delta_is_echoed_as_go_prints_it(server, text, echo):
    reply = server.request("POST", f"/BumpMetric?metric=q&delta={text}&durationSec=0")
    assert reply.body.decode().splitlines()[2] == f"{echo} delta"


@pytest.mark.parametrize(
    ("body", "headers", "expected"),
    [
        ("millicores=2", FORM, b"\n2 millicores"),
        ("millicores=2", {"Content-Type": "Application/X-WWW-Form-Urlencoded; charset=utf-8"}, b"\n2 millicores"),
        ("millicores=", FORM, MISSING),
        ("millicores=2", {"Content-Type": "application/json"}, b"\n1 millicores"),
        ("millicores=2", {}, b"\n1 millicores"),
    ],
)
def test_a_form_body_comes_before_the_query(server, body, headers, expected):
    assert expected in server.request("POST", "/ConsumeCPU?millicores=1&durationSec=0", body, headers).body


@pytest.mark.parametrize(
    ("target", "status", "reason"),
    [
        ("/ConsumeCPU?millicores=-1&durationSec=1", 400, b"millicores cannot be -1"),
        ("/ConsumeMem?megabytes=1&durationSec=-1", 400, b"durationSec cannot be -1"),
        ("/ConsumeMem?megabytes=9223372036854775807&durationSec=1", 422, b"--max-memory"),
        ("/ConsumeCPU?millicores=1&durationSec=99999999", 422, b"--max-duration"),
        ("/BumpMetric?metric=q&delta=NaN&durationSec=1", 400, b"give a finite number"),
        ("/BumpMetric?metric=q&delta=-Inf&durationSec=1", 400, b"give a finite number"),
        ("/BumpMetric?metric=q&delta=1e300&durationSec=1", 400, b"give a finite number"),
        ("/BumpMetric?metric=a-b&delta=1&durationSec=1", 400, b"'a-b' is not a metric name"),
    ],
)
def test_deliberate_refusals_say_why(server, target, status, reason):
    reply = server.request("POST", target)
    assert reply.status == status
    assert reason in reply.body


def test_requests_add_up_and_run_out(server):
    for target in ("/ConsumeCPU?millicores=10", "/ConsumeMem?megabytes=3", "/BumpMetric?metric=QPS&delta=1.5") * 2:
        server.request("POST", f"{target}&durationSec=1")
    status = server.status()
    assert (status["cpu"]["level_millicores"], status["memory"]["level_bytes"]) == (20, 6 * MIB)
    assert b"# HELP QPS info message.\n# TYPE QPS gauge\nQPS 3.0\n" in server.request("DELETE", "/metrics").body
    wait_until(lambda: not server.status()["leases"])
    assert b"\nQPS 0.0\n" in server.request("GET", "/metrics").body
