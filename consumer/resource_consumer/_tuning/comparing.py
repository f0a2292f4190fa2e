"""Several runs of one load, side by side: their scores, the settings that differ, and what that comes to."""

from collections.abc import Sequence

from .._core.comparison import Comparison, Table
from .._core.events import Result
from .candidates import Candidate
from .contrast import Contrast, contrast
from .costs import COST_NAMES
from .differences import differing_settings
from .wording import SCORE_NAMES, meaning_rows, show_score, show_score_of

_WITH_NOISE = "overloaded_seconds", "unserved", "longest_wait_seconds", *COST_NAMES
_GATE = {Result.FAILED: "Failed", Result.INCONCLUSIVE: "Inconclusive", Result.PASSED: "Passed"}  # the worst first


def compare(candidates: Sequence[Candidate], notes: Sequence[str], *, is_gate: bool) -> Comparison:
    """Compare each candidate with the first."""
    first, *others = candidates
    heading = "", *(each.name for each in candidates)
    rows = [
        (title, *(_figure(each, key) for each in candidates))
        for key, title in SCORE_NAMES.items()
        if any(getattr(each.scores, key) is not None for each in candidates)
    ]
    tables = [Table("Scores", [heading, *rows, ("result", *(each.verdict for each in candidates))])]
    brief = [Table("Figures", [heading, *meaning_rows([each.scores for each in candidates])])]
    if differing := differing_settings([each.scenario for each in candidates]):
        tables.append(Table("Settings that differ", [heading, *differing]))
        brief.insert(0, Table("What changed", [heading, *differing]))
    contrasts = [contrast(each, first) for each in others]
    worst = min(contrasts, key=lambda each: [*_GATE].index(each.result))
    return Comparison(
        verdict=_verdict(worst, is_gate=is_gate) if is_gate or len(others) == 1 else f"{len(candidates)} candidates",
        conclusion=[f"{each.sentence[0].upper()}{each.sentence[1:]}." for each in contrasts],
        tables=tables,
        brief_tables=brief,
        notes=[*notes, _describe_noise(candidates)],
        gate=worst.result if is_gate else None,
    )


def _verdict(worst: Contrast, *, is_gate: bool) -> str:
    return f"{_GATE[worst.result]}: {worst.summary}" if is_gate else worst.summary.capitalize()


def _figure(candidate: Candidate, key: str) -> str:
    figure = show_score_of(candidate.scores, key)
    if candidate.scores.is_unknown(key):
        return figure
    noise = float(f"{candidate.noise(key):.2g}") if key in _WITH_NOISE else 0
    return f"{figure} ± {show_score(key, noise)}" if noise else figure


def _describe_noise(candidates: Sequence[Candidate]) -> str:
    seeds = sorted({len(each.by_seed) for each in candidates if each.by_seed})
    if not seeds:
        return "records have no known noise"
    runs = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else seeds[0]
    return f"a prediction's figures are of its typical run, and ± is the standard deviation over {runs} seeded runs"
