"""From what the user wrote as a target to a platform."""

from collections import Counter
from dataclasses import replace
from urllib.parse import urlsplit

import httpx

from .._core.units import parse_count
from .._errors import ConfigError
from .._scenario.scenario import Scenario
from .addresses import Addresses
from .base import Platform
from .dns import Dns
from .local import MAX_REPLICAS, Local
from .options import TargetOptions
from .scaled import Scaled

_FORMS = "http://HOST:PORT, dns://NAME:PORT, compose://SERVICE, k8s://NAMESPACE/KIND/NAME or k8s"


def choose_platform(scenario: Scenario, options: TargetOptions) -> Platform:
    target: object = options.target
    if isinstance(target, Platform):
        return target
    given = target if isinstance(target, list | tuple | set) else [target]
    targets = [str(text).strip() for text in given]
    if not targets:
        raise ConfigError("the list of targets is empty: name at least one, or pass None for local servers")
    workload = scenario.workload
    if options.replicas is not None:
        workload = replace(workload, replicas=parse_count(options.replicas), is_count_a_guess=False)
        scenario = replace(scenario, workload=workload)
        if target is not None and targets != ["k8s"]:
            raise ConfigError(
                f"replicas is the number of servers to start, and {targets[0]} has its own: leave one out"
            )
    if len(targets) == 1 and (targets[0] == "k8s" or targets[0].startswith("k8s://")):
        from .kubernetes.platform import Kubernetes

        return Kubernetes(targets[0], scenario, options)
    if (
        options.kube_context
        or options.image
        or options.install_metrics_api
        or options.namespace is not None
        or options.inject
    ):
        raise ConfigError("a Kubernetes option is given, but no Kubernetes target: add --target k8s")
    if scenario.autoscalers.vpa:
        message = "the VPA does nothing here, since only Kubernetes can resize pods: use `plan`, or --target k8s"
        scenario = replace(scenario, autoscalers=replace(scenario.autoscalers, vpa=None))
        platform = choose_platform(scenario, options)
        platform.caveats = [*platform.caveats, message]
        return platform
    if target is None:
        return _local_servers(scenario)
    if workload.startup or workload.baseline:
        raise ConfigError(
            f"workload.startup and workload.baseline are for servers that the run starts, and {targets[0]} has its "
            "own: drop them, or give no target, or k8s"
        )
    if all(text.lower().startswith(("http://", "https://")) for text in targets):
        return _unscaled(_addresses(targets), scenario)
    if len(targets) > 1:
        raise ConfigError(f"only http:// targets can be combined, and got {', '.join(targets)}: give one target")
    text = targets[0]
    if text.startswith("dns://"):
        return _unscaled(_dns(text), scenario)
    if text.startswith("compose://"):
        from .compose import Compose

        compose = Compose(text.removeprefix("compose://"))
        return Scaled(compose, scenario, restore=True) if scenario.hpa else compose
    raise ConfigError(f"{text!r} is not a target: write {_FORMS}")


def _local_servers(scenario: Scenario) -> Platform:
    workload = scenario.workload
    scales_from_zero = scenario.autoscalers.keda or (scenario.hpa and not scenario.hpa.min_replicas)
    if not workload.replicas and not scales_from_zero:
        raise ConfigError(f"cannot start 0 local servers, since nothing would add one: ask for 1 to {MAX_REPLICAS}")
    limits = scenario.pod.limits_of(scenario.pod.default)
    arguments = [f"--{resource}-limit={limit}" for resource, limit in limits.items()]
    local = Local(workload.replicas, arguments + workload.server_arguments(starting=False), workload.server_arguments())
    needs_model = scenario.hpa or workload.startup or any(step.replaces_pods for step in scenario.steps)
    return Scaled(local, scenario) if needs_model else local


def _unscaled(platform: Platform, scenario: Scenario) -> Platform:
    if scenario.hpa:
        platform.borrowed_autoscaler = scenario.autoscaler
        platform.caveats = [
            f"the scenario's `{scenario.autoscalers.specs[0].KEY}` scales nothing here, since this target's replicas "
            "cannot be started or stopped: for that, give no target, compose://SERVICE or k8s"
        ]
    return platform


def _addresses(targets: list[str]) -> Addresses:
    urls = [str(_parse_url(text)).rstrip("/") for text in targets]
    url, times = Counter(urls).most_common(1)[0]
    if times > 1:
        raise ConfigError(f"target {url} is given {times} times: name each replica once")
    return Addresses(urls)


def _dns(text: str) -> Dns:
    url = _parse_url(text)
    if url.port is None or url.path.strip("/"):
        raise ConfigError(f"{text!r} needs a name and a port, and nothing more: write dns://{url.host}:8080")
    return Dns(url.host, url.port)


def _parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        if (
            url.host
            and "%" not in url.host
            and urlsplit(text).port != 0
            and not (url.query or url.fragment or url.userinfo)
        ):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise ConfigError(f"{text!r} is not a valid address: write {_FORMS}, with a port from 1 to 65535")
