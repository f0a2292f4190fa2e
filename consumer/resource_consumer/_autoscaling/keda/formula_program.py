"""A formula as a flat list of instructions, and the arithmetic of KEDA's language, expr, that runs them.

Every instruction runs, also on a branch that is not taken. So an error is a value, which a choice may leave aside.
"""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import NamedTuple

from ..._core.compilable import compilable
from ..._core.units import MAX_AMOUNT

_INT_LIMIT = 2.0**63
_ALL_WHOLE = 2.0**52  # no float from here on has a fraction
_LOG_OF_LARGEST_FLOAT = 709.7827


class Kind(IntEnum):
    INT = auto()
    FLOAT = auto()
    BOOL = auto()
    NIL = auto()
    # All after NIL are errors. With these, KEDA has no result.
    NIL_AS_NUMBER = auto()
    BOOL_AS_NUMBER = auto()
    NOT_A_CONDITION = auto()
    MIXED_COMPARISON = auto()
    BAD_REMAINDER = auto()
    STRAY_ELEMENT = auto()
    # With these, the model does not know KEDA's result.
    TOO_LARGE = auto()
    UNCONVERTED = auto()


class Value(NamedTuple):
    """True is 1, and nil and an error are NaN. An int is exact up to 2**53."""

    kind: Kind
    number: float


class Op(IntEnum):
    CHOOSE = auto()
    COALESCE = auto()
    THEN = auto()  # the second, unless the first is an error
    EQUAL = auto()
    # All after EQUAL take only numbers. These take two.
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    REMAINDER = auto()
    POWER = auto()
    MIN = auto()
    MAX = auto()
    LESS = auto()
    AT_MOST = auto()
    MORE = auto()
    AT_LEAST = auto()
    # All after AT_LEAST take one.
    PLUS = auto()
    MINUS = auto()
    ABS = auto()
    INT = auto()
    FLOAT = auto()
    CEIL = auto()
    FLOOR = auto()
    ROUND = auto()


class Instruction(NamedTuple):
    """All but `op` are places among a program's values. An operand that the `op` does not take repeats the first."""

    op: Op
    output: int
    first: int
    second: int
    third: int


@dataclass(slots=True)
class Program:
    """`values` begin with one for each of the `inputs`. The constants and the instructions' outputs follow."""

    inputs: list[float] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    output: int = 0
    may_be_nil: bool = False
    if_nil: float = math.nan
    is_converted: bool = True  # KEDA has wrapped it in float()
    is_stale: bool = True  # an input has changed since `result`
    result: Value = Value(Kind.NIL, math.nan)  # noqa: RUF009


def copy_program(program: Program) -> Program:
    return replace(program, inputs=[*program.inputs], values=[*program.values])


@compilable
def set_input(program: Program, index: int, number: float) -> None:
    """Set one input of the program. NaN is nil."""
    if number == program.inputs[index]:
        return
    program.inputs[index] = number
    program.is_stale = True
    if math.isnan(number):
        program.values[index] = Value(Kind.NIL, math.nan)
    else:
        # It has been a quantity, so 0.35 is 350 x 0.001, which is a little more.
        program.values[index] = Value(Kind.FLOAT, round(number * 1000) * 0.001)


@compilable
def result_of(program: Program) -> Value:
    """Give what KEDA serves for the inputs. Its number is NaN if that is nothing, and its kind then says why."""
    if program.is_stale:
        program.result = _as_served(program, evaluate(program))
        program.is_stale = False
    return program.result


@compilable
def evaluate(program: Program) -> Value:
    values = program.values
    for each in program.instructions:
        values[each.output] = _apply(each.op, values[each.first], values[each.second], values[each.third])
    return values[program.output]


@compilable
def _as_served(program: Program, result: Value) -> Value:
    if program.may_be_nil and result.kind == Kind.NIL:
        return result if math.isnan(program.if_nil) else Value(Kind.FLOAT, program.if_nil)
    if not program.is_converted and result.kind in (Kind.NIL, Kind.INT):
        return _error(Kind.UNCONVERTED)
    if result.kind > Kind.FLOAT:
        return _not_a_number(result)
    if result.number > MAX_AMOUNT:
        return _error(Kind.TOO_LARGE)
    if result.number >= -MAX_AMOUNT:
        return Value(Kind.FLOAT, int(result.number * 1000) / 1000)
    return Value(Kind.FLOAT, 0.0)  # NaN too calls for no pod


