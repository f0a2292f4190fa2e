"""Whether a cluster has the three parts of the VPA. Without one, a VPA object is accepted and then does nothing."""

import json
import re

import anyio

from ..._autoscaling.vpa.spec import VpaSpec
from ..._kube.api import Api, ApiError, Object
from ..._runtime.tasks import gather
from .problems import Caution

_RECOMMENDER = "recommender"
_UPDATER = "updater"
_ADMISSION = "admission controller"
_LEASES = {_RECOMMENDER: "vpa-recommender-lease", _UPDATER: "vpa-updater", _ADMISSION: "vpa-admission-controller"}
_WITHOUT = {
    _RECOMMENDER: "nothing is recommended",
    _UPDATER: "no running pod is evicted or resized",
    _ADMISSION: "no pod gets the recommended requests",
}
_RENEWAL_SECONDS = 12.0


async def check_vpa(api: Api, vpa: VpaSpec, namespace: str) -> list[str]:
    """Check that the parts which `vpa` needs are running. `namespace` is any that exists.

    A part counts as running if it acts, renews its lease, or has a ready Deployment.
    """
    if not await api.find(f"/apis/{VpaSpec.API_VERSION}"):
        return ["this cluster has no VPA: install its recommender, updater and admission controller, or use `plan`"]
    version = await api.get_if_allowed("/version")
    if "-gke" in version.get("gitVersion", ""):
        return []  # they run in the control plane, out of sight
    needed = [_RECOMMENDER]
    if vpa.updates_pods or vpa.boosts_startup:
        needed.append(_UPDATER)
    if (vpa.mode != "Off" or vpa.boosts_startup) and not await _fills_in_a_default(api, namespace):
        needed.append(_ADMISSION)
    deployments = await api.get_if_allowed("/apis/apps/v1/deployments")
    unseen = [part for part in needed if not any(_runs(each, part) for each in deployments.get("items", ()))]
    renewing = await gather(*(_is_renewed(api, _LEASES[part]) for part in unseen))
    missing = [part for part, is_there in zip(unseen, renewing, strict=True) if not is_there]
    if missing and "items" not in deployments:
        unknown = f"you may not list the cluster's Deployments, so nothing shows that the VPA's {' and '.join(missing)}"
        return [Caution(f"{unknown} {'run' if len(missing) > 1 else 'runs'}")]
    return [f"the VPA's {part} is not running, so {_WITHOUT[part]}: install or repair it" for part in missing]


async def _fills_in_a_default(api: Api, namespace: str) -> bool:
    """Say whether the admission controller acts. It gives an update policy to a VPA with none, even in a dry run."""
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "resource-consumer-probe"}
    metadata = {"generateName": "resource-consumer-probe-", "namespace": namespace}
    probe = {
        "apiVersion": VpaSpec.API_VERSION,
        "kind": VpaSpec.KIND,
        "metadata": metadata,
        "spec": {"targetRef": target},
    }
    try:
        return "updatePolicy" in (await api.create(probe, dry_run=True))["spec"]
    except ApiError:
        return False


def _runs(deployment: Object, part: str) -> bool:
    programs = [
        (each.get("image"), each.get("command")) for each in deployment["spec"]["template"]["spec"]["containers"]
    ]
    text = json.dumps([deployment["metadata"]["name"], programs])
    is_part = re.search("vpa|vertical-?pod", text) and part.partition(" ")[0] in text
    return bool(is_part and deployment.get("status", {}).get("readyReplicas"))


async def _is_renewed(api: Api, name: str) -> bool:
    """Say whether a lease is renewed while we watch. It outlives its holder, and its times are on another clock."""

    async def times() -> list[object]:
        leases = await api.get_if_allowed(f"/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3D{name}")
        return [each["spec"].get("renewTime") for each in leases.get("items", ())]

    before = await times()
    with anyio.move_on_after(_RENEWAL_SECONDS):
        while before and await times() == before:
            await anyio.sleep(0.5)
        return bool(before)
    return False
