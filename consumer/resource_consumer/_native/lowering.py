"""Teaches numba the records and lists of `memory`.

Its own containers need numpy or its runtime, count references at every call, and are slow to reach from Python.
Here a dataclass or a list is a bare address, and a `NamedTuple` is a value.
"""

import copy
import operator
from dataclasses import is_dataclass
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing import templates

from .memory import (
    CAPACITY_OFFSET,
    ITEMS_OFFSET,
    LENGTH_OFFSET,
    REALLOC_ADDRESS,
    fields_of,
    item_of,
    layout_of,
    size_of,
)

_ADDRESS = ir.IntType(8).as_pointer()
_INT = ir.IntType(64)
_REALLOC = "resource_consumer_realloc"
_SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}


class Record(types.Type):
    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(f"{kind.__module__}.{kind.__name__}")


class List(types.SimpleIterableType):
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"list of {type_of(item)}", Cursor(f"cursor over {type_of(item)}", item))


class Cursor(types.SimpleIteratorType):
    def __init__(self, name: str, item: Any) -> None:
        self.item = item
        super().__init__(name, type_of(item))


@cache
def type_of(kind: Any) -> Any:
    if item_of(kind):
        return List(item_of(kind))
    if is_dataclass(kind):
        return Record(kind)
    if fields_of(kind):
        return types.BaseTuple.from_types([*map(type_of, fields_of(kind).values())], kind)
    return _SCALARS.get(kind) or types.IntEnumMember(kind, types.int64)


def record_at(kind: Any) -> Any:
    """Make the compiled function that takes an address for a record of this kind."""

    def typer(_: Any, address: Any) -> Any:
        return type_of(kind)(address), lambda context, builder, _, args: builder.inttoptr(args[0], _ADDRESS)

    return extending.intrinsic(typer)


