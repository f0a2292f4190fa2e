"""Reading scenario files, as people write and save them."""

import json
import time
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from resource_consumer import ConfigError
from resource_consumer._scenario.reader import read_scenario, scenario_schema
from tests.consumer.fakes import MI

ROOT = Path(__file__).parents[3]
CLEAN = """\
period: 2s
steps:
  - name: café 🔥
    cpu: 0.25
    metrics: {QPS: 30}
    for: 10s
  - cpu: {ramp_to: 500m}
    for: 10s
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "s.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_scenario(path)

    return read


def problems(read, content):
    with pytest.raises(ConfigError) as raised:
        read(content)
    return [line.partition("s.yaml")[2] for line in str(raised.value).splitlines()]


def test_values_hold_and_ramps_are_straight_lines(read):
    first, second = read(CLEAN).steps
    assert first.load_at(4).levels == {"cpu": 250, "metric:QPS": 30}
    assert [second.load_at(t).levels["cpu"] for t in (0, 2, 5, 10, 99)] == [250, 300, 375, 500, 500]
    assert second.load_at(5).levels["metric:QPS"] == 30


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.25", '"0.25"').replace("30", "'30'"),
        f"---\n{CLEAN}...\n---\n",
        "x-short: &short {for: 10s}\n" + CLEAN.replace("for: 10s", "<<: *short"),
        json.dumps(YAML(typ="safe").load(CLEAN)),
        json.dumps({"$schema": "s.json", **YAML(typ="safe").load(CLEAN)}, indent="\t"),
    ],
    ids=["BOM", "UTF-16", "CRLF", "quoted", "markers", "anchors", "JSON", "JSON with tabs"],
)
def test_files_as_people_save_them_give_the_same_steps(read, content):
    assert read(content).steps == read(CLEAN).steps


def test_every_problem_is_reported_at_once_with_its_line(read):
    content = """\
perod: 2s
steps:
  - cpu: 250
    for: 10s
    expct: {replicas: 3}
  - memory: {ramp_too: 1Gi}
    for: 1s
    for: 2s
  - for: 1s
    expect:
    allow: [oom, anything]
