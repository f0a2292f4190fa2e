"""pytest fixtures. This is imported by every test suite on the machine, so the rest waits until one is used."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .._api.consumer import ResourceConsumer
    from .holder import Holder

_HOLDERS = pytest.StashKey["list[Holder]"]()
_CONTEXT_GIVEN = pytest.StashKey[bool]()


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Options are added after the conftest files' own, since a suite may well have a --kube-context already."""
    yield
    group = parser.getgroup("resource-consumer")
    group.addoption("--consumer-image", help="resource-consumer's image, for throwaway workloads.")
    if "--kube-context=" in parser.parse_known_and_unknown_args(["--kube-context="])[1]:
        group.addoption("--kube-context", help="The cluster for resource-consumer's fixtures. Without it they skip.")
    # Such a suite's default is not an explicit choice.
    early_config.stash[_CONTEXT_GIVEN] = any(argument.partition("=")[0] == "--kube-context" for argument in args)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "resource_consumer(target, **options): arguments for the test's ResourceConsumer"
    )


@pytest.fixture
async def local_consumer(request: pytest.FixtureRequest, anyio_backend: object) -> AsyncIterator[ResourceConsumer]:
    """A running ResourceConsumer on local servers."""
    async with _holder(request, anyio_backend, {**_options(request), "target": None}) as consumer:
        yield consumer


@pytest.fixture
async def workload_consumer(request: pytest.FixtureRequest, anyio_backend: object) -> AsyncIterator[ResourceConsumer]:
    """A running ResourceConsumer on the existing workload that the `resource_consumer` mark names."""
    options = _cluster_options(request)
    if not str(options.get("target")).startswith("k8s://"):
        pytest.fail('name the workload: @pytest.mark.resource_consumer("k8s://NAMESPACE/KIND/NAME")', pytrace=False)
    async with _holder(request, anyio_backend, options) as consumer:
        yield consumer


@pytest.fixture
async def throwaway_consumer(request: pytest.FixtureRequest, anyio_backend: object) -> AsyncIterator[ResourceConsumer]:
    """A running ResourceConsumer on the mark's `workload` and `hpa`, in a namespace that ends with the test."""
    options = {"image": request.config.getoption("--consumer-image"), **_cluster_options(request), "target": "k8s"}
    if not options["image"]:
        pytest.fail("a throwaway workload needs an image: pass --consumer-image", pytrace=False)
    async with _holder(request, anyio_backend, options) as consumer:
        yield consumer


def _options(request: pytest.FixtureRequest) -> dict[str, Any]:
    """From the module's mark to the test's own, the nearer one winning."""
    options: dict[str, Any] = {}
    for mark in reversed(list(request.node.iter_markers("resource_consumer"))):
        options |= dict(zip(["target"], mark.args, strict=False)) | dict(mark.kwargs)
    return options


def _cluster_options(request: pytest.FixtureRequest) -> dict[str, Any]:
    # Never the current context: running a test suite must not put load on whichever cluster that happens to be.
    context = request.config.getoption("--kube-context", None)
    if not (context and request.config.stash.get(_CONTEXT_GIVEN, False)):
        pytest.skip("needs a cluster: pass --kube-context")
    return {**_options(request), "kube_context": context}


def _holder(request: pytest.FixtureRequest, backend: object, options: dict[str, Any]) -> Holder:
    if (backend[0] if isinstance(backend, tuple) else backend) != "asyncio":
        pytest.skip("resource-consumer runs on asyncio")
    if not inspect.iscoroutinefunction(request.function):
        pytest.fail("load is sent only while the test awaits: make it an `async def`", pytrace=False)
    from .holder import Holder

    holder = Holder(options)
    request.node.stash.setdefault(_HOLDERS, []).append(holder)
    return holder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Load that has failed fails the test itself, and not just its teardown."""
    try:
        yield
    except Exception as error:
        for holder in item.stash.get(_HOLDERS, []):
            holder.explain(error)
        raise
    for holder in item.stash.get(_HOLDERS, []):
        holder.raise_problem()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        for holder in item.stash.get(_HOLDERS, []):
            report.sections.append(("resource-consumer timeline", "\n".join(holder.timeline)))
    return report
