"""Settings of the whole process, which the library leaves to the program that it is part of."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress

_OPEN_FILES = 10240


def prepare_process() -> None:
    _prepare_standard_streams()
    _allow_many_sockets()
    # A tick's requests are all alive at once. With 1000 replicas, searching them for cycles took a third of the CPU.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or a last search through every module adds a tenth of a second


def _prepare_standard_streams() -> None:
    # A closed standard stream would be given to the next file that is opened, and libuv aborts on that.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
    sys.stdout = sys.stdout or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows a pipe has a legacy code page, which no reader of JSON or YAML expects.
        encoding = "utf-8" if sys.platform == "win32" else sys.stdout.encoding
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _allow_many_sockets() -> None:
    """Each replica takes a socket, and the usual soft limits are 256 and 1024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