"""
    assert problems(read, content) == [
        ":1: perod: unknown key: did you mean 'period'?",
        ":3: steps[0].cpu: CPU 250 means 250 cores: did you mean 250m? For cores, write 250000m",
        ":5: steps[0].expct: unknown key: did you mean 'expect'?",
        ":6: steps[1].memory.ramp_too: unknown key: did you mean 'ramp_to'?",
        ":8: duplicate key 'for', first on line 7: keep one",
        ":10: steps[2].expect: has no value: give one, indent what belongs to it, or remove the key",
        ":11: steps[2].allow[1]: should be 'saturation', 'oom', 'other_load' or 'disruption', got 'anything'",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("- cpu: 1", "expected `key: value` pairs, got a list"),
        ("steps: []", "is empty"),
        ("steps:\n\t- cpu: 1", "indent with spaces"),
        (b"name: caf\xe9", "UTF-8"),
        ("version: 2\nsteps: [{for: 1s}]", "upgrade"),
        ("steps: [{for: 1s}]\n---\nsteps: [{for: 1s}]", ":3: a second document"),
        ("steps: [{cpu: 1}]", "would end at once"),
        ("steps: [{for: 1:30}]", "not a duration"),
        ("steps: [{cpu: {ramp_to: 1}, expect: {replicas: 1}}]", "a ramp needs a length"),
        ("steps: [{for: 1s, metrics: {a-b: 1}}]", "not a metric name"),
        ("steps: [{for: 1s, metrics: {a: }}]", "has no value"),
        ("steps: [{for: 1s, expect: {}}]", "expects nothing"),
        ("steps: [{for: 1s, expect: {within: 1m}}]", "expects nothing"),
        ("steps: [{expect: {replicas: 3, never_above: 2}}]", "make them agree"),
        ("steps: [{for: 1s, expect: {never_above: 1, within: 2m}}]", "write `hold`"),
        ("steps: [{for: 1s, expect: {never_above: 3, never_below: 5}}]", "swap them"),
        ("steps: [{for: 1s, replicas: 3}]", "indent it under `expect`"),
        ("steps:\n  - cpu:\N{NO-BREAK SPACE}1\n    for: 1s", "no-break spaces"),
        ("steps: [{expect: {replicas: [3, 1]}}]", "lower end first"),
        ("steps: [{repeat: 2, cpu: 1, steps: [{for: 1s}]}]", "move the rest inside"),
        ("steps: [{cpu: 1, for: 1s}, {per_replica: true, for: 1s}]", "state it again"),
        ("steps: [{repeat: 9999, steps: [{repeat: 9999, steps: [{for: 1s}]}]}]", "limit of 10000"),
        ("hpa: {maxReplica: 3}\nsteps: [{for: 1s}]", "did you mean 'maxReplicas'"),
        ("workload: {requests: {cpu: 2}, limits: {cpu: 1}}\nsteps: [{for: 1s}]", "above the limit"),
        ("steps: &a [*a]", "contain itself"),
        ("steps: " + "[" * 1000, "nests deeper"),
        ("#" * (MI + 1), "limit of 1Mi"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_the_fix(read, content, message):
    assert message in "\n".join(problems(read, content))


@pytest.mark.parametrize("use", ["[{0}, {0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}, {0}]}}"])
def test_explosive_aliases_are_refused_quickly(read, use):
    content = "x-0: &a0 {k: v}\n" + "".join(f"x-{n}: &a{n} {use.format(f'*a{n - 1}')}\n" for n in range(1, 30))
    started = time.process_time()
    assert "limit of 200000 values" in problems(read, content)[0]
    assert time.process_time() - started < 10


def test_groups_unroll_and_values_carry_across_turns():
    group = {
        "name": "wave",
        "repeat": 2,
        "steps": [{"cpu": {"ramp_to": 1}, "for": 2}, {"name": "rest", "cpu": "10m", "for": 1}],
    }
    steps = read_scenario({"steps": [group]}).steps
    assert [(step.name, step.load_at(0).cpu) for step in steps] == [
        ("wave 1/2: cpu ramp to 1000m", 0),
        ("wave 1/2: rest", 10),
        ("wave 2/2: cpu ramp to 1000m", 10),
        ("wave 2/2: rest", 10),
    ]


def test_the_shipped_schema_is_the_models_and_accepts_every_example():
    assert (ROOT / "consumer/resource_consumer/scenario.schema.json").read_text() == scenario_schema()
    validator = jsonschema.Draft202012Validator(json.loads(scenario_schema()))
    examples = [path for path in (ROOT / "examples").rglob("*.yaml") if "steps:" in path.read_text()]
    assert examples
    for path in examples:
        validator.validate(YAML(typ="safe").load(path))
        assert read_scenario(path).steps
    assert not validator.is_valid({"steps": [{"for": "1s", "expct": {}}]})


KEYS = st.sampled_from(
    ["steps", "cpu", "for", "expect", "replicas", "repeat", "metrics", "ramp_to", "path", "requests"]
)
TREES = st.recursive(
    st.sampled_from([None, True, 0, 3, -1, 1e400, "1s", "250m", "x", "1-2"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(max_examples=60)
@given(
    st.dictionaries(KEYS, TREES, max_size=3),
    st.integers(0, len(CLEAN)),
    st.text('&*!:-[]{}|>%"\\\n\t\0 U<?', max_size=4),
)
@pytest.mark.slow
def test_any_input_is_read_or_refused_in_our_words(tmp_path_factory, step, position, noise):
    path = tmp_path_factory.getbasetemp() / "fuzz.yaml"
    path.write_text(CLEAN[:position] + noise + CLEAN[position:])
    for source in (path, {"steps": [step]}):
        with suppress(ConfigError):
            assert read_scenario(source).steps


def test_a_request_of_zero_is_not_replaced_by_the_limit():
    workload = {"requests": {"cpu": "200m"}, "sidecar": {"requests": {"cpu": 0}, "limits": {"cpu": 1}}}
    scenario = read_scenario({"workload": workload, "steps": [{"for": 1}]})
    assert scenario.pod.requests_seen_by_hpa()[None, "cpu"] == 200


def test_cores_are_rounded_to_the_millicore_and_a_repeated_problem_is_counted(read):
    assert read("steps:\n" + "- {cpu: 0.903055, for: 1s}\n" * 480).steps[-1].load_at(0).cpu == 903
    found = problems(read, "steps:\n" + "".join(f"- {{cpu: {100 + n}, for: 1s}}\n" for n in range(480)))
    assert (len(found), found[-1]) == (4, ": and 477 more like these")
