"""A verdict, and the error that stands for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._core.events import Outcome, Result
from .._errors import ConfigError, DeliveryError, ExpectationError, RunError, as_own_error

_INCONCLUSIVE = (
    "unseen",
    "other_load",
    "unexplained",
    "scaled_by_other",
    "setup_changed",
    "disturbed",
    "unfinished",
    "throttled",
)
_RESULTS: dict[str, Result] = {
    Outcome.UNVERIFIED: Result.UNVERIFIED,
    **dict.fromkeys(_INCONCLUSIVE, Result.INCONCLUSIVE),
}


@dataclass(frozen=True, slots=True)
class Verdict:
    result: Result
    cause: str = ""
    message: str = ""
    milestones: dict[str, float] = field(default_factory=dict)
    means: dict[str, tuple[float, float]] = field(default_factory=dict)  # measured and due
    warnings: Sequence[str] = ()

    @classmethod
    def inconclusive(cls, cause: str, message: str) -> "Verdict":
        return cls(Result.INCONCLUSIVE, cause, message)

    @classmethod
    def of(cls, error: BaseException) -> "Verdict":
        if not isinstance(error, Exception):
            return cls(Result.INTERRUPTED, message="stopped before the end")
        own = as_own_error(error)
        if isinstance(own, DeliveryError):
            return cls(_RESULTS.get(own.cause, Result.UNDELIVERED), own.cause, str(own))
        if isinstance(own, ExpectationError):
            return cls(Result.FAILED, message=str(own))
        return cls(Result.INVALID if isinstance(own, ConfigError) else Result.BROKEN, message=str(own))

    def raise_unless_passed(self, prefix: str = "") -> None:
        if self.result is Result.FAILED:
            raise ExpectationError(prefix + self.message)
        if self.result is Result.BROKEN:
            raise RunError(prefix + self.message)
        if self.result is not Result.PASSED:
            raise DeliveryError(prefix + self.message, self.cause)
