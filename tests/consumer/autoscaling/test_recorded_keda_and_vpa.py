"""The models against what the real controllers did. `make differential-keda` and `differential-vpa` record that."""

import json
from pathlib import Path

import pytest

from tests.consumer import keda_cases, vpa_cases


@pytest.mark.parametrize(("name", "cases"), [("keda", keda_cases), ("vpa", vpa_cases)], ids=["keda", "vpa"])
def test_the_model_does_the_same(name, cases):
    lines = (Path(__file__).parents[1] / f"data/real-{name}.jsonl").read_text().splitlines()
    assert len(lines) >= 100
    assert [*filter(None, map(cases.difference, map(json.loads, lines)))] == []
