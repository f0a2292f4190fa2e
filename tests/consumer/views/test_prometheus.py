"""The driver's metrics, as a scraper reads them. tests/e2e has promtool and a real Prometheus check them."""

import math
import socket
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from resource_consumer import ConfigError
from resource_consumer._core import events as ev
from resource_consumer._views.prometheus import DriverMetrics, serve_metrics
from tests.consumer.fakes import MI

from .test_html import MARKUP, MARKUP_AS_SHOWN, step, tick, virtual_run


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
        return response.read().decode()


def samples(exposition):
    """By the name without its prefix, followed by the labels' values."""
    return {
        (sample.name.removeprefix("resource_consumer_driver_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(exposition)
        for sample in family.samples
    }


def after(events, metrics=None, **options):
    metrics = metrics or DriverMetrics(**options)
    for event in events:
        metrics(event)
    return samples(generate_latest(metrics.registry).decode())


def change(what, replica="r0"):
    return ev.ReplicaChanged(t=0, replica=replica, change=what)


def test_a_run_is_counted_in_base_units_with_no_series_per_replica():
    found = after([*virtual_run(), ev.TicksMissed(t=41, first=41, count=2)])
    expected = {
        ("ticks_total",): 40,
        ("missed_ticks_total",): 2,
        ("tick_lateness_seconds_count",): 40,
        ("requests_total", "unreachable"): 0,
        ("intervals_total", "saturated", "cpu"): 10,
        ("steps_total", "passed"): 2,
        ("steps_total", "undelivered"): 1,
        ("asked_cpu_cores",): 1.2,
        ("measured_cpu_cores",): 0.9,
        ("measured_memory_bytes",): 450 * MI,
        ("ready_replicas",): 3,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.001)
    assert found["reply_seconds_count",] == found["requests_total", "ok"] > 100
    assert not [key for key in found if key[0].startswith("replica_") or key[0].endswith("_created")]


def test_a_replicas_series_last_exactly_as_long_as_it_does():
    metrics = DriverMetrics(per_replica=True)

    def its_series(*events):
        return {key[0]: value for key, value in after(events, metrics).items() if "r0" in key}

    assert its_series(change("added")) == {"replica_requests_total": 0, "replica_failed_requests_total": 0}
    failed = ev.RequestEnded(t=1, round=0, replica="r0", sent=0, failure=ev.Outcome.UNREACHABLE)
    live = its_series(failed, *tick(0))
    assert (live["replica_measured_cpu_cores"], live["replica_failed_requests_total"]) == (0.1, 1)
    for what in ("unready", "ready", "resized", "restarted", "oom_killed", "terminating"):
        assert its_series(change(what), *tick(1, ["r1"])) == live

    idle = ev.ReplicaJudged(t=2, round=1, replica="r0", resource="cpu", asked=0, measured=None, outcome=ev.Outcome.LEFT)
    unread = its_series(idle)
    assert unread.keys() == live.keys()
    assert math.isnan(unread["replica_measured_cpu_cores"])

    assert its_series(change("removed")) == {}
    assert its_series(failed, *tick(2), change("unready")) == {}
    assert its_series(change("added"))["replica_requests_total"] == 0


def test_names_stay_label_values_and_like_names_stay_apart():
    reading = ev.AutoscalerRead(t=1, resource="external:q", total=7, text="")
    ticks = [*tick(0, [MARKUP], "metric:q"), *tick(0, [], "external:q")]
    found = after([change("added", MARKUP), *ticks, reading], per_replica=True)
    assert found["replica_asked_value", MARKUP_AS_SHOWN, "metric:q"] == 100
    assert (found["asked_value", "metric:q"], found["asked_value", "external:q"]) == (100, 0)
    assert found["autoscaler_value", "external:q"] == 7


def test_scaling_is_timed_from_the_load_sent_and_a_negative_time_has_its_bucket():
    found = after(step(0, "up", milestones={"load_sent": 100, "hpa_saw": 99.5, "pods_ready": 420}))
    assert (found["scaling_seconds_sum", "hpa_saw"], found["scaling_seconds_bucket", "0.0", "hpa_saw"]) == (-0.5, 1)
    assert [found["scaling_seconds_bucket", bound, "pods_ready"] for bound in ("300.0", "360.0")] == [0, 1]
    assert ("scaling_seconds_count", "load_sent") not in found


@pytest.mark.parametrize(
    ("name", "least", "most"), [("tick_lateness", 0.0001, 1), ("reply", 0.001, 20), ("scaling", 1, 1200)]
)
def test_buckets_resolve_what_is_observed(name, least, most):
    def bounds(**options):
        found = after(step(0, "up", milestones={"pods_ready": 1}), **options)
        return sorted(float(key[1]) for key in found if key[0] == f"{name}_seconds_bucket" and key[1] != "+Inf")

    default, fine = bounds(), bounds(fine_buckets=True)
    assert len(default) < 20
    assert set(default) < set(fine)
    for found, ratio in ((default, 2.5), (fine, 4 / 3)):
        positive = [bound for bound in found if bound]
        assert positive[0] <= least < most <= positive[-1]
        assert max(positive[index + 1] / bound for index, bound in enumerate(positive[:-1])) <= ratio + 1e-9


def test_the_endpoint_serves_refuses_a_taken_port_and_closes():
    port = free_port()
    with serve_metrics("127.0.0.1", port, per_replica=False, fine_buckets=False) as listener:
        listener(next(tick(0)))
        assert samples(get(f"http://127.0.0.1:{port}/metrics"))["ticks_total",] == 1
        with pytest.raises(ConfigError, match=f"127.0.0.1:{port} .*in use"), serve_metrics("127.0.0.1", port):
            pass
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
