"""A damaged record is refused in our words, or it gives every view: never a traceback, and never a false pass."""

import json
import random
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from resource_consumer import ConfigError
from resource_consumer._cli.report import replay
from resource_consumer._core import events as _events
from resource_consumer._views.outputs import Outputs

RECORD = Path(__file__).parents[1] / "data/releases/c177c2e/record.jsonl"
SOUND = [json.loads(line) for line in RECORD.read_text().splitlines()]
SOUND[-1:-1] = [
    {"kind": event.kind, **asdict(event)}
    for event in (
        _events.Notice(t=4, message="note"),
        _events.TicksMissed(t=4, first=4, count=1),
        _events.AutoscalerRead(t=4, resource="cpu", total=1, text="1m"),
        _events.RequestsChanged(t=4, replica="r0", container="main", requests={"cpu": 1}),
        _events.RecommendationChanged(t=4, container="main", target={"memory": 1}),
        _events.PlatformNoted(t=4, subject="hpa", reason="why", message="note"),
        _events.StepEnded(t=4, step=1, name="", start=2, end=4, result="passed", milestones={"hpa_saw": 3}),
    )
]
NUMBERS = [0, -1, 0.5, 5e-324, 1e9, -1e9, 1e15, 1e25, 1.7e308, -1.7e308, 10**400, "1e300", float("nan"), None]
MARKUP = "</script><injected>"
TEXTS = ["", "\x00\x1b[2J\ufffe", "\ud800", MARKUP, "[/bold] $x {0}", "memory", "metric:", "failed", "left", []]


def damaged(value, chance):
    """Mostly of the right type, to get past the reader and into the views."""
    if isinstance(value, dict) and value and chance.random() < 0.9:
        key = chance.choice([key for key in value if key != "kind"])
        return {**value, key: damaged(value[key], chance)}
    if isinstance(value, dict):
        return {**value, str(chance.choice(TEXTS)): chance.choice(NUMBERS)}
    if isinstance(value, list):
        return [damaged(item, chance) for item in value[: chance.randrange(3)]]
    return chance.choice(TEXTS if isinstance(value, str) else NUMBERS)


def damaged_record(seed):
    chance, events = random.Random(seed), list(SOUND)
    for _ in range(chance.randint(1, 3)):
        kind = chance.choice(events)["kind"] if seed % 2 else chance.choice(sorted({e["kind"] for e in events}))
        index = chance.choice([index for index, event in enumerate(events) if event["kind"] == kind])
        match chance.randrange(8):
            case 0:
                events = [event for event in events if event["kind"] != kind]
            case 1:
                events.insert(chance.randint(1, len(events)), events[index])
            case _:
                events[index] = damaged(events[index], chance)
    content = bytearray("".join(json.dumps(event) + "\n" for event in events).encode())
    if not seed % 10:
        content[chance.randrange(len(content))] = chance.randrange(256)
    return content


def gives_every_view(content, folder, capsys):
    record, report, junit = folder / "run.jsonl", folder / "run.html", folder / "run.xml"
    record.write_bytes(content)
    try:
        replay(str(record), Outputs(report=report, junit=junit))
    except ConfigError:
        return False
    page = report.read_text()
    assert MARKUP not in page
    assert "\x1b[2J" not in capsys.readouterr().out
    green = not any(element.tag in ("error", "failure") for element in ElementTree.parse(junit).iter())
    assert "<title>PASSED" in page or not green
    return True


@pytest.fixture(autouse=True)
def without_plotlys_script(monkeypatch):
    """Its 4.7 MB are the same in every report."""
    monkeypatch.setattr("resource_consumer._views.html.page.plotly_script", lambda: "")


def test_a_damaged_record_is_refused_or_gives_every_view(tmp_path, capsys):
    # After a failure, the record at fault is still in `tmp_path`.
    shown = [gives_every_view(damaged_record(seed), tmp_path, capsys) for seed in range(100)]
    assert 0.2 < sum(shown) / len(shown) < 0.8
