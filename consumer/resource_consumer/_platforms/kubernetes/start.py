"""Waiting until a workload's pods are fit to begin a run on."""

from collections.abc import Sequence

import anyio

from ..._core.answers import Reading
from ..._errors import ConfigError
from ..._judging.explanation import details
from ..._judging.platform_state import PlatformState
from ..._runtime.stream import Stream
from .pods import Pods

_PATIENCE = 300.0
_STRAGGLER_PATIENCE = 30.0
# While the cluster keeps giving one of these reasons, waiting is unlikely to help.
_PATIENCE_WITH = {"FailedCreate": 15.0, "Unhealthy": 60.0}
_REPORT_EVERY = 20.0


def unready(pods: Pods, state: PlatformState) -> str:
    return "\n".join([f"{pods.ready} of {pods.desired} pods are ready: mend what is named here", *details(state, 0)])


async def wait_for_pods(
    pods: Pods, stream: Stream, state: PlatformState, ready_after: float, *, all_of_them: bool
) -> None:
    began = anyio.current_time()
    reports = 0
    first_seen: dict[str, float] = {}  # by reason
    while pods.ready < pods.desired:
        waited = anyio.current_time() - began
        if waited >= reports * _REPORT_EVERY:
            message = f"waiting for {pods.desired - pods.ready} of {pods.desired} pods to be ready"
            if reports:
                message += f", for {waited:.0f}s now"
            causes = details(state, 0)
            if causes and reports and waited > ready_after:
                message += f"; {causes[-1]}"
            stream.notice(message)
            reports += 1
        if pods.ready and not all_of_them and (waited > _STRAGGLER_PATIENCE or pods.fatal_trouble()):
            stream.notice(f"starting with {pods.ready} of {pods.desired} pods ready", warning=True)
            return
        reasons = {note.reason for note in state.notes.values()} & _PATIENCE_WITH.keys()
        if len(pods.by_name) >= pods.desired:
            reasons.discard("FailedCreate")
        first_seen = {reason: first_seen.get(reason, waited) for reason in reasons}
        deadline = min([_PATIENCE, *(at + _PATIENCE_WITH[reason] for reason, at in first_seen.items())])
        if pods.fatal_trouble() or waited > deadline + ready_after:
            raise ConfigError(unready(pods, state))
        await stream.wait_for_event(1.0)  # the clock has not started, so this is a second from now


async def wait_out_startup(readings: Sequence[Reading | None], seconds: float, stream: Stream) -> None:
    """Wait until every server is `seconds` old, and no sample shows its start-up. The model's first pods have none."""
    least_uptime = min((each.uptime_seconds for each in readings if each), default=seconds)
    left = seconds - least_uptime
    if left > 0:
        stream.notice(f"waiting {left:.0f}s for the first pods' start-up to be over and out of the samples")
        await anyio.sleep(left)
