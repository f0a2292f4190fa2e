import pytest

from tests.benchmarks._figure import Figure, Limit


@pytest.mark.parametrize(
    ("is_met", "limit", "fails", "words"),
    [
        (True, Limit("x4", False, "it is slow"), False, "met: x3"),
        (False, None, True, "MISSED: x3"),
        (False, Limit("x4", True, "it is slow"), False, "missed: x3; within its limit (x4), since it is slow"),
        (False, Limit("x4", False, "it is slow"), True, "MISSED: x3, and its limit (x4)"),
    ],
)
def test_a_missed_goal_is_always_told_and_passes_only_within_a_stated_limit(is_met, limit, fails, words):
    figure = Figure("a week", "3.5s", "x3", is_met, limit)
    assert (figure.fails, str(figure).endswith(words)) == (fails, True)
