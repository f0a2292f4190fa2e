"""Records in native memory. Python reads and writes them just as it does the dataclasses that they mirror."""

import ctypes
import sys
from array import array
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import Any, ClassVar, TypeVar, cast, get_args, get_origin, get_type_hints

_Record = TypeVar("_Record")

_SCALARS: dict[type, Any] = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}

_libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
_libc.realloc.restype = ctypes.c_void_p
_libc.realloc.argtypes = ctypes.c_void_p, ctypes.c_size_t
_libc.free.argtypes = (ctypes.c_void_p,)
# Compiled code must make a list grow with this very function. A process on Windows may have several of its name.
REALLOC_ADDRESS = ctypes.cast(_libc.realloc, ctypes.c_void_p).value


class NativeList(ctypes.Structure):
    """A subclass has the type of its items, and calls their address `items` as a pointer and `address` as a number."""

    _fields_ = (("length", ctypes.c_int64), ("capacity", ctypes.c_int64))
    item_type: ClassVar[Any]
    length: int
    capacity: int
    address: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        items: list[Any] = self.items[: self.length]
        return iter(items)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self.items[slice(*index.indices(self.length))]
        return self.items[range(self.length)[index]]

    def __setitem__(self, index: int, item: Any) -> None:
        self.items[range(self.length)[index]] = _native(self.item_type, item)

    def __delitem__(self, index: int) -> None:
        index = range(self.length)[index]
        self.length -= 1
        self._move(index + 1, index, self.length - index)

    def append(self, item: Any) -> None:
        self._reserve(self.length + 1)
        self.items[self.length] = _native(self.item_type, item)
        self.length += 1

    def insert(self, index: int, item: Any) -> None:
        self.append(item)
        self._move(index, index + 1, self.length - 1 - index)
        self[index] = item

    def extend(self, items: Any) -> None:
        if not items:
            return
        if isinstance(items, NativeList) and not _has_lists(self.item_type):
            self._append_memory(items.items, len(items))
        elif self.item_type is float:
            numbers = items if isinstance(items, array) else array("d", items)
            self._append_memory(*numbers.buffer_info())
        else:
            for item in items:
                self.append(item)

    def clear(self) -> None:
        self.length = 0

    def _append_memory(self, source: Any, count: int) -> None:
        self._reserve(self.length + count)
        ctypes.memmove(self._address(self.length), source, count * size_of(self.item_type))
        self.length += count

    def _move(self, source: int, destination: int, count: int) -> None:
        ctypes.memmove(self._address(destination), self._address(source), count * size_of(self.item_type))

    def _address(self, index: int) -> int:
        return self.address + index * size_of(self.item_type)

    def _reserve(self, length: int) -> None:
        if length > self.capacity:
            self.capacity = max(length, 2 * self.capacity, 4)
            self.address = _libc.realloc(self.address, self.capacity * size_of(self.item_type))
            if not self.address:
                raise MemoryError


LENGTH_OFFSET, CAPACITY_OFFSET, ITEMS_OFFSET = 0, 8, 16


def to_native(kind: Any, record: _Record) -> _Record:
    """Copy a record, be it plain or native, with all that it holds. Its lists are freed with the copy."""
    owner = _owner_of(kind)()
    _fill(kind, owner, record)
    return cast(_Record, owner)


def copy_plain(record: Any) -> Any:
    """Do what `deepcopy` does, many times faster."""
    kind: Any = type(record)
    twin = object.__new__(kind)
    values, records, lists = _parts(kind)
    for name in values:
        setattr(twin, name, getattr(record, name))
    for name in records:
        setattr(twin, name, copy_plain(getattr(record, name)))
    for name, item in lists.items():
        items = getattr(record, name)
        setattr(twin, name, [*map(copy_plain, items)] if is_dataclass(item) else items[:])
    return twin


@cache
def fields_of(kind: Any) -> dict[str, Any]:
    """Give a record's types by name. A scalar or a list has none."""
    return get_type_hints(kind) if is_dataclass(kind) or hasattr(kind, "_fields") else {}


@cache
def item_of(kind: Any) -> Any:
    """Give the type of a list's items, and None for anything else."""
    return get_args(kind)[0] if get_origin(kind) is list else None


@cache
def layout_of(kind: Any) -> Any:
    if item := item_of(kind):
        views = [("items", ctypes.POINTER(layout_of(item))), ("address", ctypes.c_size_t)]
        start = type("Start", (ctypes.Union,), {"_fields_": views})
        members = {"_anonymous_": ["start"], "_fields_": [("start", start)], "item_type": item}
        return type("NativeList", (NativeList,), members)
    if fields := fields_of(kind):
        layouts = [(name, layout_of(each)) for name, each in fields.items()]
        return type(kind.__name__, (ctypes.Structure,), {"_fields_": layouts})
    return _SCALARS.get(kind, ctypes.c_int64)  # or else it is an IntEnum


@cache
def size_of(kind: Any) -> int:
    return ctypes.sizeof(layout_of(kind))


@cache
def _owner_of(kind: Any) -> Any:
    return type(kind.__name__, (layout_of(kind),), {"__del__": lambda self: _free(kind, self)})


@cache
def _has_lists(kind: Any) -> bool:
    return bool(item_of(kind)) or any(map(_has_lists, fields_of(kind).values()))


def _native(kind: Any, value: Any) -> Any:
    if not fields_of(kind) or isinstance(value, tuple):  # ctypes takes a tuple for a structure
        return value
    native = layout_of(kind)()
    _fill(kind, native, value)
    return native


def _fill(kind: Any, native: Any, record: Any) -> None:
    values, records, lists = _parts(kind)
    for name in values:
        setattr(native, name, getattr(record, name))
    for name, each in records.items():
        _fill(each, getattr(native, name), getattr(record, name))
    for name in lists:
        getattr(native, name).extend(getattr(record, name))


def _free(kind: Any, native: Any) -> None:
    _, records, lists = _parts(kind)
    for name, each in records.items():
        _free(each, getattr(native, name))
    for name, item in lists.items():
        items = getattr(native, name)
        if _has_lists(item):
            for each in items:
                _free(item, each)
        _libc.free(items.address)


@cache
def _parts(kind: Any) -> tuple[list[str], dict[str, Any], dict[str, Any]]:
    """Give a record's fields that are values, those that are dataclasses, and its lists with their items' types."""
    records = {name: each for name, each in fields_of(kind).items() if is_dataclass(each)}
    lists = {name: item_of(each) for name, each in fields_of(kind).items() if item_of(each)}
    return [name for name in fields_of(kind) if name not in {*records, *lists}], records, lists
