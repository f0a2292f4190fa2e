"""What is under test is followed: its edits, their writers, and whether the HPA's controller runs."""

import copy

import anyio
import pytest

from resource_consumer._kube.api import ApiError
from resource_consumer._platforms.kubernetes.controller_lease import ControllerLease
from resource_consumer._platforms.kubernetes.setup import Setup
from resource_consumer._runtime.stream import Stream
from resource_consumer._runtime.tasks import background

HELM = {"manager": "helm", "time": "1", "fieldsV1": {"f:spec": {"f:minReplicas": {}, "f:maxReplicas": {}}}}
STATUS = {"manager": "kube-controller-manager", "subresource": "status", "time": "9", "fieldsV1": {"f:status": {}}}


def written_by(manager, *fields):
    return {"manager": manager, "time": "2", "fieldsV1": {"f:spec": {f"f:{field}": {} for field in fields}}}


def told_of(before, after, *writers):
    stream, told = Stream(), []
    setup = Setup(stream)
    with stream.listening(told.append):
        setup.update("HPA web", {"metadata": {"managedFields": [HELM]}}, {"spec": before})
        setup.follow()
        setup.update("HPA web", {"metadata": {"managedFields": [HELM, *writers, STATUS]}}, {"spec": after})
    return [(event.change, event.by) for event in told]


async def test_an_edit_is_told_with_its_field_and_its_writer():
    edited = told_of({"minReplicas": 1}, {"minReplicas": 3}, written_by("argocd", "minReplicas"))
    assert edited == [("had spec.minReplicas changed from 1 to 3", "argocd")]


async def test_a_field_that_was_removed_has_a_writer_too():
    removed = told_of({"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}, {}, written_by("kubectl-edit"))
    field = "spec.behavior.scaleDown.stabilizationWindowSeconds"
    assert removed == [(f"had {field} changed from 0 to nothing", "kubectl-edit")]


async def test_a_write_that_changes_nothing_is_not_told():
    assert told_of({"minReplicas": 1, "behavior": {}}, {"minReplicas": 1}, written_by("argocd", "minReplicas")) == []


async def test_a_false_that_keda_leaves_out_is_no_change_but_one_in_a_pod_is():
    assert told_of({"triggers": [{"useCachedMetrics": False}]}, {"triggers": [{}]}, written_by("keda")) == []
    assert told_of({"triggers": [{"useCachedMetrics": True}]}, {"triggers": [{}]}, written_by("keda"))
    assert told_of({"template": {"enableServiceLinks": False}}, {"template": {}}, written_by("helm"))


async def test_a_value_that_may_be_secret_is_not_shown():
    before = {"template": {"containers": [{"env": [{"value": "old secret"}], "resources": {"cpu": "1"}}]}}
    after = copy.deepcopy(before)
    after["template"]["containers"][0]["env"][0]["value"] = "new secret"
    assert told_of(before, after)[0][0] == "had spec.template.containers[0].env[0].value changed"
    after = copy.deepcopy(before)
    after["template"]["containers"][0]["resources"]["cpu"] = "2"
    assert told_of(before, after)[0][0].endswith("resources.cpu changed from 1 to 2")


async def test_an_autoscaler_that_comes_or_goes_is_told_unless_the_run_makes_it():
    stream, told = Stream(), []
    setup = Setup(stream)
    setup.expected.add("HPA ours")
    setup.follow()
    with stream.listening(told.append):
        for subject in ("HPA ours", "HPA other"):
            setup.update(subject, {"metadata": {"managedFields": [HELM]}}, {})
        setup.remove("HPA ours")
    assert [(event.subject, event.change.split(",")[0], event.by) for event in told] == [
        ("HPA other", "was aimed at the workload", "helm"),
        ("HPA ours", "was deleted", ""),
    ]


class LeaseApi:
    """Its lease is renewed every two seconds, except while `stopped`. While `away`, it does not answer."""

    def __init__(self, stopped=range(0), away=range(0), *, is_allowed=True):
        self.stopped, self.away, self.is_allowed = stopped, away, is_allowed
        self.began = anyio.current_time()

    async def get_if_allowed(self, path):
        second = int(anyio.current_time() - self.began)
        if second in self.away:
            raise ApiError("no answer")
        renewed = self.stopped.start if second in self.stopped else second
        return {"spec": {"renewTime": f"at {renewed // 2}", "leaseDurationSeconds": 15}} if self.is_allowed else {}


@pytest.mark.parametrize(
    ("lease", "expected"),
    [
        ({}, []),
        ({"stopped": range(20, 60)}, [(32, False), (60, True)]),
        ({"stopped": range(20, 26)}, []),
        ({"stopped": range(100)}, []),
        ({"away": range(20, 60)}, []),
        ({"stopped": range(20, 60), "is_allowed": False}, []),
    ],
    ids=["renewed", "stopped", "late", "left from long ago", "API server away", "not ours to read"],
)
async def test_the_controller_has_stopped_only_if_its_lease_shows_that(lease, expected):
    stream, told = Stream(), []
    api = LeaseApi(**lease)
    with stream.listening(lambda event: told.append((round(anyio.current_time() - api.began), event.holds))):
        async with background() as tasks:
            tasks.start_soon(ControllerLease(api, stream).keep_reading)
            await anyio.sleep(99)
    assert told == expected
