"""One candidate against the first: how they differ, in words, and what a gate makes of that."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from .._core.events import Result
from .._core.overloads import THROTTLED
from . import unscored
from .candidates import SAME, Candidate, lasts_as_long, predicted_scenarios, rise, why_incomparable
from .costs import COST_NAMES, cost_key
from .differences import differing_settings
from .wording import describe_cost, show_score

# What users feel, each with its words for a difference.
_SERVICE = {
    "overloaded_seconds": "is overloaded for {} instead of {}",
    "unserved": "leaves {} of the load unserved instead of {}",
    "longest_wait_seconds": "has a longest wait of {} instead of {}",
    "mean_wait_seconds": "has a mean wait of {} instead of {}",
    "final_backlog": "leaves {} items waiting instead of {}",
    "dropped": "drops {} of the items instead of {}",
    "interrupted": "interrupts {} items instead of {}",
}
_KILLS = "oom_kills"
_UNKNOWN_DEMAND = f"The true demand is unknown, since {THROTTLED}: record again with more pods"


class Contrast(NamedTuple):
    """`result` is the gate's, and `summary` says why in a few words."""

    result: Result
    summary: str
    sentence: str


def contrast(one: Candidate, first: Candidate) -> Contrast:
    if one.failed_step and rise(one.fails_by_seed, first.fails_by_seed) > 0:
        sentence = f"{one.noun} fails an expectation that {first.noun} meets: {one.failed_step.removesuffix('.')}"
        if not lasts_as_long(one, first):
            sentence += ". Their lengths differ, so their totals cannot be compared"
        return Contrast(Result.FAILED, "worse in service", sentence)
    if why := why_incomparable(one, first):
        return Contrast(Result.INCONCLUSIVE, "the runs cannot be compared", why)
    known = [key for key in _SERVICE if None not in (getattr(one.scores, key), getattr(first.scores, key))]
    service = _rises(one, first, [*known, _KILLS])
    cost = _rises(one, first, _cost_keys(one, first))
    sentence = _describe(one, first, service, cost, can_service_tie=bool(known) and not _is_throttled(one, first))
    harms = [*_harms(one, first)]
    worse = []
    if harms or any(change > 0 for change in service.values()):
        worse.append("service")
    if any(change > 0 for change in cost.values()):
        worse.append("cost")
    if worse:
        sentences = [sentence, *harms]
        if _is_throttled(one, first):
            sentences.append(_UNKNOWN_DEMAND)
        if one.verdict == Result.PASSED and one.scenario and one.scenario.budget.bounds:
            sentences.append("It keeps the scenario's budget")
        return Contrast(Result.FAILED, f"worse in {' and in '.join(worse)}", ". ".join(sentences))
    if doubt := next(_doubts(one, first, is_service_known=bool(known)), ""):
        return Contrast(Result.INCONCLUSIVE, "the change cannot be judged", f"{sentence}. {doubt}")
    better = [name for name, rises in (("service", service), ("cost", cost)) if rises]
    sentences = [sentence, *_remarks(one, first)]
    return Contrast(Result.PASSED, f"better in {' and in '.join(better)}" if better else "a tie", ". ".join(sentences))


def _is_throttled(one: Candidate, first: Candidate) -> bool:
    return one.scores.is_throttled or first.scores.is_throttled


def _cost_keys(one: Candidate, first: Candidate) -> list[str]:
    """Name the scores that stand for cost. With no price, CPU and memory each count by themselves."""
    both = one.scores, first.scores
    if cost_key(*both) == "cost":
        return ["cost"]
    # A new request costs more. One that is dropped, or that an old record does not know, saves nothing.
    required = both[:1] if first.by_seed else both
    requested = [key for key in ("core_hours", "gib_hours") if all(getattr(each, key) is not None for each in required)]
    return requested or ["replica_hours"]


def _rises(one: Candidate, first: Candidate, keys: list[str]) -> dict[str, float]:
    """Return by how much each of these scores is higher in `one`, leaving out the ties."""
    changes = {key: rise(one.figures(key), first.figures(key)) for key in keys}
    return {key: change for key, change in changes.items() if change}


def _describe(
    one: Candidate, first: Candidate, service: dict[str, float], cost: dict[str, float], *, can_service_tie: bool
) -> str:
    kind = "waits" if one.scores.has_queue else "overload"
    unit = COST_NAMES[_cost_keys(one, first)[0]]
    if can_service_tie and not (service or cost):
        return f"{one.noun} and {first.noun} are a tie, on {unit} and on {kind}"
    costs = [describe_cost(key, *_figures(one, first, key, change)[0]) for key, change in cost.items()]
    parts = [f"costs {' and '.join(costs)}" if costs else f"ties on {unit}"]
    for key, change in service.items():
        figures, remark = _figures(one, first, key, change)
        if key == "unserved" and _is_throttled(one, first):
            remark += ", going by the trace alone"
        words = _SERVICE.get(key, "has {} OOM kills instead of {}")
        parts.append(words.format(*(show_score(key, each) for each in figures)) + remark)
    if can_service_tie and not service:
        parts.append(f"ties on {kind}")
    if len(parts) == 1:
        return f"{one.noun} {parts[0]}"
    return f"{one.noun} {', '.join(parts[:-1])}, and {parts[-1]}"


def _figures(one: Candidate, first: Candidate, key: str, change: float) -> tuple[tuple[float, float], str]:
    """Return the typical runs' scores, as in the table. If those hide the change, return the means, with a remark."""
    ours, theirs = (getattr(each.scores, key) or 0.0 for each in (one, first))
    if (ours - theirs) / change > 0.5 and abs(ours - theirs) > SAME * max(ours, theirs):
        return (ours, theirs), ""
    return (fmean(one.figures(key)), fmean(first.figures(key))), " on average"


def _harms(one: Candidate, first: Candidate) -> Iterator[str]:
    if one.over_budget and rise(one.breaks_by_seed, first.breaks_by_seed) > 0:
        yield f"Unlike {first.noun}, it is {one.over_budget.removesuffix('.')}"
    if scenarios := predicted_scenarios(one, first):
        yield from unscored.harms(*scenarios)


def _doubts(one: Candidate, first: Candidate, *, is_service_known: bool) -> Iterator[str]:
    """Say what might hide that `one` is worse."""
    if scenarios := predicted_scenarios(one, first):
        yield from unscored.doubts(*scenarios)
        if not differing_settings(scenarios) and one.scores == first.scores:
            return
    if not is_service_known:
        yield "Its overload is not known: set workload.capacity"
    if _is_throttled(one, first):
        yield _UNKNOWN_DEMAND
    if one.failed_step:
        yield "Both end early, since a step fails: mend that step"


def _remarks(one: Candidate, first: Candidate) -> Iterator[str]:
    if one.over_budget and first.over_budget:
        yield "Both break the scenario's budget"
    if scenarios := predicted_scenarios(one, first):
        yield from unscored.caveats(*scenarios)
    if _reaches_its_maximum(one) and not _reaches_its_maximum(first):
        yield f"It reaches its maximum of {one.scores.peak_replicas} pods, and so has no room for more load"
    if one.scenario and first.scenario and not differing_settings([one.scenario, first.scenario]):
        yield "No setting that the model reads differs"


def _reaches_its_maximum(candidate: Candidate) -> bool:
    hpa = candidate.scenario and candidate.scenario.hpa
    return bool(hpa and candidate.scores.peak_replicas >= hpa.max_replicas)
