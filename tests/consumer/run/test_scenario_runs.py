"""Steps on the grid, their verdicts and their record."""

import json
import shutil
from pathlib import Path

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resource_consumer import ConfigError, DeliveryError, ResourceConsumer, RunError, run_scenario
from resource_consumer._views.record import read_record
from tests.consumer.fakes import FakePlatform, FakeServer, FakeUpstream

RECORD = Path(__file__).parents[1] / "data/releases/c177c2e/record.jsonl"
TWO_STEPS = {"period": "1s", "steps": [{"cpu": "100m", "for": "2s"}, {"cpu": {"ramp_to": "500m"}, "for": "4s"}]}


async def test_steps_are_sampled_on_the_grid():
    verdicts = await run_scenario(TWO_STEPS, FakePlatform(server := FakeServer()))
    assert server.sends() == [(0, 100), (1, 100), (2, 100), (3, 200), (4, 300), (5, 400), (6, 0)]
    assert [(step.start, step.end, step.result) for step in verdicts] == [(0, 2, "passed"), (2, 6, "passed")]


async def test_only_the_last_step_ends_between_ticks():
    steps = [{"cpu": "100m", "for": "7s"}, {"cpu": "50m", "per_replica": True, "for": "7s"}]
    await run_scenario({"steps": steps}, FakePlatform(server := FakeServer(), FakeServer()))
    assert server.sends() == [(0, 50), (5, 50), (10, 50), (15, 50), (17, 0)]


@pytest.mark.parametrize(
    ("first_step", "cause"),
    [({"cpu": "900m", "for": "3s"}, "saturated"), ({"cpu": "100m", "for": "500ms"}, "unjudged")],
)
async def test_a_later_step_cannot_make_up_for_an_undelivered_one(first_step, cause):
    scenario = {"period": "250ms", "steps": [first_step, {"cpu": "100m", "for": "60s"}]}
    with pytest.raises(DeliveryError, match="step 1") as raised:
        await run_scenario(scenario, FakePlatform(FakeServer(cpu_limit=200)))
    assert raised.value.cause == cause


async def test_a_short_step_is_not_judged_by_the_load_before_it():
    scenario = {"period": "100ms", "steps": [{"cpu": "100m", "for": "5s"}, {"cpu": "101m", "for": "500ms"}]}
    with pytest.raises(DeliveryError, match=r"step 2.*no interval of cpu"):
        await run_scenario(scenario, FakePlatform(FakeServer()))


async def test_an_allowance_is_for_its_own_step():
    steps = [{"cpu": "900m", "for": "10s", "allow": ["saturation"]}, {"for": "10s"}]
    with pytest.raises(DeliveryError, match="step 2"):
        await run_scenario({"steps": steps}, FakePlatform(FakeServer(cpu_limit=200)))


async def test_unverified_load_passes_only_when_allowed():
    with pytest.raises(DeliveryError, match="allow-unverified"):
        await run_scenario(TWO_STEPS, FakePlatform(FakeUpstream()))
    verdicts = await run_scenario(TWO_STEPS, FakePlatform(FakeUpstream()), allow_unverified=True)
    assert {step.cause for step in verdicts} == {"unverified"}


@pytest.mark.parametrize("step", [{"container": "sidecar"}, {"external": {"queue": 1}}, {"cpu": {"replicas": 2}}])
async def test_what_the_platform_cannot_do_is_refused_before_any_load(step):
    with pytest.raises(ConfigError, match="needs"):
        await run_scenario({"steps": [{"for": "1s"}, {"for": "1s", **step}]}, FakePlatform(server := FakeServer()))
    assert not server.received


async def test_a_consumer_runs_a_scenario_and_returns_to_its_targets():
    platform = FakePlatform(server := FakeServer(cpu_limit=200))
    async with ResourceConsumer(platform, period="1s", cpu="50m") as rc:
        verdicts = await rc.run_scenario({"steps": [{"cpu": "900m", "for": "2s", "allow": ["saturation"]}]})
    assert [(step.result, step.cause) for step in verdicts] == [("passed", "saturated")]
    assert server.sends() == [(0, 50), (1, 900), (2, 900), (3, 50), (3, 0)]


async def test_the_record_holds_every_event_and_is_flushed_as_the_run_goes(tmp_path):
    path = tmp_path / "new folder" / "run.jsonl"
    rc = ResourceConsumer(platform := FakePlatform(FakeServer()), period="1s", cpu="250m", record=path)
    events = rc.events()
    async with rc:
        await platform.at(2.5)
        assert [event.tick for event in read_record(path) if event.kind == "load_judged"] == [0, 1]
    assert [event.kind for event in read_record(path)] == [event.kind async for event in events]


async def test_an_interrupted_run_still_writes_its_outputs(tmp_path):
    files = {name: tmp_path / name for name in ("record", "junit")}
    with anyio.move_on_after(3.5):
        await run_scenario(TWO_STEPS, FakePlatform(FakeServer()), **files)
    events = list(read_record(files["record"]))
    assert events[0].scenario == TWO_STEPS
    assert [event.result for event in events if event.kind.endswith("p_ended")] == ["passed", "interrupted"]
    assert events[-1].exit_status == 130
    assert "<error" in files["junit"].read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
async def test_a_full_disk_breaks_the_run():
    with pytest.raises(RunError, match="No space left"):
        await run_scenario(TWO_STEPS, FakePlatform(FakeServer()), record="/dev/full")


async def test_an_output_never_overwrites_the_scenario_or_another_output(tmp_path):
    scenario = tmp_path / "s.json"
    scenario.write_text(json.dumps(TWO_STEPS))
    with pytest.raises(ConfigError, match="overwrite the input"):
        await run_scenario(scenario, record=scenario)
    with pytest.raises(ConfigError, match="overwrite the record"):
        await run_scenario(scenario, record=tmp_path / "x", junit=tmp_path / "x")
    assert [path.name for path in tmp_path.iterdir()] == ["s.json"]
    assert json.loads(scenario.read_text()) == TWO_STEPS


@settings(max_examples=30)
@given(st.data())
def test_a_killed_runs_record_reads_up_to_its_last_whole_line(tmp_path_factory, data):
    content = RECORD.read_bytes()
    cut = content[: data.draw(st.integers(content.index(b"\n") + 1, len(content) - 2))]
    path = tmp_path_factory.getbasetemp() / "cut.jsonl"
    path.write_bytes(cut)
    assert len(list(read_record(path))) == cut.count(b"\n") + (content[len(cut)] == ord("\n"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"format":1', '"format":2'), "upgrade"),
        (lambda text: text.replace('"tick":1', '"tick":"x"'), r":\d+: cannot read this event \(tick"),
        (lambda text: text.replace('"asked":60.0', '"asked":NaN'), "finite"),
        (lambda text: text + text, "second run"),
        (lambda text: "steps: []\n", ":1: cannot read"),
        (lambda text: "", "is empty"),
    ],
)
def test_a_damaged_record_is_refused_with_its_line(tmp_path, change, message):
    path = Path(shutil.copy(RECORD, tmp_path))
    path.write_text(change(path.read_text()))
    with pytest.raises(ConfigError, match=message):
        list(read_record(path))
