"""Whether `scan` trusts the histories that an HPA alone has made, and no others. FIT_SEED picks them."""

import math
import os
import random
from dataclasses import replace

from resource_consumer._scanning.fit import fit_model
from resource_consumer._scanning.measures import measure
from resource_consumer._simulation.compiling import prepare_engine
from tests.consumer.scanning.synthetic import Run, Service, daily

from ._figure import Figure, Limit

SEED = int(os.environ.get("FIT_SEED", "1"))
CASES = 60
DAY = 86400


def random_service(rng):
    load = daily(
        math.exp(rng.uniform(math.log(1500), math.log(15000))),
        rng.random(),
        rng.uniform(0.01, 0.08),
        rng.randint(0, 6),
        rng.choice([0, 0.02, 0.05]),
    )
    return Service(
        load=load,
        most=100,
        target=rng.choice([50, 60, 70, 80]),
        sidecar=(100, rng.uniform(0.02, 0.1)),
        window=rng.choice([None, None, 60, 600, 1800]),
        ready_after=rng.choice([15, 30, 90]),
        idle=rng.choice([0, 40]),
        resolution=rng.choice([15, 15, 60]),
    )


def told(history, window):
    behavior = None if window is None else {"scaleDown": {"stabilizationWindowSeconds": window}}
    return history.model_copy(update={"behavior": behavior, "behavior_source": "the manifests"})


def without_sidecar(history):
    today = history.today.model_copy(update={"containers": {"app": history.today.containers["app"]}})
    return history.model_copy(update={"today": today, "cpu": {"app": history.cpu["app"]}})


def kinds(service, rng):
    """Give each with whether it is right."""
    history = Run(service, DAY).history()
    yield "right, with its behavior", True, told(history, service.window)
    yield "right, with behavior to fit", True, history
    yield "a missing sidecar", False, without_sidecar(history)
    yield (
        "a missing sidecar, and no readings of the HPA",
        False,
        without_sidecar(history).model_copy(update={"readings": []}),
    )
    yield "another window", False, told(history, None if service.window in (60, 1800) else 1800)
    start = rng.randrange(3600, DAY - 7200, 60)
    count = round(history.desired[start // 60] * 1.5) + 2
    yield (
        "a hand on the count for an hour",
        False,
        Run(replace(service, hand=(start, start + 3600, count)), DAY).history(),
    )


def run():
    prepare_engine(math.inf, print)
    rng, fits = random.Random(SEED), {}
    for _ in range(CASES):
        for kind, is_right, history in kinds(random_service(rng), rng):
            fitted = fit_model(history, measure(history))
            fits.setdefault((kind, is_right), []).append(fitted.fit)
            if os.environ.get("FIT_VERBOSE") and fitted.fit.is_trusted != is_right:
                print(f"    {kind}: {fitted.fit} {fitted.reason}")
    for (kind, is_right), each in fits.items():
        trusted, errors = sum(fit.is_trusted for fit in each), sorted(abs(fit.replica_hours_error) for fit in each)
        spread = f"{errors[CASES // 2]:.1%} in the median, {errors[0]:.1%} to {errors[-1]:.1%}"
        measured = f"{trusted} of {CASES} trusted; error {spread}"
        if is_right:
            holds = errors[-1] <= 0.12 and trusted >= 0.75 * CASES
            limit = Limit("12%, and 3 in 4 trusted", holds, "one noisy sample can keep a count apart for hours")
            yield Figure(kind, measured, "replica-hours within 5%", errors[-1] <= 0.05, limit)
        else:
            limit = None
            if kind == "another window":
                limit = Limit("1 in 10", trusted <= CASES / 10, "a smooth load hardly shows the window")
            yield Figure(kind, measured, "at most 1 in 20 trusted", trusted <= CASES / 20, limit)
