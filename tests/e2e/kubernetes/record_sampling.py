"""Record what an HPA does with real load and the real metrics-server: `make sampling`.

Too long for CI, so pytest does not collect this by itself. Each scenario becomes one line of JSON as it ends.
"""

import json
import os
import random
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import anyio
import pytest

from resource_consumer import DeliveryError, ExpectationError
from resource_consumer._core.events import ReplicaChanged, ScaleChanged, StepEnded
from resource_consumer._core.units import parse_duration, parse_quantity
from resource_consumer._kube.api import connect
from resource_consumer._run.options import RunOptions
from resource_consumer._run.session import Session
from resource_consumer._runtime.tasks import background, gather
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._views.outputs import Outputs
from tests.consumer.stock_cases import random_case, random_gate

FIRST_SEED = int(os.environ.get("SAMPLING_FIRST_SEED", 0))
CASES = int(os.environ.get("SAMPLING_CASES", 32))
MAKE_CASE = random_gate if os.environ.get("SAMPLING_GATES") else random_case
AT_ONCE = 16  # about 0.7 cores of load
POLL = 1.1

pytestmark = pytest.mark.skipif(
    not (os.environ.get("TESTBED_METRICS_SERVER") and os.environ.get("E2E_KUBERNETES_BED")),
    reason="needs the testbed with the real metrics-server: set TESTBED_METRICS_SERVER to the program's path",
)


async def test_record_seeded_scenarios(cluster):
    path = Path(os.environ.get("SAMPLING_RECORD", cluster.folder / "stock.jsonl"))
    seeds, recordings = iter(range(FIRST_SEED, FIRST_SEED + CASES)), []

    async def take_turns(lane, file):
        await anyio.sleep(3 * lane)  # so that the pods do not all start at once
        for seed in seeds:
            # Scrapes and syncs have the same period, so a run keeps the phase between them that it starts with.
            await anyio.sleep(random.Random(seed).uniform(0, 15))
            recordings.append(recording := Recording(MAKE_CASE(seed), cluster))
            with anyio.fail_after(20 * 60), suppress(DeliveryError, ExpectationError):  # each step's result says so
                await recording.session.run()
            recording.is_over = True
            print(json.dumps(recording.as_json(), separators=(",", ":")), file=file, flush=True)

    async with await connect(cluster.context) as api, background() as tasks:
        discovery = await api.get("/apis/metrics.k8s.io/v1beta1")
        assert "nodes" in [each["name"] for each in discovery["resources"]], "the bed is up with its stand-in"
        tasks.start_soon(watch_samples, api, recordings)
        with path.open("w") as file:
            await gather(*(take_turns(lane, file) for lane in range(AT_ONCE)))

    results = [step["result"] for recording in recordings for step in recording.steps]
    print(f"{len(results)} steps in {path}; {results.count('passed')} passed")
    assert sum(bool(recording.steps) for recording in recordings) == CASES


async def watch_samples(api, recordings):
    while True:
        items = (await api.get("/apis/metrics.k8s.io/v1beta1/pods"))["items"]
        for recording in recordings:
            if not recording.is_over:
                recording.note_samples(items)
        await anyio.sleep(POLL)


class Recording:
    """Times are seconds since the first tick. A sample is when it was first seen, its age, its window, and its CPU."""

    def __init__(self, case, cluster):
        self.case, self.steps, self.counts, self.pods, self.is_over = case, [], [], {}, False
        self._stamps = {}
        outputs = Outputs(cluster.folder / f"run-{case['seed']}.jsonl")
        options = RunOptions(target="k8s", kube_context=cluster.context, image=cluster.image, outputs=outputs)
        self.session = Session(read_scenario(case["scenario"]), options, self._note)

    def _note(self, event):
        now = round(event.t, 1)
        if isinstance(event, ScaleChanged) and (not self.counts or self.counts[-1][1] != event.desired):
            self.counts.append([now, event.desired])
        elif isinstance(event, ReplicaChanged) and event.change in ("added", "ready"):
            self.pods.setdefault(event.replica, {"samples": []}).setdefault(event.change, now)
        elif isinstance(event, StepEnded):
            step = {"start": round(event.start, 1), "end": round(event.end, 1), "result": event.result}
            self.steps.append(step | ({"cause": event.cause} if event.cause else {}))

    def note_samples(self, items):
        for item in items:
            name = item["metadata"]["name"]
            if name in self.pods and self._stamps.get(name) != (stamp := (item["timestamp"], item["window"])):
                self._stamps[name] = stamp
                # The API cuts a timestamp down to whole seconds.
                age = time.time() - datetime.fromisoformat(item["timestamp"]).timestamp() - 0.5
                sample = self.session.stream.clock.now(), age, parse_duration(item["window"])
                millicores = float(parse_quantity(item["containers"][0]["usage"]["cpu"])) * 1000
                self.pods[name]["samples"].append([*(round(each, 1) for each in sample), round(millicores, 2)])

    def as_json(self):
        return self.case | {"steps": self.steps, "counts": self.counts, "pods": list(self.pods.values())}
