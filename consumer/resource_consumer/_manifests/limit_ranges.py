"""What a namespace's LimitRanges give a pod, and what they refuse."""

from collections.abc import Iterator, Mapping

from .._core.units import format_amount, parse_quantity
from .namespace import LimitRange, LimitRangeItem
from .workload_schema import PodSpec, Resources


def with_defaults(pod: PodSpec, limit_range: LimitRange) -> PodSpec:
    requests: dict[str, int] = {}
    limits: dict[str, int] = {}
    for item in limit_range.limits:
        if item.type == "Container":
            # The API server fills in the defaults that an item lacks from its other figures.
            limits |= item.max | item.default
            requests |= item.min | item.max | item.default | item.default_request
    defaults = Resources().updated(requests, limits)
    return pod.with_resources(lambda each: defaults.updated(each.resources.requests, each.resources.limits))


def violations(pod: PodSpec, limit_range: LimitRange) -> Iterator[str]:
    for item in limit_range.limits:
        if item.type == "Pod":
            yield from _violations(item, "the pod", pod.totals("requests"), pod.totals("limits"))
        elif item.type == "Container":
            for each in (*pod.containers, *pod.init_containers):
                yield from _violations(item, f"container {each.name}", each.resources.requests, each.resources.limits)


def _violations(
    item: LimitRangeItem, who: str, requests: Mapping[str, int], limits: Mapping[str, int]
) -> Iterator[str]:
    for resource, least in item.min.items():
        if min(requests.get(resource, -1), limits.get(resource, least)) < least:
            yield f"{who} must request at least {format_amount(resource, least)} of {resource}"
    for resource, most in item.max.items():
        if resource not in limits or max(limits[resource], requests.get(resource, 0)) > most:
            yield f"{who} must have a {resource} limit of at most {format_amount(resource, most)}"
    for resource, ratio in item.max_limit_request_ratio.items():
        request = requests.get(resource)
        limit = limits.get(resource)
        if not (request and limit) or limit > request * parse_quantity(ratio):
            yield f"{who} must have a {resource} limit of at most {ratio} times its request"
