"""Having the kernel wake the driver on time, on a machine whose cores are all busy."""

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_RESET_ON_FORK = 1  # or the servers that we start would inherit it
_SHORTEST_SLICE_NS = 100_000
_thread = threading.local()


@contextmanager
def prompt_wakeups() -> Iterator[None]:
    """From Linux 6.12 on, a thread that asks for short slices runs as soon as it wakes. It gets no more CPU for that.

    Otherwise it waits for a busy neighbour's slice to end, which takes milliseconds. It needs no privilege.
    """
    _thread.users = getattr(_thread, "users", 0) + 1
    _ask_for_slices(_SHORTEST_SLICE_NS)
    try:
        yield
    finally:
        _thread.users -= 1
        if not _thread.users:
            _ask_for_slices(0)


def _ask_for_slices(nanoseconds: int) -> None:
    """A refusal does no harm, and a thread that its owner has given another priority is left alone."""
    if sys.platform != "linux":
        return
    call = _SCHED_SETATTR.get(os.uname().machine)
    if call is None or sys.maxsize < 2**32:
        return
    policy = os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK
    nice = os.getpriority(os.PRIO_PROCESS, 0)
    if policy == os.SCHED_OTHER and nice >= 0:
        attributes = struct.pack("IIQiIQQQ", 48, policy, _RESET_ON_FORK, nice, 0, nanoseconds, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, attributes, 0)
