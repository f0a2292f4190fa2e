"""pytest fixtures. This is imported by every test suite on the machine, so the rest waits until one is used."""

from __future__ import annotations

import inspect
import sys
from collections.abc import AsyncIterator, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from .._errors import ResourceConsumerError

if TYPE_CHECKING:
    import asyncio

    from .._api.blocking import BlockingResourceConsumer
    from .._api.consumer import ResourceConsumer
    from .consumer_fixture import ConsumerFixture

    Consumer = ResourceConsumer | BlockingResourceConsumer

_FIXTURES = pytest.StashKey["list[ConsumerFixture]"]()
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


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Module | pytest.Class, name: str, obj: object) -> None:
    """An `async def` test that uses our fixtures needs no mark: anyio runs it, unless pytest-asyncio does.

    anyio takes whatever has `anyio_backend`, so the fixtures cannot ask for it themselves: it would also take the
    async fixtures of pytest-asyncio's tests, and repeat `def` tests for each backend.
    """
    if not collector.istestfunction(obj, name):
        return
    function = getattr(obj, "__func__", obj)
    if not _is_async(function) or _setting(collector.config, "anyio_mode") is None:
        return
    draft = pytest.Function.from_parent(collector, name=name, callobj=obj)  # it knows the fixtures' fixtures too
    if "_consumer_fixtures" in draft.fixturenames and not _is_pytest_asyncios(draft):
        pytest.mark.usefixtures("anyio_backend")(function)


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function.hypothesis.inner_test if hasattr(function, "hypothesis") else function)


def _is_pytest_asyncios(item: pytest.Item) -> bool:
    mode = _setting(item.config, "asyncio_mode")
    return mode == "auto" or (mode is not None and item.get_closest_marker("asyncio") is not None)


def _setting(config: pytest.Config, name: str) -> object:
    """Give another plugin's setting, or None if that plugin is not loaded."""
    try:
        return config.getoption(name, None) or config.getini(name)
    except ValueError:
        return None


@pytest.fixture
def _consumer_fixtures(request: pytest.FixtureRequest) -> list[ConsumerFixture]:
    fixtures: list[ConsumerFixture] = []
    request.node.stash[_FIXTURES] = fixtures  # anew, if the test is run again
    return fixtures


@pytest.fixture
async def _consumer_loop(anyio_backend: object) -> AsyncIterator[asyncio.AbstractEventLoop]:
    """The test's event loop. It is yielded, since anyio keeps it open only until its last fixture has finished."""
    import asyncio

    yield asyncio.get_running_loop()  # noqa: PT022


@pytest.fixture
def local_consumer(request: pytest.FixtureRequest, _consumer_fixtures: list[ConsumerFixture]) -> Iterator[Consumer]:
    """A running consumer on local servers."""
    yield from _run_consumer(request, _consumer_fixtures, {**_options(request), "target": None})


@pytest.fixture
def workload_consumer(request: pytest.FixtureRequest, _consumer_fixtures: list[ConsumerFixture]) -> Iterator[Consumer]:
    """A running consumer on the existing workload that the `resource_consumer` mark names."""
    options = _cluster_options(request)
    if not str(options.get("target")).startswith("k8s://"):
        pytest.fail('name the workload: @pytest.mark.resource_consumer("k8s://NAMESPACE/KIND/NAME")', pytrace=False)
    yield from _run_consumer(request, _consumer_fixtures, options)


@pytest.fixture
def throwaway_consumer(request: pytest.FixtureRequest, _consumer_fixtures: list[ConsumerFixture]) -> Iterator[Consumer]:
    """A running consumer on the mark's `workload` and `hpa`, in a namespace that ends with the test."""
    options = {"image": request.config.getoption("--consumer-image"), **_cluster_options(request), "target": "k8s"}
    if not options["image"]:
        fix = "build it with `resource-consumer image`, and pass --consumer-image"
        pytest.fail(f"a throwaway workload needs an image: {fix}", pytrace=False)
    yield from _run_consumer(request, _consumer_fixtures, options)


def _options(request: pytest.FixtureRequest) -> dict[str, Any]:
    """Merge the marks from the module's to the test's own. The nearer one wins."""
    options: dict[str, Any] = {}
    for mark in reversed(list(request.node.iter_markers("resource_consumer"))):
        if mark.args:
            options["target"] = mark.args[0]
        options |= mark.kwargs
    return options


def _cluster_options(request: pytest.FixtureRequest) -> dict[str, Any]:
    # Never the current context: running a test suite must not put load on whichever cluster that happens to be.
    context = request.config.getoption("--kube-context", None)
    if not (context and request.config.stash.get(_CONTEXT_GIVEN, False)):
        pytest.skip("needs a cluster: pass --kube-context")
    return {**_options(request), "kube_context": context}


def _run_consumer(
    request: pytest.FixtureRequest, fixtures: list[ConsumerFixture], options: dict[str, Any]
) -> Iterator[Consumer]:
    awaits = _is_async(request.function)
    loop = None
    if awaits and "anyio_backend" in request.fixturenames and not _is_pytest_asyncios(request.node):
        backend = request.getfixturevalue("anyio_backend")
        if (backend[0] if isinstance(backend, tuple) else backend) != "asyncio":
            pytest.skip("resource-consumer runs on asyncio")
        loop = request.getfixturevalue("_consumer_loop")
    from .consumer_fixture import ConsumerFixture

    fixture = ConsumerFixture(options, awaits=awaits, loop=loop)
    fixtures.append(fixture)
    with fixture.running() as consumer:
        yield consumer


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    with ExitStack() as stack:
        if "resource_consumer._api.consumer" in sys.modules:  # or no fixture can have made one
            from .failure_check import failure_checks_for

            ours = [fixture.failure_check for fixture in item.stash.get(_FIXTURES, [])]
            for check in failure_checks_for(getattr(item, "funcargs", {}).values(), ours):
                stack.enter_context(check.watching())
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    failure = None if item.config.getoption("fulltrace", False) else call.excinfo
    has_no_line = False
    if failure and isinstance(failure.value, ResourceConsumerError):
        from .frames import hide_our_frames

        has_no_line = hide_our_frames(failure)
    report = yield
    if failure and has_no_line and report.failed:
        report.longrepr = failure.getrepr(style="value", chain=False)
    if report.failed:
        for fixture in item.stash.get(_FIXTURES, []):
            report.sections.append(("resource-consumer timeline", "\n".join(fixture.timeline)))
    return report
