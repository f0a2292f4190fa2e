"""The formula of `scalingModifiers`: the arithmetic and logic of KEDA's language, expr, with its rules for types."""

import math
import operator
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._core.units import MAX_AMOUNT, format_amount
from ..._errors import ConfigError

if TYPE_CHECKING:
    from lark import Lark, Tree

MAX_LENGTH = 4000
MAX_NODES = 250

# From the loosest to the tightest. expr takes no other operator after `??` without parentheses.
_GRAMMAR = r"""
?start: either | either "?" start ":" start -> choice
?either: both | either ("||" | "or") both -> either
?both: comparison | both ("&&" | "and") comparison -> both
?comparison: sum | sum COMPARE sum -> binary
?sum: negation | sum (PLUS | MINUS) negation -> binary
?negation: product | ("!" | "not") negation -> negation
?product: signed | product TIMES signed -> binary
?signed: power | (PLUS | MINUS) signed -> signed
?power: coalesce | atom POWER signed -> binary
?coalesce: atom | coalesce "??" (atom | negative) -> coalesce
negative: MINUS atom -> signed
?atom: NUMBER -> number | NAME -> name | "#" -> element | "(" start ")" -> group
    | "[" start ("," start)* "]" -> array | NAME "(" start ("," start)* ")" -> call
    | "count" "(" start "," ("{" start "}" | start) ")" -> count
COMPARE: "==" | "!=" | "<=" | ">=" | "<" | ">"
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/" | "%"
POWER.2: "**" | "^"
NUMBER: /([0-9][0-9_]{0,17}(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?/
NAME: /[a-zA-Z_][a-zA-Z0-9_]*/
%ignore /\s+/
"""
_CONSTANTS = {"nil": None, "true": True, "false": False}
_ELEMENT = "#"

_Node: TypeAlias = "Tree[Any]"


class FormulaError(Exception):
    """The formula has no result for these values, such as a sum with nil."""


class Formula:
    """`triggers` are the names that it may use, and `names` those that it does."""

    def __init__(self, text: str, triggers: Collection[str]) -> None:
        self.text = " ".join(text.split())
        self._tree = _parse(text)
        self._is_unconverted = text.startswith("float(")  # KEDA wraps any other in that
        nodes = [*self._tree.iter_subtrees()]
        self.names = {str(node.children[0]) for node in nodes if node.data == "name"} - _CONSTANTS.keys()
        for name in sorted(self.names - {*triggers}):
            near = get_close_matches(name, triggers, 1) or sorted(triggers)
            raise ConfigError(
                f"no trigger has the `name` {name}: use {', '.join(near) or 'one'}. A name with a hyphen cannot be used"
            )
        # KEDA tries the formula on these values. Trying each part too stands for its check of types.
        trial = dict.fromkeys([*self.names, _ELEMENT], -1.0)
        try:
            for node in nodes:
                _check(node)
                _evaluate(node, trial)
                if node.data in ("either", "both"):  # whose right side a trial may skip
                    _truth(_evaluate(node.children[1], trial))
            self._result(dict.fromkeys(self.names, -1.0))
        except FormulaError as error:
            raise ConfigError(f"KEDA would refuse the formula, which has {error}: mend it") from None

    def __call__(self, values: Mapping[str, float | None]) -> float | None:
        """Give the result in whole thousandths, as KEDA serves it. None is nil, among the values too."""
        # A value has been a quantity, so 0.35 is 350 x 0.001, which is a little more.
        scope = {name: None if value is None else round(value * 1000) * 0.001 for name, value in values.items()}
        result = self._result(scope)
        if result is None:
            return None
        if result > MAX_AMOUNT:
            given = ", ".join(f"{name} is {format_amount('', values[name] or 0)}" for name in sorted(self.names))
            raise ConfigError(
                f"the formula gives {result:g} where {given}, and what KEDA makes of that depends on its processor: "
                "guard the division, as in a / max(b, 1), or give other values"
            )
        return math.trunc(result * 1000) / 1000 if result >= -MAX_AMOUNT else 0.0  # NaN too calls for no pod

    def _result(self, values: Mapping[str, float | None]) -> float | None:
        result = _evaluate(self._tree, values)
        if "??" in self.text:
            return None if result is None else _float(result)
        if self._is_unconverted and (result is None or type(result) is int):
            raise ConfigError("KEDA does not convert the result of a formula that begins with float(: put it in ( )")
        return _float(result)


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr")


def _parse(text: str) -> _Node:
    from lark import UnexpectedInput

    if len(text) > MAX_LENGTH:
        raise ConfigError(f"the formula is longer than {MAX_LENGTH} characters: shorten it")
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        is_at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        where = "its end" if is_at_end else repr(text[error.pos_in_stream :][:30])
        raise ConfigError(
            f"the formula is wrong, or not modelled, at {where}: use numbers, triggers' names, arithmetic, "
            f"comparisons, logic, `? :`, `??`, and {', '.join([*_FUNCTIONS, 'count'])}"
        ) from None
    if len([*tree.iter_subtrees()]) > MAX_NODES:
        raise ConfigError(f"the formula has more than {MAX_NODES} parts: shorten it")
    return tree


