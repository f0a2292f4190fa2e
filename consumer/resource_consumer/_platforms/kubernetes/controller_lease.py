"""Whether the HPA's controller runs. Its status does not show that, since it is written only when it changes."""

import math

import anyio

from ..._core.events import CONTROLLER_RUNNING, ConditionChanged
from ..._kube.api import Api, ApiError
from ..._runtime.stream import Stream

_LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager"
_POLL_SECONDS = 2.0
_MISSED_RENEWALS = 5


class ControllerLease:
    """Emits whether the controller runs, but only once its lease has been read and seen to be renewed."""

    def __init__(self, api: Api, stream: Stream) -> None:
        self._api = api
        self._stream = stream
        self._is_readable = True
        self._renewal: str | None = None
        self._renewed_at = -math.inf  # on our clock, since the cluster's may differ
        self._patience = math.inf
        self._is_running = True

    async def keep_reading(self) -> None:
        while self._is_readable:
            await self.read()
            await anyio.sleep(_POLL_SECONDS)

    async def read(self) -> bool:
        """Return False if the controller may have stopped, so that a verdict has to wait."""
        if not self._is_readable:
            return True
        try:
            lease = await self._api.get_if_allowed(_LEASE)
        except ApiError:
            return self._patience == math.inf
        spec = lease.get("spec") or {}
        now = anyio.current_time()
        self._is_readable = bool(spec.get("renewTime"))
        if spec.get("renewTime") != self._renewal:
            if self._renewal and self._is_running:
                gap = max(now - self._renewed_at, _POLL_SECONDS)
                self._patience = min(_MISSED_RENEWALS * gap, spec.get("leaseDurationSeconds", 15))
            self._renewal = spec.get("renewTime")
            self._renewed_at = now
        silence = now - self._renewed_at
        is_running = silence <= self._patience
        if is_running != self._is_running:
            self._is_running = is_running
            event = ConditionChanged(t=self._stream.clock.now(), condition=CONTROLLER_RUNNING, holds=is_running)
            self._stream.emit(event)
        return silence <= self._patience / 2 or not self._is_running
