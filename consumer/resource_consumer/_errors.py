"""Every error that this package raises, split by whose fault it was.

ResourceConsumerError
├── ExpectationError   the load arrived and the autoscaler did something else
├── ConfigError        bad input or set-up
├── DeliveryError      the test's conditions did not hold, so the run says nothing about the autoscaler
└── RunError           the run itself broke
"""


class ResourceConsumerError(Exception):
    """Base of all errors. `exit_status` is what the command line exits with."""

    exit_status = 4


class ExpectationError(ResourceConsumerError, AssertionError):
    """The load arrived and an expectation was not met."""

    exit_status = 1


class ConfigError(ResourceConsumerError, ValueError):
    """Bad input or set-up."""

    exit_status = 2


class DeliveryError(ResourceConsumerError):
    """The load did not arrive, or other evidence is missing. `cause` is a stable code such as "saturated"."""

    exit_status = 3

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = str(cause)


class RunError(ResourceConsumerError):
    """The run itself broke: a lost watch, a full disk, an internal error."""


def as_own_error(error: BaseException) -> ResourceConsumerError:
    """Reduce whatever a background task raised to one error of ours."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ResourceConsumerError):
        return error
    wrapped = RunError(f"internal error: {type(error).__name__}: {error}")
    wrapped.__cause__ = error
    return wrapped
