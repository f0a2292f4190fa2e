"""Whether the engine runs compiled. That changes only its speed."""

from collections.abc import Callable
from typing import TypeAlias

from .._native.compiler import cache_folder, compile_function, is_cached
from .._native.memory import copy_plain, to_native
from .engine.advance import advance
from .engine.state import State

Advance: TypeAlias = Callable[[State, float], int]

# In syncs and polls. Uncompiled, the first take as long as loading the cached engine, and the second several seconds.
_WORTH_LOADING = 10_000
_WORTH_COMPILING = 100_000

_compiled: Advance | None = None


def prepare_engine(syncs: float, say: Callable[[str], None], check_stop: Callable[[], object] = bool) -> None:
    """Get ready for a job of that many syncs and polls in all. `check_stop` may raise, to end the compiling."""
    global _compiled
    if _compiled or syncs < _WORTH_LOADING or (syncs < _WORTH_COMPILING and not is_cached()):
        return
    quarters_said: set[int] = set()

    def show(share: float) -> None:
        check_stop()
        quarter = int(4 * share)
        if quarter not in quarters_said:
            quarters_said.add(quarter)
            say(f"compiling the model, which is needed only once: {25 * quarter}%")

    try:
        _compiled = compile_function(advance, State, show)
    except ImportError as error:
        say(f"the model runs uncompiled and about 100 times slower, since numba cannot be used here ({error})")
        return
    if not is_cached():
        say(f"the compiled model was not saved in {cache_folder()}: if this comes again, set XDG_CACHE_HOME")


def copy_to_run(state: State) -> tuple[State, Advance]:
    """Give a copy of the state, and the function that moves its time."""
    return (to_native(State, state), _compiled) if _compiled else (copy_plain(state), advance)
