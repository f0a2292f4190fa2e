"""Whether a cluster's KEDA can take a scenario."""

from collections.abc import Iterator, Sequence

from ...._autoscaling.keda.scaled_object import ScaledObject
from ...._autoscaling.keda.spec import ScaledObjectSpec
from ...._kube.api import Api, ApiError, Object
from ...._kube.metrics_api_names import EXTERNAL_GROUP, root
from ...._scenario.scenario import Scenario
from ...._scenario.steps import Step
from ..problems import Caution
from .objects import connecting_triggers, has_connection_trigger

NO_METRICS_API = "KEDA serves the external metrics itself, and ours would displace it: drop --install-metrics-api"


async def check_keda(api: Api, keda: ScaledObject, scenario: Scenario, *, install: bool) -> list[str]:
    problems: list[str] = []
    if install:
        problems.append(NO_METRICS_API)
    if keda.has_cron and scenario.started_at is not None:
        problems.append(Caution("`started_at` is the model's clock: here, cron triggers go by the real one"))
    if not await api.find(f"/apis/{ScaledObjectSpec.API_VERSION}"):
        return [*problems, "this cluster has no KEDA: install it, or test with `plan` or with local servers"]
    if any(not trigger.is_resource for trigger in keda.spec.triggers):
        try:
            await api.get(root(EXTERNAL_GROUP))
        except ApiError as error:
            problems.append(f"KEDA's metrics server does not answer ({error}): repair it")
    return problems


def check_outages(keda: ScaledObject | None, deployed: Object | None, steps: Sequence[Step]) -> Iterator[str]:
    """Refuse an outage if no trigger was deployed that connects. KEDA would take it for a failing query."""
    if keda and connecting_triggers(keda, steps) and not (deployed and has_connection_trigger(deployed)):
        yield "this ScaledObject was not deployed for a step with `unreachable`: deploy it anew, from this scenario"
