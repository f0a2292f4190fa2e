"""From a formula's tree to its program. Lists, `count()` and logic are written out as plainer instructions."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._errors import ConfigError
from .formula_program import Instruction, Kind, Op, Program, Value

if TYPE_CHECKING:
    from lark import Tree

Node: TypeAlias = "Tree[Any]"

CONSTANTS = {"nil": Value(Kind.NIL, math.nan), "true": Value(Kind.BOOL, 1.0), "false": Value(Kind.BOOL, 0.0)}
_OPERATORS = {
    "==": Op.EQUAL,
    "+": Op.ADD,
    "-": Op.SUBTRACT,
    "*": Op.MULTIPLY,
    "/": Op.DIVIDE,
    "%": Op.REMAINDER,
    "**": Op.POWER,
    "^": Op.POWER,
    "<": Op.LESS,
    "<=": Op.AT_MOST,
    ">": Op.MORE,
    ">=": Op.AT_LEAST,
}
_OF_ONE_NUMBER = {
    "abs": Op.ABS,
    "ceil": Op.CEIL,
    "floor": Op.FLOOR,
    "round": Op.ROUND,
    "int": Op.INT,
    "float": Op.FLOAT,
}
FUNCTIONS = (*_OF_ONE_NUMBER, "min", "max", "mean", "sum", "count")


class FormulaError(Exception):
    """The formula has no result for these values, such as a sum with nil."""


def translate(tree: Node, names: Sequence[str], element: Value) -> Program:
    """Make a program whose inputs are those names, all nil so far. `element` is what # is outside count()."""
    writer = _Writer(names)
    writer.program.output = writer.write(tree, writer.place(element))
    return writer.program


class _Writer:
    """Each method adds to the program, and gives the place of the value that it has added."""

    def __init__(self, names: Sequence[str]) -> None:
        self.program = Program(inputs=[math.nan] * len(names))
        self._named = {name: self.place(CONSTANTS["nil"]) for name in names}
        self._named |= {name: self.place(value) for name, value in CONSTANTS.items()}

    def place(self, value: Value) -> int:
        self.program.values.append(value)
        return len(self.program.values) - 1

    def write(self, node: Node, element: int) -> int:
        write = partial(self.write, element=element)
        children: list[Any] = node.children
        match node.data, children:
            case "number", [text]:
                digits = text.replace("_", "")
                return self.place(Value(Kind.INT if digits.isdigit() else Kind.FLOAT, float(digits)))
            case "name", [name]:
                return self._named[name]
            case "element", _:
                return element
            case "choice", [condition, then, otherwise]:
                return self._emit(Op.CHOOSE, write(condition), write(then), write(otherwise))
            case "either", [left, right]:
                return self._emit(Op.CHOOSE, write(left), self._named["true"], self._truth(write(right)))
            case "both", [left, right]:
                return self._emit(Op.CHOOSE, write(left), self._truth(write(right)), self._named["false"])
            case "negation", [operand]:
                return self._negation(write(operand))
            case "coalesce", [left, right]:
                return self._emit(Op.COALESCE, write(left), write(right))
            case "signed", [sign, operand]:
                return self._emit(Op.MINUS if sign == "-" else Op.PLUS, write(operand))
            case "binary", [left, "!=", right]:
                return self._negation(self._emit(Op.EQUAL, write(left), write(right)))
            case "binary", [left, symbol, right]:
                return self._emit(_OPERATORS[symbol], write(left), write(right))
            case "count", [items, predicate]:
                return self._count([write(item) for item in _list(items)], predicate)
            case "call", [name, *arguments]:
                return self._call(name, [write(each) for each in _operands(name, arguments)])
            case "array", _:
                raise ConfigError("a list is modelled only as the argument of min, max, mean, sum or count: move it")
        return write(children[0])  # a group

    def _call(self, name: str, operands: list[int]) -> int:
        if name in _OF_ONE_NUMBER:
            return self._emit(_OF_ONE_NUMBER[name], *operands)
        if name == "sum":
            return self._sum(Kind.INT, operands)
        if name == "mean":
            count = self.place(Value(Kind.INT, float(len(operands))))
            return self._emit(Op.DIVIDE, self._sum(Kind.FLOAT, operands), count)
        # The first meets itself, so that a lone operand has to be a number too.
        return reduce(partial(self._emit, Op.MIN if name == "min" else Op.MAX), operands, operands[0])

    def _count(self, items: list[int], predicate: Node) -> int:
        # An item's error counts even if the predicate does not look at it.
        conditions = [self._emit(Op.THEN, item, self.write(predicate, item)) for item in items]
        one = self.place(Value(Kind.INT, 1.0))
        zero = self.place(Value(Kind.INT, 0.0))
        return self._sum(Kind.INT, [self._emit(Op.CHOOSE, condition, one, zero) for condition in conditions])

    def _sum(self, kind: Kind, operands: list[int]) -> int:
        return reduce(partial(self._emit, Op.ADD), operands, self.place(Value(kind, 0.0)))

    def _truth(self, condition: int) -> int:
        return self._emit(Op.CHOOSE, condition, self._named["true"], self._named["false"])

    def _negation(self, condition: int) -> int:
        return self._emit(Op.CHOOSE, condition, self._named["false"], self._named["true"])

    def _emit(self, op: Op, first: int, *others: int) -> int:
        second, third, *_ = (*others, first, first)
        output = self.place(CONSTANTS["nil"])
        self.program.instructions.append(Instruction(op, output, first, second, third))
        return output


def _operands(function: str, arguments: list[Node]) -> list[Node]:
    if function in ("min", "max", "mean"):
        return [item for each in arguments for item in items_of(each) or [each]]
    if len(arguments) > 1:
        raise FormulaError("too many arguments")
    return _list(arguments[0]) if function == "sum" else arguments


def _list(node: Node) -> list[Node]:
    if items := items_of(node):
        return items
    raise FormulaError("one value where a list belongs")


def items_of(node: Node) -> list[Node]:
    """Give the items of a list, also of one in parentheses. Anything else has none."""
    if node.data == "group":
        return items_of(node.children[0])
    return node.children if node.data == "array" else []
