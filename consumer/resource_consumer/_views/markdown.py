"""A short summary for a pull request. Whatever comes from a user's files stays text in it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from .._core.comparison import Comparison, Table
from .._core.events import Result
from .._core.scan import ScannedWorkload
from .reactions import describe_path
from .scan import details, headline, overview
from .scores import EPISODES_SHOWN, describe_overload, score_parts
from .summary import Summary
from .text import one_line

MARKER = "<!-- resource-consumer -->"
_MOST_ROWS = 30
_MOST_CHARACTERS = 1000  # of one text
# GitHub makes links of these, whatever is escaped in them. A time's minutes are no emoji.
_LINKED = re.compile(r"@|#[0-9]|://|www\.|GH-[0-9]|:(?![0-9]{2}:)[a-z0-9_+-]+:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]|~$#&<>]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_PREDICTED = "These figures are a model's prediction. Nothing ran."


def comparison_markdown(title: str, comparison: Comparison, *, is_predicted: bool) -> str:
    blocks = [*map(_text, comparison.conclusion), *map(_table, comparison.brief_tables)]
    notes = [_PREDICTED, *comparison.notes] if is_predicted else comparison.notes
    return _page(title, comparison.verdict, [*blocks, *_warnings(comparison.warnings), _details(notes)])


def run_markdown(summary: Summary) -> str:
    ended = summary.ended
    message = ended.message if ended else "The record stops before the run's end."
    blocks = [*map(_text, message.splitlines()[:_MOST_ROWS])]
    if summary.steps:
        rows = [
            (step.started.name, summary.describe_load(step), describe_path(step), result)
            for step, result in zip(summary.steps, summary.shown_results(), strict=True)
        ]
        if len(rows) > _MOST_ROWS:
            rows.sort(key=lambda row: row[-1] == Result.PASSED)
        blocks.append(_table(Table("Steps", [("step", "load", "pods", "result"), *rows])))
    if summary.ticks and summary.asks_for_scores:
        scores = [", ".join(filter(None, parts)) for parts in score_parts(summary.keeper.scores())]
        worst = [describe_overload(each, summary.calendar) for each in summary.keeper.overloads()[:EPISODES_SHOWN]]
        blocks += ["**Scores**", _list([*scores, *worst])]
    blocks += _warnings([*summary.warnings])
    if summary.predicted:
        blocks.append(_PREDICTED)
    name = summary.started.name if summary.started else ""
    return _page(name or "Autoscaler test", ended.result.capitalize() if ended else "Incomplete", blocks)


def scan_markdown(title: str, workloads: Sequence[ScannedWorkload]) -> str:
    blocks = [_text(" ".join(headline(workloads))), _table(overview(workloads))]
    for each in workloads[:_MOST_ROWS]:
        if lines := [*details(each)]:
            blocks += [f"#### {_text(each.full_name)}", _list(lines)]
    verdict = "An autoscaler cannot work" if any(each.cannot_work for each in workloads) else "Scanned"
    return _page(title, verdict, blocks)


def no_verdict_markdown(why: str) -> str:
    return _page("Autoscaler test", "No verdict", [*map(_text, why.splitlines()[:_MOST_ROWS])])


def _page(title: str, verdict: str, blocks: Sequence[str]) -> str:
    return "\n\n".join([MARKER, f"### {verdict} ({_text(title)})", *blocks]) + "\n"


def _table(table: Table) -> str:
    headings, *rows = table.rows
    lines = [[*map(_cell, headings)], ["---"] * len(headings), *([*map(_cell, row)] for row in rows[:_MOST_ROWS])]
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    more = f"\n\nand {len(rows) - _MOST_ROWS} more" if len(rows) > _MOST_ROWS else ""
    return f"**{table.title}**\n\n{text}{more}"


def _warnings(warnings: Sequence[str]) -> Iterator[str]:
    if warnings:
        yield from ("**Warnings**", _list(warnings[:_MOST_ROWS]))


def _details(notes: Sequence[str]) -> str:
    return f"<details><summary>How this was worked out</summary>\n\n{_list(notes)}\n\n</details>"


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(each)}" for each in items)


def _cell(text: str) -> str:
    return _text(text, in_table=True)


def _text(text: str, *, in_table: bool = False) -> str:
    text = one_line(text).strip()
    text = text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
    words = [_code(word, in_table) if _LINKED.search(word) else _escaped(word) for word in text.split(" ")]
    # At a line's start, these would begin a list or a rule.
    return re.sub(r"^([0-9]*)([-+=.)])(?![0-9a-z])", r"\1\\\2", " ".join(words))


def _escaped(word: str) -> str:
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), word)


def _code(word: str, in_table: bool) -> str:
    fence = "`" * (max(map(len, re.findall("`+", word)), default=0) + 1)
    # A table is split at its bars before code is looked for.
    word = word.replace("|", "\\|") if in_table else word
    return f"{fence} {word} {fence}"
