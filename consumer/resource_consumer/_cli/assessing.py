"""Assessing many histories on several cores, with few of them in memory at a time."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor

from .._scanning.assessment import Assessment, assess
from .._scanning.history import History
from .._simulation.compiling import prepare_engine
from .closing import say_aside

_MOST_WORKERS = 4  # each holds the compiled model
_FEWEST_TO_SHARE = 8
_RUNS = 100  # of each history, roughly
_SYNC = 15  # seconds


def assess_all(jobs: Iterable[tuple[History, str]], count: int) -> Iterator[Assessment]:
    """Each job has the stem for its files. The results are in the same order."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MOST_WORKERS)
    if workers < 2 or count < _FEWEST_TO_SHARE:
        yield from (_assess(*job, count) for job in jobs)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _prepare_worker)
    waiting: deque[Future[Assessment]] = deque()
    is_compiled = False
    try:
        for history, stem in jobs:
            waiting.append(pool.submit(_assess, history, stem, count))
            if history.seconds and not is_compiled:  # or each worker would compile the model for itself
                waiting[-1].result()
                is_compiled = True
            while len(waiting) > 4 * workers or (waiting and waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=not waiting, cancel_futures=True)


def _assess(history: History, stem: str, count: int) -> Assessment:
    prepare_engine(history.seconds / _SYNC * _RUNS * count, say_aside)
    return assess(history, stem)


def _prepare_worker() -> None:
    """Make the worker ignore Ctrl-C, and end when its parent does."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
