"""The commands that look after a cluster and send no load."""

import anyio

from .._core.events import Event, Notice
from .._core.settings import Settings
from .._errors import ConfigError
from .._kube.api import connect
from .._platforms.kubernetes.leftovers import remove_leftovers
from .._platforms.kubernetes.metrics_api_install import remove_if_unused
from .._platforms.kubernetes.platform import Kubernetes
from .._platforms.setup import Setup
from .._runtime.stream import Stream
from .._runtime.tasks import gather
from .._scenario.reader import read_scenario, read_setup
from .._scenario.steps import Script
from .._views.text import one_line


def _say(line: str) -> None:
    print(one_line(line), flush=True)


def setup_for_doctor(scenario: str | None, context: str | None, image: str | None, install_metrics_api: bool) -> Setup:
    """The image is never pulled here, so any name will do. With no scenario, the checks are for an HPA on CPU."""
    usual = read_setup({"requests": {"cpu": "100m"}}, {"maxReplicas": 2}), Script([])
    return Setup.of(
        *(read_scenario(scenario) if scenario else usual),
        kube_context=context,
        image=image or "unnamed",
        install_metrics_api=install_metrics_api,
    )


def diagnose(target: str, setup: Setup, settings: Settings) -> None:
    def show(event: Event) -> None:
        if isinstance(event, Notice):
            _say(f"warning: {event.message}" if event.warning else event.message)

    if target != "k8s" and not target.startswith("k8s://"):
        raise ConfigError(f"doctor checks Kubernetes targets, not {target!r}: give k8s or k8s://NAMESPACE/KIND/NAME")
    anyio.run(Kubernetes(target, setup).diagnose, Stream(show), settings)
    _say("nothing stands in the way of a run")


def clean_up(context: str | None) -> None:
    async def clean() -> None:
        async with await connect(context) as api:
            _say(f"context {api.credentials.context} ({api.credentials.server})")
            await gather(remove_if_unused(api, _say), remove_leftovers(api, _say))

    anyio.run(clean)
