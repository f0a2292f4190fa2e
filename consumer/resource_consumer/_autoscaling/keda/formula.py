"""The formula of `scalingModifiers`: the part of KEDA's language, expr, that is modelled, and what KEDA refuses."""

import math
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING

from ..._core.absent import nan_if_none, none_if_nan
from ..._core.units import format_amount
from ..._errors import ConfigError
from .formula_program import Kind, Program, Value, copy_program, evaluate, result_of, set_input
from .formula_translation import CONSTANTS, FUNCTIONS, FormulaError, Node, items_of, translate

if TYPE_CHECKING:
    from lark import Lark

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
_ERRORS = {
    Kind.NIL_AS_NUMBER: "nil where a number belongs",
    Kind.BOOL_AS_NUMBER: "true or false where a number belongs",
    Kind.NOT_A_CONDITION: "a condition that is not true or false",
    Kind.MIXED_COMPARISON: "a comparison of true or false with a number",
    Kind.BAD_REMAINDER: "% on a value that is not an int(), or by zero",
    Kind.STRAY_ELEMENT: "# outside count()",
}
_TRIAL = -1.0  # KEDA tries a formula with this for each trigger


class Formula:
    """`triggers` are the names that it may use, and `names` those that it does, in the order of its inputs."""

    def __init__(self, text: str, triggers: Collection[str], if_nil: float | None = None) -> None:
        self.text = " ".join(text.split())
        tree = _parse(text)
        self.names = sorted({str(node.children[0]) for node in tree.find_data("name")} - CONSTANTS.keys())
        if unknown := set(self.names) - set(triggers):
            name = min(unknown)
            near = get_close_matches(name, triggers, 1) or sorted(triggers)
            raise ConfigError(
                f"no trigger has the `name` {name}: use {', '.join(near) or 'one'}. A name with a hyphen cannot be used"
            )
        try:
            for node in tree.iter_subtrees():
                self._check(node)
            self._program = translate(tree, self.names, element=Value(Kind.STRAY_ELEMENT, math.nan))
            self._program.may_be_nil = "??" in text
            self._program.if_nil = nan_if_none(if_nil)
            self._program.is_converted = self._program.may_be_nil or not text.startswith("float(")
            _raise_error(result_of(_on_trial(self.program())))
        except FormulaError as error:
            raise ConfigError(f"KEDA would refuse the formula, which has {error}: mend it") from None

    def program(self) -> Program:
        """Give a copy for the caller to run."""
        return copy_program(self._program)

    def __call__(self, values: Mapping[str, float | None]) -> float | None:
        """Give the result in whole thousandths, as KEDA serves it. None is nil, among the values too."""
        program = self.program()
        for index, name in enumerate(self.names):
            set_input(program, index, nan_if_none(values[name]))
        result = result_of(program)
        _raise_error(result)
        if result.kind == Kind.TOO_LARGE:
            given = ", ".join(f"{name} is {format_amount('', values[name] or 0)}" for name in self.names)
            raise ConfigError(
                f"the formula gives {program.values[program.output].number:g} where {given}, and what KEDA makes of "
                "that depends on its processor: guard the division, as in a / max(b, 1), or give other values"
            )
        return none_if_nan(result.number)

    def _check(self, node: Node) -> None:
        """Refuse a part whose own parts have passed. Trying each by itself stands for KEDA's check of types."""
        if node.data == "call" and node.children[0] not in FUNCTIONS:
            raise ConfigError(f"{node.children[0]}() is not modelled: use {', '.join(FUNCTIONS)}")
        if node.data == "count" and len([*node.find_data("count")]) > 1:
            raise ConfigError("a count() inside another is not modelled: write it out")
        if node.data in ("binary", "either", "both") and node.children[0].data == "coalesce":
            raise FormulaError("another operator after `??`, without parentheses")
        if not items_of(node):  # a list is tried with its function
            _raise_error(self._try(node))
        if node.data in ("either", "both") and self._try(node.children[1]).kind != Kind.BOOL:
            raise FormulaError(_ERRORS[Kind.NOT_A_CONDITION])  # the left side may have hidden it

    def _try(self, node: Node) -> Value:
        return evaluate(_on_trial(translate(node, self.names, element=Value(Kind.FLOAT, _TRIAL))))


def _on_trial(program: Program) -> Program:
    for index in range(len(program.inputs)):
        set_input(program, index, _TRIAL)
    return program


def _raise_error(value: Value) -> None:
    if value.kind in _ERRORS:
        raise FormulaError(_ERRORS[value.kind])
    if value.kind == Kind.UNCONVERTED:
        raise ConfigError("KEDA does not convert the result of a formula that begins with float(: put it in ( )")


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr")


def _parse(text: str) -> Node:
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
            f"comparisons, logic, `? :`, `??`, and {', '.join(FUNCTIONS)}"
        ) from None
    if len([*tree.iter_subtrees()]) > MAX_NODES:
        raise ConfigError(f"the formula has more than {MAX_NODES} parts: shorten it")
    return tree
