"""The commands that look after a cluster and send no load."""

import anyio

from .._core.events import Event, Notice
from .._core.settings import Settings
from .._errors import ConfigError
from .._kube.api import connect
from .._kube.reference import parse_namespace
from .._platforms.kubernetes.leftovers import remove_leftovers
from .._platforms.kubernetes.manifests import manifests, to_yaml
from .._platforms.kubernetes.metrics_api_install import remove_if_unused
from .._platforms.kubernetes.platform import Kubernetes
from .._platforms.options import TargetOptions
from .._runtime.stream import Stream
from .._runtime.tasks import gather
from .._scenario.manifest_paths import Paths
from .._scenario.reader import read_scenario, read_setup
from .._scenario.scenario import Scenario
from .._views.text import one_line


def _say(line: str) -> None:
    print(one_line(line), flush=True)


def diagnose(file: str | None, given: Paths | None, workload: str | None, options: TargetOptions) -> None:
    """Run `doctor`'s checks. With no scenario, they are for an HPA on CPU."""

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            _say(f"warning: {event.message}" if event.warning else event.message)

    target = str(options.target)
    if file:
        scenario = read_scenario(file, given, workload)
    elif given:
        scenario = read_setup(workload, None, given)
    elif target == "k8s":
        scenario = read_setup({"requests": {"cpu": "100m"}}, {"maxReplicas": 2})
    else:
        scenario = Scenario()
    if target != "k8s" and not target.startswith("k8s://"):
        raise ConfigError(f"doctor checks Kubernetes targets, not {target!r}: give k8s or k8s://NAMESPACE/KIND/NAME")
    anyio.run(Kubernetes(target, scenario, options).diagnose, Stream(show), Settings())
    _say("nothing stands in the way of a run")


def print_manifests(
    file: str,
    given: Paths | None,
    workload: str | None,
    options: TargetOptions,
    namespace: str,
    *,
    job: bool,
    account: str | None,
) -> None:
    scenario = read_scenario(file, given, workload)
    printed = to_yaml(manifests(scenario, options, namespace, job=job, account=account))
    for remark in scenario.remarks:
        print(f"# {one_line(remark.message)}")
    print(printed, end="")


def clean_up(context: str | None, namespace: str | None) -> None:
    async def clean() -> None:
        async with await connect(context) as api:
            _say(f"context {api.credentials.context} ({api.credentials.server})")
            if namespace is None:
                await gather(remove_if_unused(api, _say), remove_leftovers(api, None, _say))
            else:
                await remove_leftovers(api, parse_namespace(namespace), _say)

    anyio.run(clean)
