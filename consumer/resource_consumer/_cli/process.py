"""Settings of the whole process, which the library leaves to the program that it is part of."""

import atexit
import gc
import io
import os
import resource
import sys
from contextlib import suppress

_OPEN_FILES = 10240


def prepare_process() -> None:
    # A closed standard stream would be given to the next file that is opened, and libuv aborts on that.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
    sys.stdout, sys.stderr = (each or open(os.devnull, "w") for each in (sys.stdout, sys.stderr))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Each replica takes a socket, and the usual soft limits are 256 and 1024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard))
    # A tick's requests are all alive at once. With 1000 replicas, searching them for cycles took a third of the CPU.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or a last search through every module adds a tenth of a second
