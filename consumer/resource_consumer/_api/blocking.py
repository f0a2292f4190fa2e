"""The library for code without `await`. Its signatures and their types are taken from `ResourceConsumer`."""

from collections.abc import Awaitable, Callable, Iterator
from functools import wraps
from types import TracebackType
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from .._core.events import Event
from .consumer import ResourceConsumer
from .load_thread import LoadThread

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _with_arguments_of(
    model: Callable[_P, ResourceConsumer],
) -> Callable[[Callable[..., None]], Callable[Concatenate["BlockingResourceConsumer", _P], None]]:
    def decorate(init: Callable[..., None]) -> Callable[..., None]:
        return wraps(vars(model)["__init__"], assigned=["__annotations__"])(init)

    return decorate


def _setter(
    method: Callable[Concatenate[ResourceConsumer, _P], None],
) -> Callable[Concatenate["BlockingResourceConsumer", _P], None]:
    @wraps(method)
    def on_the_thread(self: "BlockingResourceConsumer", /, *args: _P.args, **kwargs: _P.kwargs) -> None:
        self._thread.call(lambda: method(self._consumer, *args, **kwargs))

    return on_the_thread


def _wait(
    method: Callable[Concatenate[ResourceConsumer, _P], Awaitable[_T]],
) -> Callable[Concatenate["BlockingResourceConsumer", _P], _T]:
    @wraps(method)
    def blocking(self: "BlockingResourceConsumer", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return self._thread.wait(lambda: method(self._consumer, *args, **kwargs))

    return blocking


class BlockingResourceConsumer:
    """`ResourceConsumer` in a plain `with`: the same arguments and methods, and none of them is awaited.

    A thread sends the load, so ticks stay on the grid while the block sleeps or blocks. A failure in the background
    releases the load at once. It is raised by the wait under way, by every later call, and on leaving.
    """

    @_with_arguments_of(ResourceConsumer)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._consumer = ResourceConsumer(*args, **kwargs)
        self._thread = LoadThread(self._consumer)

    def __enter__(self) -> Self:
        self._thread.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._thread.__exit__(kind, error, traceback)

    consume_cpu = _setter(ResourceConsumer.consume_cpu)
    consume_memory = _setter(ResourceConsumer.consume_memory)
    consume_custom_metric = _setter(ResourceConsumer.consume_custom_metric)
    set_external_metric = _setter(ResourceConsumer.set_external_metric)
    set_arrival_rate = _setter(ResourceConsumer.set_arrival_rate)
    enqueue = _setter(ResourceConsumer.enqueue)
    pause = _setter(ResourceConsumer.pause)
    resume = _setter(ResourceConsumer.resume)

    wait_for_delivery = _wait(ResourceConsumer.wait_for_delivery)
    wait_for_replicas = _wait(ResourceConsumer.wait_for_replicas)
    hold_replicas = _wait(ResourceConsumer.hold_replicas)
    wait_for_backlog = _wait(ResourceConsumer.wait_for_backlog)
    run_scenario = _wait(ResourceConsumer.run_scenario)

    @property
    def namespace(self) -> str | None:
        """The namespace of a Kubernetes workload, be it yours or a throwaway one. None for any other target."""
        return self._consumer.namespace

    @property
    def workload_name(self) -> str | None:
        """The name of a Kubernetes workload. None for any other target."""
        return self._consumer.workload_name

    @property
    def desired_replicas(self) -> int:
        """The count that the target is scaled to, as last seen."""
        return self._consumer.desired_replicas

    @property
    def ready_replicas(self) -> int:
        """How many replicas are ready, as last seen."""
        return self._consumer.ready_replicas

    @property
    def backlog(self) -> int:
        """How many items wait in the queue, as last seen."""
        return self._consumer.backlog

    def events(self) -> Iterator[Event]:
        """Every event from this call on. Each step blocks until there is one, and the last is `run_ended`."""
        return iter(self._thread.call(self._consumer._run.subscribe).take, None)
