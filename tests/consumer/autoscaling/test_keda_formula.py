"""Formulas as KEDA's language reads them. The results are those of expr 1.17.8."""

import subprocess
import sys

import pytest

from resource_consumer import ConfigError
from resource_consumer._autoscaling.keda.formula import Formula
from resource_consumer._autoscaling.keda.formula_translation import FormulaError

VALUES = {"a": 5.5, "b": 2, "edge": 0.35, "gone": None, "zero": 0}


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("(a + b) / 2", 3.75),
        ("a - b - 1", 2.5),
        ("7 / 2", 3.5),
        ("a / 3", 1.833),
        ("2 / 3", 0.666),
        ("-b ** 2", -4),
        ("2 ^ 3 ^ 2", 512),
        ("-int(a) % 3", -2),
        ("a >= 20 ? 4 : a > 5 ? 3 : 0", 3),
        ("a > 9 || b > 1 and not (a < 1) ? 1 : 0", 1),
        ("edge > 0.35 ? 1 : 0", 1),
        ("count([a, b, zero], {# > 1}) > 1 ? 5 : 0", 5),
        ("max(a, b) + min([a, b]) + mean(a, b) + sum([a, 1_000])", 1016.75),
        ("ceil(a) + floor(a) + round(-2.5) + abs(-b)", 10),
        ("1 + gone ?? b", 3),
        ("gone ?? gone ?? 4", 4),
        ("gone == nil ? 1 : gone", 1),
        ("gone ?? gone", None),
        ("gone ?? -1", -1),
        ("zero / zero", 0),
        ("gone != nil && gone > 1 ? 1 : 2", 2),
        ("min(zero ** -1, 3) + min(a ** 999, 4)", 7),
        ("(-a) ** 0.5", 0),
        ("min(ceil(a / zero), 5) + int(a / zero) % 3", 3),
        ("min(1 / -int(zero), 6)", 6),
        ("float(a +\n b)", 7.5),
    ],
)
def test_results(text, result):
    assert Formula(text, VALUES)(VALUES) == result


@pytest.mark.parametrize(
    "text", ["gone", "gone + 1", "max(gone, 1)", "min(gone) ?? 1", "gone > 1 ? 1 : 0", "count([gone + 1], {a > 1})"]
)
def test_a_nil_that_is_not_guarded_has_no_result(text):
    with pytest.raises(FormulaError):
        Formula(text, VALUES)(VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a +", "at its end"),
        ("let x = a; x", "not modelled, at 'x = a; x'"),
        ("__import__(a)", r"__import__\(\) is not modelled"),
        ("edges", "no trigger has the `name` edges: use edge"),
        ("a > 1", "true or false where a number belongs"),
        ("a > 0 ? a % 2 : 1", "% on a value that is not an int"),
        ("a ? 1 : 2", "a condition that is not true or false"),
        ("gone ?? b + 1", r"another operator after `\?\?`"),
        ("max(a > 1 ? [a] : [b])", "a list is modelled only as the argument"),
        ("sum(a)", "one value where a list belongs"),
        ("# + 1", "# outside count"),
        ("count([a], {count([b], {# > 1}) > 0})", "inside another"),
        ("-" * 300 + "a", "more than 250 parts"),
        ("a" + " " * 5000, "longer than 4000"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, message):
    with pytest.raises(ConfigError, match=message):
        Formula(text, VALUES)


def test_the_parser_is_imported_only_for_a_formula():
    code = "import sys, resource_consumer._scenario.reader; print('lark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