def _check(node: _Node) -> None:
    if node.data == "call" and node.children[0] not in _FUNCTIONS:
        raise ConfigError(f"{node.children[0]}() is not modelled: use {', '.join([*_FUNCTIONS, 'count'])}")
    if node.data == "count" and len([*node.find_data("count")]) > 1:
        raise ConfigError("a count() inside another is not modelled: write it out")
    if node.data in ("binary", "either", "both") and node.children[0].data == "coalesce":
        raise FormulaError("another operator after `??`, without parentheses")


def _evaluate(node: _Node, scope: Mapping[str, Any]) -> Any:
    children: list[Any] = node.children
    match node.data, children:
        case "number", [text]:
            return int(text.replace("_", "")) if text.replace("_", "").isdigit() else float(text.replace("_", ""))
        case "name", [name]:
            return _CONSTANTS[name] if name in _CONSTANTS else scope[name]
        case "element", _:
            if _ELEMENT not in scope:
                raise FormulaError("# outside count()")
            return scope[_ELEMENT]
        case "choice", [condition, then, otherwise]:
            return _evaluate(then if _truth(_evaluate(condition, scope)) else otherwise, scope)
        case "either", [left, right]:
            return _truth(_evaluate(left, scope)) or _truth(_evaluate(right, scope))
        case "both", [left, right]:
            return _truth(_evaluate(left, scope)) and _truth(_evaluate(right, scope))
        case "negation", [operand]:
            return not _truth(_evaluate(operand, scope))
        case "coalesce", [left, right]:
            value = _evaluate(left, scope)
            return _evaluate(right, scope) if value is None else value
        case "signed", [sign, operand]:
            return _number(_evaluate(operand, scope)) * (-1 if sign == "-" else 1)
        case "binary", [left, symbol, right]:
            return _apply(symbol, _evaluate(left, scope), _evaluate(right, scope))
        case "array", items:
            return [_evaluate(item, scope) for item in items]
        case "count", [items, predicate]:
            return sum(
                _truth(_evaluate(predicate, {**scope, _ELEMENT: each})) for each in _array(_evaluate(items, scope))
            )
        case "call", [name, *arguments]:
            return _FUNCTIONS[name]([_evaluate(each, scope) for each in arguments])
    return _evaluate(node.children[0], scope)  # a group


def _apply(symbol: str, left: Any, right: Any) -> Any:
    if symbol in ("==", "!="):
        if None not in (left, right) and isinstance(left, bool) != isinstance(right, bool):
            raise FormulaError("a comparison of true or false with a number")
        return (left == right) == (symbol == "==")
    result = _OPERATORS[symbol](_number(left), _number(right))
    return _whole(result) if type(result) is int else result


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _remainder(left: float, right: float) -> int:
    if not (isinstance(left, int) and isinstance(right, int) and right):
        raise FormulaError("% on a value that is not an int(), or by zero")
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError) as error:
        return math.nan if base and isinstance(error, ValueError) else math.inf


def _number(value: Any) -> Any:
    if type(value) not in (int, float):
        found = "nil" if value is None else "a list" if isinstance(value, list) else "true or false"
        raise FormulaError(f"{found} where a number belongs")
    return value


def _float(value: Any) -> float:
    return float(_number(value))


def _whole(value: float) -> int:
    """As Go's 64 bits hold it on amd64."""
    return int(value) if abs(value) < 2**63 else -(2**63)


def _truth(value: Any) -> bool:
    if not isinstance(value, bool):
        raise FormulaError("a condition that is not true or false")
    return value


def _array(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise FormulaError("one value where a list belongs")
    return value


def _only(arguments: list[Any]) -> Any:
    if len(arguments) != 1:
        raise FormulaError("too many arguments")
    return arguments[0]


def _numbers(arguments: list[Any]) -> list[Any]:
    return [_number(item) for each in arguments for item in (each if isinstance(each, list) else [each])]


def _rounding(to_whole: Callable[[float], float]) -> Callable[[list[Any]], float]:
    def rounded(arguments: list[Any]) -> float:
        value = _float(_only(arguments))
        return math.copysign(to_whole(value), value) if math.isfinite(value) else value

    return rounded


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": _remainder,
    "**": _power,
    "^": _power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FUNCTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "abs": lambda arguments: abs(_number(_only(arguments))),
    "ceil": _rounding(math.ceil),
    "floor": _rounding(math.floor),
    "round": _rounding(lambda value: math.floor(abs(value) + 0.5)),
    "int": lambda arguments: _whole(_number(_only(arguments))),
    "float": lambda arguments: _float(_only(arguments)),
    "min": lambda arguments: min(_numbers(arguments)),
    "max": lambda arguments: max(_numbers(arguments)),
    "mean": lambda arguments: sum(map(float, _numbers(arguments))) / len(_numbers(arguments)),
    "sum": lambda arguments: sum(map(_number, _array(_only(arguments)))),
}
