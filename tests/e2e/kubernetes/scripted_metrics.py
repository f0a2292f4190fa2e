"""All three metrics APIs, answering each HPA's k-th sync with its case's k-th input, and noting when that was."""

import time
from datetime import UTC, datetime

from aiohttp import web

from resource_consumer._autoscaling.hpa.spec import HpaSpec

from .scripted_api import GROUPS


class ScriptedMetrics:
    def __init__(self, cases):
        self.sync_times = {case.seed: [] for case in cases}
        self._cases = {case.seed: case for case in cases}
        self._loads = {
            case.seed: [metric.load for metric in HpaSpec.model_validate(case.spec).metrics] for case in cases
        }

    async def read(self, request):
        if not request.match_info["rest"].startswith("namespaces/"):  # a VPA's recommender asks for all pods
            raise web.HTTPNotFound
        group, name = request.match_info["group"], request.match_info["rest"].rpartition("/")[2]
        if group == "metrics.k8s.io":
            seed = int(request.query["labelSelector"].removeprefix("case="))
            load = next(load for load in self._loads[seed] if ":" not in load)
        else:
            seed = int(name[1:].partition("_")[0])
            load = next(load for load in self._loads[seed] if load.endswith(f":{name}"))
        times, inputs = self.sync_times[seed], self._cases[seed].inputs
        if load == self._loads[seed][0]:  # the controller reads a spec's metrics in order
            times.append(time.monotonic())
        # Past the script's end every read fails, which freezes the count.
        value = inputs[len(times) - 1][load] if len(times) <= len(inputs) else None
        if value is None:
            return web.Response(status=500, text="scripted to fail")
        kind, items = _items(group, seed, name, load, value)
        return web.json_response(
            {"kind": kind, "apiVersion": f"{group}/{GROUPS[group]}", "metadata": {}, "items": items}
        )


def _items(group, seed, name, load, value):
    stamp = {"timestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
    if group == "external.metrics.k8s.io":
        return "ExternalMetricValueList", [{"metricName": name, "value": f"{round(value * 1000)}m", **stamp}]
    by_name = {"front": value}
    if isinstance(value, list):
        by_name = {f"case-{seed}-{index}": each for index, each in enumerate(value) if each is not None}
    if group == "metrics.k8s.io":
        unit = "m" if load == "cpu" else ""
        return "PodMetricsList", [
            {
                "metadata": {"name": pod},
                "window": "5s",
                "containers": [{"name": "app", "usage": {load: f"{each}{unit}"}}],
                **stamp,
            }
            for pod, each in by_name.items()
        ]
    return "MetricValueList", [
        {"describedObject": {"name": about}, "metric": {"name": name}, "value": f"{round(each * 1000)}m", **stamp}
        for about, each in by_name.items()
    ]
