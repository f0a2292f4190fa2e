"""Compiles one function with all that it calls, and keeps the result on disk."""

import ctypes
import hashlib
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

from .._core.compilable import FUNCTIONS, KEPT_APART

_Record = TypeVar("_Record")

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# What `_entry` calls. They are globals because numba cannot cache a closure over code.
_function: Any = None
_record_at: Any = None


def is_cached() -> bool:
    """Say whether compiled code is on disk. numba takes nothing from a folder that it cannot write to."""
    return find_spec("numba") is not None and os.access(cache_folder(), os.W_OK) and any(cache_folder().glob("*/*.nbc"))


def compile_function(
    function: Callable[[_Record, float], int], kind: type[_Record], on_progress: Callable[[float], None]
) -> Callable[[_Record, float], int]:
    """Compile `function` to take a native record. Unless it is cached, `on_progress` gets the share that is done.

    Raises:
        ImportError: numba is not installed, is switched off, or does not work with the numpy that is.
    """
    global _function, _record_at
    import numba
    from numba.core import event

    from .lowering import record_at

    if numba.config.DISABLE_JIT:
        raise ImportError("NUMBA_DISABLE_JIT is set")

    class Progress(event.Listener):
        done = 0

        def on_start(self, _: Any) -> None:
            on_progress(min(self.done / len(FUNCTIONS), 0.99))

        def on_end(self, ended: Any) -> None:
            if ended.data["dispatcher"].py_func in FUNCTIONS:
                self.done += 1

    for each in FUNCTIONS:
        numba.extending.register_jitable(**_OPTIONS, forceinline=each not in KEPT_APART)(each)
    _function = function
    _record_at = record_at(kind)
    with event.install_listener("numba:compile", Progress()):
        try:
            compiled = _compile(numba, cached=True)
        except (OSError, EOFError, pickle.UnpicklingError):  # the cache is damaged, or cannot be written
            shutil.rmtree(cache_folder(), ignore_errors=True)
            compiled = _compile(numba, cached=False)
    return lambda record, argument: compiled(ctypes.addressof(cast(Any, record)), argument)


def _entry(address: int, argument: float) -> Any:
    return _function(_record_at(address), argument)


def _compile(numba: Any, *, cached: bool) -> Any:
    entry = numba.njit(nogil=True, **_OPTIONS)(_entry)
    if cached:
        # Raise if it cannot be written to, or numba would choose a folder that no change of the source makes stale.
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(cache_folder())
        entry.enable_caching()
        numba.config.CACHE_DIR = users_folder
    return entry.compile((numba.int64, numba.float64))


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "resource-consumer", "engine", _fingerprint())


@cache
def _fingerprint() -> str:
    """Hash all that the code may depend on. numba itself looks only at the file of the outermost function."""
    numba = find_spec("numba")
    assert numba
    digest = hashlib.sha256(f"{sys.version} {__file__}".encode())
    for path in (__file__, numba.origin):
        digest.update(str(os.path.getmtime(str(path))).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]
