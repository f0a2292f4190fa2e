"""The mark of a function that the simulation engine calls. It stays plain Python, and numba can also compile it.

Such a function keeps to a subset of the language:

- Its data are ints, floats, bools, `IntEnum`s, `NamedTuple`s of those, dataclasses with slots, and lists of any of
  these. NaN stands for an absent number. There is no None, text, dict, exception, comprehension or method.
- A dataclass has one owner. Compiled code holds it by value, so nothing may refer to it from two fields.
- It makes no list and no dataclass, but for `items.append(copy(item))`. A `NamedTuple` is made with all its fields.
- Of a list, it uses `len`, truth, an index, `for`, `append`, `clear` and `del items[index]`. The last three end the
  life of any dataclass that it took from that list before.
- An int has 64 bits, a variable keeps one type, and `round` takes no second argument.
"""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

FUNCTIONS: list[Callable[..., Any]] = []
KEPT_APART: set[Callable[..., Any]] = set()


def compilable(function: _Function) -> _Function:
    FUNCTIONS.append(function)
    return function


def compilable_apart(function: _Function) -> _Function:
    """Mark a large one, which is not to be copied into its callers: that would slow compiling, and gain nothing."""
    KEPT_APART.add(function)
    return compilable(function)
