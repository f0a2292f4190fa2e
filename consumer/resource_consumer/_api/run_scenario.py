"""Running a whole scenario from Python."""

from .._core.events import StepEnded
from .._core.settings import DEFAULT_TOLERANCE, Protocol, Settings
from .._core.units import Duration
from .._platforms.setup import Setup
from .._platforms.targets import Target, choose_platform
from .._run.session import run_script
from .._runtime.stream import Stream
from .._scenario.reader import ScenarioSource, read_scenario
from .._views.log import log_event
from .._views.outputs import FilePath, Outputs
from .._views.summary import Summary


async def run_scenario(
    scenario: ScenarioSource,
    target: Target = None,
    *,
    period: Duration | None = None,
    protocol: Protocol = "auto",
    tolerance: float | str = DEFAULT_TOLERANCE,
    replicas: int | None = None,
    allow_unverified: bool = False,
    kube_context: str | None = None,
    image: str | None = None,
    install_metrics_api: bool = False,
    record: FilePath | None = None,
    report: FilePath | None = None,
    junit: FilePath | None = None,
) -> list[StepEnded]:
    """Do what `resource-consumer run` does, for a scenario file or the same as a mapping.

    Returns:
        Each step's `step_ended` event, when all passed.

    Raises:
        ExpectationError, ConfigError, DeliveryError, RunError: where the command exits with 1, 2, 3 or 4.
    """
    outputs = Outputs(record, report, junit)
    outputs.withdraw_verdict()
    model, script = read_scenario(scenario)
    settings = Settings.of(period, protocol, tolerance, allow_unverified, model.period)
    platform = choose_platform(
        target,
        Setup.of(
            model,
            script,
            replicas=replicas,
            kube_context=kube_context,
            image=image,
            install_metrics_api=install_metrics_api,
        ),
    )
    with outputs.open(Summary(), [scenario]) as listeners:
        return await run_script(script, platform, settings, Stream(*listeners, log_event))
