"""The model against real KEDA and the HPA below it. `make differential-keda` records the cases for `make test`.

The test serves the triggers' values, over HTTP or as Redis does.
It also stands between the HPA and KEDA, which tells a sync's reads from a poll's.
"""

import asyncio
import os
import ssl
import time
from contextlib import closing, suppress
from pathlib import Path

import aiohttp
import anyio
import pytest
from aiohttp import web

from resource_consumer._kube.api import connect
from resource_consumer._kube.watch import Watch
from resource_consumer._metrics_api.connection_check import read_command
from resource_consumer._runtime.stream import Stream
from resource_consumer._runtime.tasks import background, gather
from tests.consumer.keda_cases import INPUT_SECONDS, INPUTS, POLL, SECONDS, SYNC, UNREACHABLE, difference, random_case

from .scripted_api import NODE, on_the_testbed, save, serving, take_over
from .test_custom_resources import define_herd
from .test_differential import create_workload, named

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 15))
AT_ONCE = 15
APART = 0.3  # seconds between a poll and a sync, so that each sees what the other did


class Recording:
    def __init__(self, case):
        self.case, self.reads, self.changes, self.count = case, [], [], case.start
        self.started_at = self.next_poll = time.time()
        self._index, self._last_read, self.is_syncing = 0, 0.0, False

    @property
    def now(self):
        return round(time.time() - self.started_at, 2)

    def begin(self, kind, held_since=None):
        """The values change only here, so that one poll or sync sees one input."""
        self._index = min(int(self.now / INPUT_SECONDS), INPUTS - 1)
        now = self.now
        if now < SECONDS:
            self.reads.append([now, kind, self._index, now if held_since is None else held_since])

    def value(self, name):
        if not self.is_syncing:
            if time.time() > self.next_poll - 1:  # or it is another trigger's read, or a second try
                self.begin(POLL)
                self.next_poll = time.time() + self.case.keda.spec.polling_interval
            self._last_read = time.time()
        return self.case.inputs[self._index][f"external:{name}"]

    async def answer_as_redis(self, reader, writer):
        """For the first trigger. While KEDA cannot build its scalers, a ping is all that shows of a poll."""
        with closing(writer), suppress(ValueError, EOFError, ConnectionError, asyncio.CancelledError):
            while command := await read_command(reader):
                reply = b"-ERR no"
                if command == b"PING" and self.value("t0") != UNREACHABLE:
                    reply = b"+PONG"
                elif command == b"EVAL" and (value := self.value("t0")) not in (None, UNREACHABLE):
                    reply = b":%d" % value
                writer.write(reply + b"\r\n")

    async def keep_clear_of_polls(self):
        with anyio.move_on_after(3):
            while time.time() > self.next_poll - APART or time.time() < self._last_read + APART:
                await anyio.sleep(0.05)

    def as_json(self):
        started_at = round(self.started_at, 2)
        return {"seed": self.case.seed, "started_at": started_at, "reads": self.reads, "changes": self.changes}


@pytest.mark.alone
@on_the_testbed
@pytest.mark.usefixtures("with_keda")
async def test_the_model_makes_real_kedas_every_change(cluster):
    herd, namespace, recordings = define_herd(cluster), cluster.new_namespace(), {}
    state, cases = Path(os.environ["KUBECONFIG"]).parent, [random_case(seed) for seed in range(CASES)]
    tls = ssl.create_default_context(cafile=state / "ca.crt")
    tls.load_cert_chain(state / "admin.crt", state / "admin.key")

    async def give_value(request):
        name, trigger = request.match_info["rest"].split("/")
        value = recordings[name].value(trigger)
        return web.Response(status=503) if value is None else web.json_response({"value": value})

    async def pass_on(request):
        recording = recordings[request.query["labelSelector"].partition("=")[2]]
        if (
            "/s0-" in request.path or "/composite-metric" in request.path
        ):  # the controller reads a spec's metrics in order
            held_since = recording.now
            await recording.keep_clear_of_polls()
            recording.begin(SYNC, held_since)
        recording.is_syncing = True
        try:
            async with client.get(f"https://{NODE}:4444{request.path_qs}", ssl=tls) as reply:
                return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)
        finally:
            recording.is_syncing = False

    def on_change(name, item):
        if (recording := recordings.get(name)) and (count := item["spec"].get("size", 0)) != recording.count:
            recording.count = count
            recording.changes += [[recording.now, count]] * (recording.now < SECONDS)

    async def take_turns(lane):
        await anyio.sleep(lane * 0.7)
        for case in cases[lane::AT_ONCE]:
            await create_workload(api, herd, namespace, case)
            name = (metadata := named(case, namespace))["name"]
            made = case.keda.spec.as_object(metadata, {"apiVersion": herd, "kind": "Herd", "name": name})
            recordings[name] = Recording(case)
            with closing(await asyncio.start_server(recordings[name].answer_as_redis, NODE, 0)) as redis:
                for trigger in case.keda.driven:
                    where = {"url": f"http://{NODE}:{source}/values/{name}/{trigger.name}", "valueLocation": "value"}
                    if trigger.connects:
                        where = {"address": f"{NODE}:{redis.sockets[0].getsockname()[1]}", "listName": "jobs"}
                    made["spec"]["triggers"][trigger.index]["metadata"] |= where
                await api.create(made)
                await anyio.sleep(SECONDS)
                await api.delete(f"/apis/keda.sh/v1alpha1/namespaces/{namespace}/scaledobjects/{name}")

    async with (
        await connect(cluster.context) as api,
        aiohttp.ClientSession() as client,
        serving(give_value) as source,
        serving(pass_on, cluster.folder) as port,
        background() as tasks,
    ):
        await take_over(cluster, api, namespace, port, ["external.metrics.k8s.io"])
        await tasks.start(Watch(api, Stream(), f"/apis/{herd}/namespaces/{namespace}/herds", on_change).run)
        await gather(*map(take_turns, range(AT_ONCE)))

    recorded = sorted((each.as_json() for each in recordings.values()), key=lambda each: each["seed"])
    save(recorded)
    differences, total = [*filter(None, map(difference, recorded))], sum(len(each["changes"]) for each in recorded)
    print(f"{CASES} cases, {total} changes of count, {len(differences)} cases differ")
    assert not differences, "\n".join(differences)
    assert total > 2 * CASES
