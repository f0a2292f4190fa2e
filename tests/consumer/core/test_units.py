from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resource_consumer import ConfigError, ResourceConsumer
from resource_consumer._core.load import PAGE, Load
from resource_consumer._core.units import (
    parse_cpu,
    parse_duration,
    parse_memory,
    parse_metric_name,
    parse_metric_value,
    parse_period,
    parse_tolerance,
)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_cpu, "250m", 250),
        (parse_cpu, "1.5", 1500),
        (parse_cpu, 0.1, 100),
        (parse_cpu, "16", 16000),
        (parse_cpu, "32000m", 32000),
        (parse_cpu, " 0 ", 0),
        (parse_memory, "200Mi", 200 * 2**20),
        (parse_memory, "1.5Gi", 3 * 2**29),
        (parse_memory, "262144k", 262_144_000),
        (parse_memory, "129e6", 129_000_000),
        (parse_metric_value, "10500m", 10.5),
        (parse_metric_value, 0.1 + 0.2, 0.3),
        (parse_metric_value, -3, -3),
        (parse_duration, "1h30m", 5400),
        (parse_duration, "250ms", 0.25),
        (parse_duration, "30", 30),
        (parse_duration, timedelta(minutes=2), 120),
        (parse_tolerance, "2%", 0.02),
        (parse_tolerance, 0.1, 0.1),
    ],
)
def test_values_are_read(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_cpu, "250", "did you mean 250m"),
        (parse_cpu, "250M", "not an amount of CPU"),
        (parse_cpu, "-1m", "out of range"),
        (parse_cpu, "0.5m", "finer than 1m"),
        (parse_cpu, True, "not an amount of CPU"),
        (parse_memory, "400m", "did you mean 400Mi"),
        (parse_memory, "200", "did you mean 200Mi"),
        (parse_memory, "200 MB", "did you mean 200Mi"),
        (parse_metric_name, "a-b", "not a metric name"),
        (parse_metric_value, float("nan"), "out of range"),
        (parse_metric_value, 0.0001, "rounds to zero"),
        (parse_duration, "5mm", "not a duration"),
        (parse_duration, -1, "out of range"),
        (parse_duration, float("nan"), "out of range"),
        (parse_duration, "9" * 30 + "h", "out of range"),
        (parse_period, "0s", "10ms to 1h"),
        (parse_tolerance, "5", "0.05 or 5%"),
    ],
)
def test_slips_are_refused_with_the_fix(parse, text, message):
    with pytest.raises(ConfigError, match=message):
        parse(text)


def test_python_takes_no_bare_numbers_for_cpu_or_memory():
    with pytest.raises(ConfigError, match="'2m'"):
        ResourceConsumer(cpu=2)
    with pytest.raises(ConfigError, match="'200Mi'"):
        ResourceConsumer().consume_memory(200)


@given(st.one_of(st.text("0123456789.+-eEmMiGKkshnu% ", max_size=12), st.text(), st.floats(), st.integers(), st.none()))
def test_any_value_is_read_or_refused_in_our_words(value):
    for parse in (parse_cpu, parse_memory, parse_metric_value, parse_duration, parse_tolerance):
        with suppress(ConfigError):
            assert abs(parse(value)) <= 2**52


@given(st.integers(0, 10**7), st.integers(0, 2**40), st.integers(-(10**9), 10**9), st.integers(1, 50))
def test_shares_sum_to_the_total_and_differ_by_one_unit(cpu, memory, thousandths, replicas):
    shares = Load({"cpu": cpu, "memory": memory, "metric:x": thousandths / 1000}).split(replicas)
    for values, total, unit in [
        ([share.cpu for share in shares], cpu, 1),
        ([share.memory for share in shares], memory, PAGE),
        ([round(share.metrics["x"] * 1000) for share in shares], thousandths, 1),
    ]:
        assert sum(values) == total
        assert max(values) - min(values) <= unit


@pytest.mark.parametrize("options", [{"target": 8080}, {"replicas": 1.5}, {"allow": None}, {"metrics": [("a", 1)]}])
def test_arguments_of_the_wrong_type_are_refused_in_our_words(options):
    with pytest.raises(ConfigError):
        ResourceConsumer(**options)
