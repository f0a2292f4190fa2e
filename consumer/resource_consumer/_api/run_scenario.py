"""Running a whole scenario from Python."""

from .._core.events import StepEnded
from .._core.settings import DEFAULT_TOLERANCE, Protocol
from .._core.units import Duration
from .._helm.chart import with_charts_rendered
from .._platforms.options import Target
from .._run.options import RunOptions
from .._run.session import Session
from .._runtime.tasks import require_asyncio
from .._scenario.manifest_paths import Paths
from .._scenario.reader import ScenarioSource, read_scenario
from .._views.log import log_event
from .._views.outputs import FilePath, Outputs


async def run_scenario(
    scenario: ScenarioSource,
    target: Target = None,
    *,
    period: Duration | None = None,
    protocol: Protocol = "auto",
    tolerance: float | str = DEFAULT_TOLERANCE,
    replicas: int | None = None,
    allow_unverified: bool = False,
    manifests: Paths | None = None,
    workload: str | None = None,
    kube_context: str | None = None,
    namespace: str | None = None,
    inject: bool = False,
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
    require_asyncio()
    options = RunOptions(
        target=target,
        replicas=replicas,
        kube_context=kube_context,
        namespace=namespace,
        inject=inject,
        image=image,
        install_metrics_api=install_metrics_api,
        period=period,
        protocol=protocol,
        tolerance=tolerance,
        allow_unverified=allow_unverified,
        outputs=Outputs(record, report, junit),
    )
    options.outputs.withdraw_verdict()
    return await Session(read_scenario(scenario, with_charts_rendered(manifests), workload), options, log_event).run()
