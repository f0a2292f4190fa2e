"""Compiles one function with all that it calls, and keeps the result on disk."""

import ctypes
import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

from .._core.compilable import FUNCTIONS

_Record = TypeVar("_Record")

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}
# What `_entry` calls. They are globals because numba cannot cache a closure over code.
_function: Any = None
_record_at: Any = None


def has_compiler() -> bool:
    return find_spec("numba") is not None


def is_cached() -> bool:
    return has_compiler() and any(_cache_folder().glob("*/*.nbc"))


def compile_function(
    function: Callable[[_Record, float], int], kind: type[_Record], on_progress: Callable[[float], None]
) -> Callable[[_Record, float], int]:
    """Give its twin for a native record. If that is not cached, `on_progress` hears the share that is done."""
    global _function, _record_at
    import numba
    from numba.core import event

    from .lowering import record_at

    class Progress(event.Listener):
        done = 0

        def on_start(self, _: Any) -> None:
            on_progress(min(self.done / len(FUNCTIONS), 0.99))

        def on_end(self, ended: Any) -> None:
            self.done += ended.data["dispatcher"].py_func in FUNCTIONS

    for each in FUNCTIONS:
        numba.extending.register_jitable(**_OPTIONS)(each)
    _function, _record_at = function, record_at(kind)
    entry = numba.njit(nogil=True, **_OPTIONS)(_entry)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    with suppress(OSError):  # then every process compiles anew
        _cache_folder().mkdir(parents=True, exist_ok=True)
        if os.access(_cache_folder(), os.W_OK):
            entry.enable_caching()
    numba.config.CACHE_DIR = users_folder
    with event.install_listener("numba:compile", Progress()):
        compiled = entry.compile((numba.int64, numba.float64))
    return lambda record, argument: compiled(ctypes.addressof(cast(Any, record)), argument)


def _entry(address: int, argument: float) -> Any:
    return _function(_record_at(address), argument)


def _cache_folder() -> Path:
    """Name it after all that the code depends on. numba itself looks only at the file of the outermost function."""
    numba = find_spec("numba")
    assert numba
    digest = hashlib.sha256(f"{sys.version} {__file__}".encode())
    for path in (__file__, numba.origin):
        digest.update(str(os.path.getmtime(str(path))).encode())
    sources = {Path(each.__code__.co_filename) for each in FUNCTIONS} | {*Path(__file__).parent.glob("*.py")}
    for source in sorted(sources):
        digest.update(source.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "resource-consumer", "engine", digest.hexdigest()[:20])
