"""Runs of the model on every core."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import get_context, parent_process

import psutil

from .._simulation.simulator import Interrupted
from .._tuning.evaluation import Evaluation
from .._tuning.problem import Problem
from .._tuning.search import EvaluateAll, Job

_MOST_WORKERS = 24  # no batch is larger
_problem: Problem


@contextmanager
def workers(
    problem: Problem, on_each: Callable[[], object], interrupted: Callable[[], object]
) -> Iterator[EvaluateAll]:
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    light = replace(problem, scenario=replace(problem.scenario, written=None), choices=())

    def evaluate_all(jobs: Sequence[Job]) -> list[Evaluation]:
        done = []
        for evaluation in pool.map(_evaluate, jobs):
            if interrupted():
                raise Interrupted
            done.append(evaluation)
            on_each()
        return done

    pool = ProcessPoolExecutor(min(cores, _MOST_WORKERS), get_context("spawn"), _start, (light,))
    try:
        # A worker inherits this, so that a Ctrl-C while it starts does not break the pool.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        for _ in range(min(cores, _MOST_WORKERS)):
            pool.submit(int)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        yield evaluate_all
    finally:
        pool.shutdown(cancel_futures=True)


def _start(problem: Problem) -> None:
    global _problem
    _problem = problem
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _evaluate(job: Job) -> Evaluation:
    return _problem.evaluate(*job)
