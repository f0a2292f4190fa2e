"""Run a module as `python -m` does, while our packages see only what Python has on Windows.

Other packages see the real system, since they cannot load their Windows halves here.
"""

import builtins
import ctypes
import os
import re
import runpy
import signal
import sys
import warnings

MISSING_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}
MISSING_FROM_OS = re.compile(
    r"(?i:sched_).*|PRIO_.*|[gs]et(e?[ug]id|groups|pgid|pgrp|priority|sid)|fork.*|register_at_fork|killpg|nice|uname"
    r"|sysconf|[fl]?chown|fchmod|mkfifo|statvfs|wait[34]|O_(NONBLOCK|CLOEXEC|NOFOLLOW|DIRECTORY)"
)
MISSING_FROM_SIGNAL = re.compile(r"SIG(?!(ABRT|FPE|ILL|INT|SEGV|TERM|_DFL|_IGN)$).*|pthread_.*|alarm|setitimer|pause")


class Disguise:
    """A module that lacks some attributes, and has other values for some."""

    def __init__(self, module, missing=None, **replaced):
        vars(self).update(replaced, _module=module, _missing=missing)

    def __getattr__(self, name):
        if self._missing and self._missing.fullmatch(name):
            raise AttributeError(f"{self._module.__name__}.{name} is not on Windows")
        return getattr(self._module, name)

    def __setattr__(self, name, value):
        setattr(self._module, name, value)


def load_library(name):
    if name != "ucrtbase":
        raise OSError(f"the library {name} is not on Windows")
    return ctypes.CDLL(None)


DISGUISES = {
    "ctypes": Disguise(ctypes, CDLL=load_library),
    "os": Disguise(os, MISSING_FROM_OS),
    "signal": Disguise(signal, MISSING_FROM_SIGNAL),
    "sys": Disguise(sys, platform="win32"),
}
real_import = builtins.__import__


def import_as_on_windows(name, globals=None, locals=None, fromlist=(), level=0):
    is_ours = ((globals or {}).get("__package__") or "").startswith("resource_consumer")
    if is_ours and level == 0:
        if name in MISSING_MODULES:
            raise ModuleNotFoundError(f"{name} is not on Windows")
        if name in DISGUISES:
            return DISGUISES[name]
    return real_import(name, globals, locals, fromlist, level)


if __name__ == "__main__":
    builtins.__import__ = import_as_on_windows
    sys.modules["uvloop"] = None
    sys.stdout.reconfigure(encoding="cp1252")
    # With `-X warn_default_encoding`, this finds a file that would be read in the local code page.
    warnings.filterwarnings("ignore", category=EncodingWarning)
    warnings.filterwarnings("error", category=EncodingWarning, module="resource_consumer")
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__")
