"""`trace URL`, against a real Prometheus that has been given four hours of history."""

import json
import re
import time
from contextlib import contextmanager

import pytest

from tests.consumer.processes import cli, closed_port

from .backfill import backfill, serving

# Characters that mean something in a URL.
POD = "web+1&step=9#é"


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with started(tmp_path_factory.mktemp("prometheus")) as url:
        yield url


@contextmanager
def started(folder, *more_flags):
    now = int(time.time())
    history = [
        f'cpu_seconds_total{{pod="{POD}"{container}}} {cores * age} {now - 4 * 3600 + age}\n'
        for container, cores in ((',container="app"', 2), (',container="proxy"', 0.5), ("", 2.5))
        for age in range(0, 4 * 3600 + 1, 15)
    ]
    backfill(folder, history)
    with serving(folder, *more_flags) as url:
        yield url


def test_more_than_11000_points_are_saved_with_none_lost_or_repeated(prometheus, tmp_path):
    saved, query = tmp_path / "range.json", f'rate(cpu_seconds_total{{pod="{POD}"}}[10m])'
    fetched = cli("trace", prometheus, "--query", query, "--since", "3h30m", "--step", "1s", "-o", saved, "--json")
    assert fetched.returncode == 0, fetched.stderr
    shown = json.loads(fetched.stdout)
    assert (len(shown["series"]), shown["samples"], shown["duration_seconds"]) == (2, 12600, 12600)
    assert (shown["mean"], shown["max"]) == pytest.approx((2.5, 2.5), rel=0.001)
    for series in json.loads(saved.read_text())["data"]["result"]:
        times = [time for time, _ in series["values"]]
        assert times == list(range(times[0], times[0] + 12600))
    again = json.loads(cli("trace", saved, "--series", "*", "--json").stdout)
    assert again.pop("series") == shown.pop("series")
    assert again == pytest.approx(shown)


def test_a_raw_counter_over_a_week_is_read_as_a_rate(prometheus):
    fetched = cli("trace", f"{prometheus}/", "--query", "cpu_seconds_total", "--since", "7d", "--json")
    assert json.loads(fetched.stdout)["mean"] == pytest.approx(2.5, rel=0.01)
    assert "read as a rate" in fetched.stderr


def test_a_server_with_less_history_than_was_asked_for_says_so_and_so_does_the_saved_file(prometheus, tmp_path):
    saved = tmp_path / "range.json"
    query = 'sum(cpu_seconds_total{container!=""})'
    for run in (cli("trace", prometheus, "--query", query, "--since", "7d", "-o", saved), cli("trace", saved)):
        assert re.search(r"warning: .* cover only (3h5.m|4h\w*) of the 7d", run.stdout), run.stdout + run.stderr
        assert "max 2.5\n" in run.stdout


def test_a_server_that_holds_few_samples_at_once_gives_the_whole_range(tmp_path):
    with started(tmp_path, "--query.max-samples=500") as url:
        fetched = cli(
            "trace", url, "--query", "rate(cpu_seconds_total[5m])", "--since", "3h", "--step", "10s", "--json"
        )
    shown = json.loads(fetched.stdout)
    assert (shown["samples"], shown["mean"]) == (1080, pytest.approx(2.5, rel=0.001))


def test_a_query_that_is_too_long_for_a_url_is_posted(prometheus):
    query = f'rate(cpu_seconds_total{{container=~"app|{"x" * 70_000}"}}[5m])'
    fetched = cli("trace", prometheus, "--query", query, "--since", "1h", "--json")
    assert json.loads(fetched.stdout)["max"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("path", "query", "message"),
    [("", "rate(", "parse error"), ("", "nothing", "matched no series"), ("/graph/x", "up", "not a range from")],
)
def test_a_refusal_leaves_an_earlier_file_alone(prometheus, tmp_path, path, query, message):
    (saved := tmp_path / "range.json").write_text("earlier")
    fetched = cli("trace", prometheus + path, "--query", query, "--since", "1h", "-o", saved)
    assert (fetched.returncode, saved.read_text()) == (2, "earlier")
    assert message in fetched.stderr


def test_a_password_is_not_printed():
    with closed_port() as port:
        fetched = cli("trace", f"http://me:secret@127.0.0.1:{port}", "--query", "up", "--since", "1h")
    assert fetched.returncode == 2
    assert f"cannot read http://127.0.0.1:{port}/" in fetched.stderr
    assert "secret" not in fetched.stderr