def _load(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    if item_of(kind) or is_dataclass(kind):
        return address
    if fields := fields_of(kind):
        parts = [_load(context, builder, each, _field(builder, kind, name, address)) for name, each in fields.items()]
        return context.make_tuple(builder, type_of(kind), parts)
    pointer = builder.bitcast(address, context.get_data_type(type_of(kind)).as_pointer())
    return context.unpack_value(builder, type_of(kind), pointer)


def _store(context: Any, builder: Any, kind: Any, address: Any, value: Any, given: Any) -> None:
    if isinstance(given, Record):
        cgutils.raw_memmove(builder, address, value, _INT(1), size_of(kind))
    elif fields := fields_of(kind):
        for index, (name, each) in enumerate(fields.items()):
            part = builder.extract_value(value, index)
            _store(context, builder, each, _field(builder, kind, name, address), part, given[index])
    else:
        pointer = builder.bitcast(address, context.get_data_type(type_of(kind)).as_pointer())
        context.pack_value(builder, type_of(kind), context.cast(builder, value, given, type_of(kind)), pointer)


def _field(builder: Any, kind: Any, name: str, address: Any) -> Any:
    return builder.gep(address, [_INT(getattr(layout_of(kind), name).offset)])


def _length(builder: Any, header: Any) -> Any:
    return cgutils.pointer_add(builder, header, LENGTH_OFFSET, _INT.as_pointer())


def _items(builder: Any, header: Any) -> Any:
    return builder.bitcast(builder.gep(header, [_INT(ITEMS_OFFSET)]), _ADDRESS.as_pointer())


def _item(builder: Any, item: Any, header: Any, index: Any) -> Any:
    return builder.gep(builder.load(_items(builder, header)), [builder.mul(index, _INT(size_of(item)))])


def _from_either_end(builder: Any, header: Any, index: Any) -> Any:
    from_the_end = builder.add(index, builder.load(_length(builder, header)))
    return builder.select(builder.icmp_signed("<", index, _INT(0)), from_the_end, index)


def _get_field(context: Any, builder: Any, record: Record, address: Any, name: str) -> Any:
    return _load(context, builder, fields_of(record.kind)[name], _field(builder, record.kind, name, address))


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    record, given = signature.args
    _store(context, builder, fields_of(record.kind)[name], _field(builder, record.kind, name, args[0]), args[1], given)


def _copy(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Copy to the stack, from where `append` takes it."""
    kind = signature.return_type.kind
    twin = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(_INT, size_of(kind) // 8 + 1)), _ADDRESS)
    _store(context, builder, kind, twin, args[0], signature.return_type)
    return twin


def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_length(builder, args[0]))


def _bool(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.icmp_signed("!=", _len(context, builder, signature, args), _INT(0))


def _not(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.not_(_bool(context, builder, signature, args))


def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    item = signature.args[0].item
    return _load(context, builder, item, _item(builder, item, args[0], _from_either_end(builder, *args)))


def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    item = signature.args[0].item
    address = _item(builder, item, args[0], _from_either_end(builder, *args[:2]))
    _store(context, builder, item, address, args[2], signature.args[2])


def _delete_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    item = signature.args[0].item
    header = args[0]
    index = _from_either_end(builder, *args)
    length = builder.sub(_len(context, builder, signature, args), _INT(1))
    builder.store(length, _length(builder, header))
    with builder.if_then(builder.icmp_signed("<", index, length)):
        gap, rest = (_item(builder, item, header, builder.add(index, _INT(step))) for step in (0, 1))
        cgutils.raw_memmove(builder, gap, rest, builder.sub(length, index), size_of(item))


def _append(context: Any, builder: Any, signature: Any, args: Any) -> None:
    item = signature.args[0].item
    header = args[0]
    length = _len(context, builder, signature, args)
    capacity = cgutils.pointer_add(builder, header, CAPACITY_OFFSET, _INT.as_pointer())
    with builder.if_then(builder.icmp_signed("==", length, builder.load(capacity)), likely=False):
        larger = builder.add(builder.mul(length, _INT(2)), _INT(8))
        realloc = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_ADDRESS, [_ADDRESS, _INT]), _REALLOC)
        items = _items(builder, header)
        builder.store(builder.call(realloc, [builder.load(items), builder.mul(larger, _INT(size_of(item)))]), items)
        builder.store(larger, capacity)
    _store(context, builder, item, _item(builder, item, header, length), args[1], signature.args[1])
    builder.store(builder.add(length, _INT(1)), _length(builder, header))


def _clear(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(_INT(0), _length(builder, args[0]))


def _iterate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    cursor = context.make_helper(builder, signature.return_type)
    cursor.header = args[0]
    cursor.index = cgutils.alloca_once_value(builder, _INT(0))
    return cursor._getvalue()


def _next(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    item = signature.args[0].item
    cursor = context.make_helper(builder, signature.args[0], args[0])
    index = builder.load(cursor.index)
    has_more = builder.icmp_signed("<", index, builder.load(_length(builder, cursor.header)))
    result.set_valid(has_more)
    with builder.if_then(has_more):
        result.yield_(_load(context, builder, item, _item(builder, item, cursor.header, index)))
        builder.store(builder.add(index, _INT(1)), cursor.index)


def _define(operation: Any, lower: Any, subject: type, others: int, result: Any) -> None:
    """Define an operation on a `subject` and that many other arguments. `result` gives its type from the subject's."""

    class Typing(templates.AbstractTemplate):
        key = operation

        def generic(self, args: Any, keywords: Any) -> Any:
            if len(args) == others + 1 and isinstance(args[0], subject):
                return templates.signature(result(args[0]), *map(types.unliteral, args))
            return None

    templates.infer_global(operation)(Typing)
    extending.lower_builtin(operation, subject, *[types.Any] * others)(lower)


@extending.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = Record

    def generic_resolve(self, record: Record, name: str) -> Any:
        return type_of(fields_of(record.kind)[name])


@extending.infer_getattr
class _Methods(templates.AttributeTemplate):
    key = List

    def generic_resolve(self, items: List, name: str) -> Any:
        class Method(templates.AbstractTemplate):
            key = f"native.{name}"

            def generic(self, args: Any, keywords: Any) -> Any:
                return templates.signature(types.none, *args, recvr=items)

        return types.BoundFunction(Method, items)


@extending.register_model(Cursor)
class _CursorModel(extending.models.StructModel):
    def __init__(self, manager: Any, cursor: Cursor) -> None:
        super().__init__(manager, cursor, [("header", types.voidptr), ("index", types.EphemeralPointer(types.int64))])


binding.add_symbol(_REALLOC, REALLOC_ADDRESS)
extending.register_model(Record)(extending.models.OpaqueModel)
extending.register_model(List)(extending.models.OpaqueModel)
extending.lower_getattr_generic(Record)(_get_field)
extending.lower_setattr_generic(Record)(_set_field)
extending.lower_builtin("native.append", List, types.Any)(_append)
extending.lower_builtin("native.clear", List)(_clear)
extending.lower_builtin("getiter", List)(_iterate)
extending.lower_builtin("iternext", Cursor)(iternext_impl(RefType.UNTRACKED)(_next))
_define(copy.copy, _copy, Record, 0, lambda record: record)
_define(len, _len, List, 0, lambda _: types.int64)
_define(bool, _bool, List, 0, lambda _: types.boolean)
_define(operator.not_, _not, List, 0, lambda _: types.boolean)
_define(operator.getitem, _get_item, List, 1, lambda items: type_of(items.item))
_define(operator.setitem, _set_item, List, 2, lambda _: types.none)
_define(operator.delitem, _delete_item, List, 1, lambda _: types.none)
