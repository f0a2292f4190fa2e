"""The model against the real HPA controller, on seeded random cases with metrics that the test controls.

Each HPA scales a custom resource whose pods are objects only, with statuses that the test writes, so many fit at once.
`make differential` runs 300 cases and records them for `make test`.
"""

import os
from datetime import UTC, datetime, timedelta

import anyio
import pytest

from resource_consumer._kube.api import connect
from resource_consumer._kube.watch import Watch
from resource_consumer._platforms.kubernetes.objects import make, restricted_pod
from resource_consumer._runtime.stream import Stream
from resource_consumer._runtime.tasks import background, gather
from tests.consumer.hpa_cases import LONG_AGO, SYNC_PERIOD, SYNCS, predict, random_case

from .scripted_api import GROUPS, on_the_testbed, save, serving, take_over
from .scripted_metrics import ScriptedMetrics
from .test_custom_resources import define_herd

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 50))
AT_ONCE = 50


@pytest.mark.alone
@on_the_testbed
async def test_the_model_makes_the_real_controllers_every_change(cluster):
    herd = define_herd(cluster)
    namespace = cluster.deploy({"workload": {"replicas": 0}}, "--no-job")
    cases = [random_case(seed) for seed in range(CASES)]
    metrics = ScriptedMetrics(cases)
    real = {case.seed: [(0, case.start)] for case in cases}

    def on_change(name, item):
        history = real[int(name.removeprefix("case-"))]
        if item["spec"].get("size", 0) != history[-1][1]:
            history.append((anyio.current_time(), item["spec"].get("size", 0)))

    async with (
        await connect(cluster.context) as api,
        serving(metrics.read, cluster.folder) as port,
        background() as tasks,
    ):
        await take_over(cluster, api, namespace, port, GROUPS)
        await anyio.sleep(2 * SYNC_PERIOD)  # the controller learns the custom metrics API's version once in each
        await tasks.start(Watch(api, Stream(), f"/apis/{herd}/namespaces/{namespace}/herds", on_change).run)
        for first in range(0, CASES, AT_ONCE):
            batch = cases[first : first + AT_ONCE]
            await gather(*(create_workload(api, herd, namespace, case) for case in batch))
            for case in batch:  # one after another, which spreads their syncs
                target = {"scaleTargetRef": {"apiVersion": herd, "kind": "Herd", "name": f"case-{case.seed}"}}
                await api.create(
                    make("autoscaling/v2", "HorizontalPodAutoscaler", named(case, namespace), spec=case.spec | target)
                )
                await anyio.sleep(SYNC_PERIOD / AT_ONCE)
            with anyio.fail_after(10 * SYNCS * SYNC_PERIOD):
                while any(len(metrics.sync_times[case.seed]) <= SYNCS for case in batch):
                    await anyio.sleep(0.5)
            for kind in ("/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers", "/api/v1/namespaces/{}/pods"):
                await api.delete(kind.format(namespace))

    differences, recorded = [], {}
    for case in cases:
        times = [time - metrics.sync_times[case.seed][0] for time in metrics.sync_times[case.seed][:SYNCS]]
        changes = [(time - metrics.sync_times[case.seed][0], count) for time, count in real[case.seed][1:]]
        recorded[case.seed] = {
            "syncs": [round(time, 3) for time in times],
            "changes": [[round(time, 3), count] for time, count in changes],
        }
        predicted = [(times[sync], count) for sync, count in predict(case, times)]
        same_counts = [count for _, count in predicted] == [count for _, count in changes]
        if not same_counts or any(
            abs(a - b) > 2 * SYNC_PERIOD for (a, _), (b, _) in zip(predicted, changes, strict=True)
        ):
            differences.append(f"seed {case.seed}: real {recorded[case.seed]}, model {predicted}")
    save({"seed": seed, **each} for seed, each in recorded.items())
    total = sum(len(each["changes"]) for each in recorded.values())
    print(f"{CASES} cases, {total} changes of count, {len(differences)} cases differ")
    assert not differences, "\n".join(differences)
    assert total > 2 * CASES


def named(case, namespace, suffix=""):
    return {"name": f"case-{case.seed}{suffix}", "namespace": namespace, "labels": {"case": str(case.seed)}}


async def create_workload(api, herd, namespace, case):
    status = {"size": sum(state != "failed" for state in case.pods), "pods": f"case={case.seed}"}
    await api.create(make(herd, "Herd", named(case, namespace), spec={"size": case.start}, status=status))
    container = {"name": "app", "image": "none", "resources": {"requests": {"cpu": "200m", "memory": "100Mi"}}}
    for index, state in enumerate(case.pods):
        metadata = named(case, namespace, f"-{index}")
        await api.create(make("v1", "Pod", metadata, spec=restricted_pod([container], schedulerName="nobody")))
        started, changed = (
            (datetime.now(UTC) + timedelta(seconds=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")
            for ago in (LONG_AGO, LONG_AGO / 2 if state == "no longer ready" else LONG_AGO)
        )
        status = {
            "phase": {"pending": "Pending", "failed": "Failed"}.get(state, "Running"),
            "startTime": started,
            "conditions": [{"type": "Ready", "status": str(state == "ready"), "lastTransitionTime": changed}],
        }
        await api.call("PATCH", f"/api/v1/namespaces/{namespace}/pods/{metadata['name']}/status", {"status": status})
