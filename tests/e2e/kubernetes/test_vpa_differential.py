"""The model against the VPA's three real parts. `make differential-vpa` records the cases for `make test`.

The pods are objects only. The test serves their samples, one round for each of the recommender's reads, with timestamps
that span days. It then switches each VPA from Off to its mode, and notes what the updater's first round does.
"""

import os
import time
from datetime import UTC, datetime

import anyio
import pytest
from aiohttp import web

from resource_consumer._autoscaling.vpa.spec import VpaSpec
from resource_consumer._core.units import parse_duration
from resource_consumer._kube.api import connect
from resource_consumer._kube.watch import Watch
from resource_consumer._platforms.kubernetes.objects import make, restricted_pod
from resource_consumer._runtime.stream import Stream
from resource_consumer._runtime.tasks import background, gather
from resource_consumer._workload.template import PodTemplate, amounts
from tests.consumer.vpa_cases import CHECKED, ROUNDS, difference, random_case, size_of

from .scripted_api import on_the_testbed, save, serving, take_over
from .test_differential import named

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 15))
INTERVAL = parse_duration(os.environ.get("TESTBED_VPA_INTERVAL", "5s"))
FIRST_SAMPLE = int(time.time()) - 6 * 86400
AT_ONCE = 10
NO_KUBELET = "no-kubelet"


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Recording:
    def __init__(self, case, api, namespace):
        self.case, self.recommended, self.updates, self.admitted = case, [], {}, None
        self._api, self._namespace, self._first_update = api, namespace, None
        self._pods, self.name = f"/api/v1/namespaces/{namespace}/pods", f"case-{case.seed}"

    def _pod(self, index, suffix):
        spec = restricted_pod(self.case.pods[index].containers, schedulerName="nobody", terminationGracePeriodSeconds=0)
        return make("v1", "Pod", named(self.case, self._namespace, suffix), spec=spec)

    async def create(self):
        metadata = named(self.case, self._namespace)
        for index in range(len(self.case.pods)):
            pod = self._pod(index, f"-{index}")
            # The updater sees only pods that have a node.
            pod["spec"] |= {"nodeName": NO_KUBELET, "tolerations": [{"operator": "Exists"}]}
            await self._api.create(pod)
            await self._write_status(index, None)
        template = {"metadata": {"labels": metadata["labels"]}, "spec": self._pod(0, "")["spec"]}
        spec = {"replicas": len(self.case.pods), "selector": {"matchLabels": metadata["labels"]}, "template": template}
        self._owner = await self._api.create(make("apps/v1", "ReplicaSet", metadata, spec=spec))
        vpa = self.case.spec.as_object(metadata, {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": self.name})
        vpa["spec"]["updatePolicy"]["updateMode"] = "Off"
        await self._api.create(vpa)

    async def _write_status(self, index, killed_at):
        pod = self.case.pods[index]
        running = {"imageID": "", "ready": True, "restartCount": 0, "state": {"running": {}}}
        containers = [{key: each[key] for key in ("name", "image", "resources")} | running for each in pod.containers]
        if killed_at:
            times = {"startedAt": stamp(killed_at - pod.kill[1]), "finishedAt": stamp(killed_at)}
            terminated = {"reason": "OOMKilled", "exitCode": 137, **times}
            containers[0] |= {"restartCount": 1, "lastState": {"terminated": terminated}}
        status = {"phase": "Running", "startTime": stamp(time.time() - pod.age), "containerStatuses": containers}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        await self._api.call("PATCH", f"{self._pods}/{self.name}-{index}/status", {"status": status})

    async def samples(self, number):
        """The recommender takes in a kill after the samples of the same round."""
        items = []
        for index, pod in enumerate(self.case.pods):
            now = FIRST_SAMPLE + self.case.time_of(number, index)
            if pod.kill and pod.kill[0] == number:
                await self._write_status(index, now)
            if used := pod.samples[number]:
                containers = [
                    {"name": name, "usage": {"cpu": f"{cpu}m", "memory": str(memory)}}
                    for name, (cpu, memory) in used.items()
                ]
                metadata = named(self.case, self._namespace, f"-{index}")
                items.append({"metadata": metadata, "timestamp": stamp(now), "window": "15s", "containers": containers})
        return items

    def note_recommendation(self, vpa):
        found = {}
        for each in vpa["status"]["recommendation"]["containerRecommendations"]:
            parts = [amounts(each[part]) for part in ("lowerBound", "target", "upperBound")]
            found[each["containerName"]] = {resource: [part[resource] for part in parts] for resource in parts[1]}
        self.recommended.append(found)

    async def switch_on(self):
        patch = {"spec": {"updatePolicy": {"updateMode": self.case.spec.mode}}}
        await self._api.call("PATCH", f"{VpaSpec.collection(self._namespace)}/{self.name}", patch)

    def note_pod(self, index, pod):
        size = size_of(PodTemplate.of(pod["spec"])) if pod and "deletionTimestamp" not in pod["metadata"] else "evicted"
        if size != size_of(PodTemplate.of({"containers": self.case.pods[index].containers})):
            self._first_update = self._first_update or time.time()
            if time.time() < self._first_update + INTERVAL / 2:
                self.updates.setdefault(str(index), size)

    async def try_a_new_pod(self):
        pod, owner = self._pod(0, "-new"), {"name": self.name, "uid": self._owner["metadata"]["uid"]}
        pod["metadata"]["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True, **owner}
        ]
        self.admitted = size_of(PodTemplate.of((await self._api.create(pod, dry_run=True))["spec"]))

    def as_json(self):
        return {"seed": self.case.seed} | {key: getattr(self, key) for key in ("recommended", "updates", "admitted")}


@pytest.mark.alone
@on_the_testbed
@pytest.mark.usefixtures("with_vpa")
async def test_the_model_recommends_and_updates_as_the_real_vpa_does(cluster):
    namespace, recordings, served, all_served = cluster.new_namespace(), {}, None, anyio.Event()

    cluster.callback(cluster.kubectl, "delete", "node", NO_KUBELET)
    cluster.apply(make("v1", "Node", {"name": NO_KUBELET}, spec={"unschedulable": True}))

    async def give_samples(_request):
        nonlocal served
        items = []
        if served is not None:
            if served in CHECKED:  # the recommender has finished with the last round, or it would not ask
                for vpa in (await api.get(VpaSpec.collection(namespace)))["items"]:
                    recordings[vpa["metadata"]["name"]].note_recommendation(vpa)
            if served < ROUNDS:
                items = [item for each in recordings.values() for item in await each.samples(served)]
                await anyio.sleep(1)  # for the kills to reach it
            else:
                all_served.set()
            served += 1
        return web.json_response({"kind": "PodMetricsList", "apiVersion": "metrics.k8s.io/v1beta1", "items": items})

    def on_pod(name, pod):
        case, _, index = name.rpartition("-")
        if len(index) == 1:  # not one that its ReplicaSet made
            recordings[case].note_pod(int(index), pod)

    async with await connect(cluster.context) as api, serving(give_samples, cluster.folder) as port:
        await take_over(cluster, api, namespace, port, ["metrics.k8s.io"])
        cases = [Recording(random_case(seed), api, namespace) for seed in range(CASES)]
        recordings |= {each.name: each for each in cases}
        batches = [cases[first : first + AT_ONCE] for first in range(0, CASES, AT_ONCE)]
        for batch in batches:
            await gather(*(each.create() for each in batch))
        await anyio.sleep(3 * INTERVAL)
        served = 0
        with anyio.fail_after(10 * ROUNDS * INTERVAL):
            await all_served.wait()
        async with background() as tasks:
            await tasks.start(Watch(api, Stream(), f"/api/v1/namespaces/{namespace}/pods", on_pod).run)
            for batch in batches:
                await gather(*(each.switch_on() for each in batch))
                await anyio.sleep(2 * INTERVAL)
                await gather(*(each.try_a_new_pod() for each in batch))
                for each in batch:
                    await api.delete(f"{VpaSpec.collection(namespace)}/{each.name}")

    recorded = [each.as_json() for each in cases]
    save(recorded)
    differences, total = [*filter(None, map(difference, recorded))], sum(len(each["updates"]) for each in recorded)
    print(f"{CASES} cases, {total} pods evicted or resized, {len(differences)} cases differ")
    assert not differences, "\n".join(differences)
    assert total > CASES / 3
