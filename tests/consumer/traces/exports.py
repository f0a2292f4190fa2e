"""Small exports to read."""

import re

import pytest

from resource_consumer import ConfigError

START = 1741946400  # 2025-03-14 10:00:00 UTC


def table(values, header="time,value", step=60):
    return "\n".join([header, *(f"{START + row * step},{value}" for row, value in enumerate(values))])


def matrix(*series):
    """Each is a pair of labels and values, a minute apart. None is no sample."""
    result = [
        {"metric": labels, "values": [[START + 60 * row, str(v)] for row, v in enumerate(values) if v is not None]}
        for labels, values in series
    ]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}


def refused(message):
    return pytest.raises(ConfigError, match=re.escape(message))


def samples(trace):
    return [(time - trace.times[0], value) for time, value in zip(trace.times, trace.values, strict=True)]
