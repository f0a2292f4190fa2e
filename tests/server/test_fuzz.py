"""Seeded fuzzing of every route: whatever comes in, the answer is a success or a refusal, never a 500."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from .process import running_server

fuzz = settings(derandomize=True, database=None, deadline=None, max_examples=100)

UPSTREAM_PATHS = ["/ConsumeCPU", "/ConsumeMem", "/BumpMetric"]
PATHS = [*UPSTREAM_PATHS, "/GetCurrentStatus", "/metrics", "/healthz", "/v1/status", "/v1/leases/a", "/v1/leases/", "/"]
CONTENT_TYPES = ["application/x-www-form-urlencoded", "application/json; charset=none", "multipart/form-data", ";"]

numbers = st.integers(0, 20) | st.integers() | st.floats() | st.sampled_from([2**63, 10**400])
names = st.sampled_from(["q", "a:b", "q_total"]) | st.text('aZ9_:-. \n\0{"\\é€', max_size=5)
anything = numbers | names | st.sampled_from([None, True, [], {}, [[1]], "\ud800"])
url_text = st.text("%&=;+/?#.:@[]\\a0fF", max_size=8)


@pytest.fixture(scope="module")
def server():
    with running_server("--max-cpu=20", "--max-memory=20000000", "--max-metrics=8") as running:
        yield running


def check(server, reply):
    assert reply.status == 200 or (400 <= reply.status < 500 and reply.body)
    assert server.request("GET", "/metrics").status == 200


@fuzz
@given(
    st.sampled_from(["GET", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"]),
    st.sampled_from(PATHS),
    st.just("") | url_text,
    url_text,
    st.binary(max_size=20) | url_text,
    st.fixed_dictionaries(
        {"Content-Type": st.sampled_from(CONTENT_TYPES)},
        optional={"Content-Encoding": st.just("gzip"), "Accept": url_text, "Expect": url_text},
    ),
)
def test_any_request(server, method, path, suffix, query, body, headers):
    check(server, server.request(method, f"{path}{suffix}?{query}", body, headers))


@fuzz
@given(st.sampled_from(UPSTREAM_PATHS), names, numbers | st.text("01_.xep+-nainf", max_size=6), numbers)
def test_any_upstream_arguments(server, path, name, amount, seconds):
    form = {"metric": name, "millicores": amount, "megabytes": amount, "delta": amount, "durationSec": seconds}
    query = "&".join(f"{key}={quote(str(value))}" for key, value in form.items())
    check(server, server.request("POST", f"{path}?{query}"))


@fuzz
@given(
    st.sampled_from("abc"),
    st.integers(0, 5),
    st.dictionaries(names, numbers, max_size=2),
    st.dictionaries(
        st.sampled_from(["sequence", "ttl_seconds", "cpu_millicores", "memory_bytes", "metrics", "allow_oom"]),
        anything,
        max_size=2,
    ),
)
def test_any_lease(server, owner, sequence, metrics, overrides):
    fields = {"sequence": sequence, "ttl_seconds": 1, "metrics": metrics} | overrides
    reply = server.request("PUT", f"/v1/leases/{owner}", json.dumps(fields))
    assert ("applied" if reply.status == 200 else "error") in reply.json()
    check(server, reply)