@compilable
def _apply(op: Op, first: Value, second: Value, third: Value) -> Value:
    if first.kind > Kind.NIL:
        return first
    if op == Op.CHOOSE:
        if first.kind != Kind.BOOL:
            return _error(Kind.NOT_A_CONDITION)
        return second if first.number else third
    if op == Op.COALESCE:
        return second if first.kind == Kind.NIL else first
    if op == Op.THEN or second.kind > Kind.NIL:
        return second
    if op == Op.EQUAL:
        return _equal(first, second)
    if first.kind > Kind.FLOAT:
        return _not_a_number(first)
    if second.kind > Kind.FLOAT:
        return _not_a_number(second)
    if op > Op.AT_LEAST:
        return _of_one_number(op, first)
    return _compare(op, first, second) if op >= Op.MIN else _calculate(op, first, second)


@compilable
def _equal(left: Value, right: Value) -> Value:
    if left.kind == Kind.NIL or right.kind == Kind.NIL:
        return _bool(left.kind == right.kind)
    if (left.kind == Kind.BOOL) != (right.kind == Kind.BOOL):
        return _error(Kind.MIXED_COMPARISON)
    return _bool(left.number == right.number)


@compilable
def _compare(op: Op, left: Value, right: Value) -> Value:
    if op == Op.MIN:
        return right if right.number < left.number else left
    if op == Op.MAX:
        return right if right.number > left.number else left
    if op == Op.LESS:
        return _bool(left.number < right.number)
    if op == Op.AT_MOST:
        return _bool(left.number <= right.number)
    if op == Op.MORE:
        return _bool(left.number > right.number)
    return _bool(left.number >= right.number)


@compilable
def _calculate(op: Op, left: Value, right: Value) -> Value:
    if op == Op.DIVIDE:
        return Value(Kind.FLOAT, _divide(left.number, right.number))
    if op == Op.POWER:
        return Value(Kind.FLOAT, _power(left.number, right.number))
    are_ints = left.kind == right.kind == Kind.INT
    if op == Op.ADD:
        number = left.number + right.number
    elif op == Op.SUBTRACT:
        number = left.number - right.number
    elif op == Op.MULTIPLY:
        number = left.number * right.number
    elif are_ints and right.number:
        number = math.copysign(abs(left.number) % abs(right.number), left.number)
    else:
        return _error(Kind.BAD_REMAINDER)
    return _int(number) if are_ints else Value(Kind.FLOAT, number)


@compilable
def _of_one_number(op: Op, value: Value) -> Value:
    number = value.number
    if op == Op.PLUS:
        return value
    if op == Op.MINUS:
        return Value(value.kind, 0 - number if value.kind == Kind.INT else -number)  # no int is -0.0
    if op == Op.ABS:
        return Value(value.kind, abs(number))
    if op == Op.INT:
        return _int(number)
    if op != Op.FLOAT and abs(number) < _ALL_WHOLE:
        number = math.copysign(float(_rounded(op, number)), number)
    return Value(Kind.FLOAT, number)


@compilable
def _rounded(op: Op, number: float) -> int:
    if op == Op.CEIL:
        return math.ceil(number)
    if op == Op.FLOOR:
        return math.floor(number)
    return math.floor(abs(number) + 0.5)


@compilable
def _divide(left: float, right: float) -> float:
    return left / right if right != 0 else left * math.copysign(math.inf, right)


@compilable
def _power(base: float, exponent: float) -> float:
    """Keep from `math.pow` all that makes it raise in Python, so that compiled code gives the same."""
    if math.isfinite(base) and math.isfinite(exponent):
        if base < 0 and exponent % 1:
            return math.nan
        if base == 0 and exponent < 0:
            return math.inf
        if base != 0 and exponent * math.log(abs(base)) > _LOG_OF_LARGEST_FLOAT:
            return math.inf
    return math.pow(base, exponent)


@compilable
def _int(number: float) -> Value:
    """Cut a number to an int, as Go's 64 bits hold it on amd64."""
    return Value(Kind.INT, float(int(number)) if abs(number) < _INT_LIMIT else -_INT_LIMIT)


@compilable
def _bool(holds: bool) -> Value:
    return Value(Kind.BOOL, 1.0 if holds else 0.0)


@compilable
def _not_a_number(value: Value) -> Value:
    if value.kind == Kind.NIL:
        return _error(Kind.NIL_AS_NUMBER)
    return _error(Kind.BOOL_AS_NUMBER) if value.kind == Kind.BOOL else value


@compilable
def _error(kind: Kind) -> Value:
    return Value(kind, math.nan)
