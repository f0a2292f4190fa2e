"""Predicting a scenario from Python."""

import os
from collections.abc import Mapping
from contextlib import suppress

from .._errors import ConfigError, DeliveryError, ExpectationError
from .._helm.chart import with_charts_rendered
from .._run.options import RunOptions
from .._run.prediction import Prediction
from .._scenario.manifest_paths import Paths
from .._scenario.reader import ScenarioSource, read_scenario
from .._views.outputs import FilePath, Outputs
from .._views.result import JsonResult, RunResult


def plan_scenario(
    scenario: ScenarioSource,
    *,
    manifests: Paths | None = None,
    workload: str | None = None,
    record: FilePath | None = None,
    report: FilePath | None = None,
    junit: FilePath | None = None,
) -> RunResult:
    """Do what `resource-consumer plan` does, for a scenario file or the same as a mapping. Nothing is printed.

    Returns:
        What `--json` prints, whether or not the prediction passes: check its `result`.

    Raises:
        ConfigError, RunError: where the command exits with 2 or 4.
    """
    outputs = Outputs(record, report, junit)
    outputs.withdraw_verdict()
    if not isinstance(scenario, str | os.PathLike | Mapping):
        raise ConfigError(f"the scenario is of type {type(scenario).__name__}: give a path, or a mapping with `steps`")
    read = read_scenario(scenario, with_charts_rendered(manifests), workload)
    prediction = Prediction(read, RunOptions(outputs=outputs))
    fold = JsonResult(prediction.summary)
    with prediction.stream.listening(fold, details=False), suppress(ExpectationError, DeliveryError):
        prediction.run()
    return fold.result()
