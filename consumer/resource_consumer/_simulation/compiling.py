"""Whether a job runs compiled."""

from collections.abc import Callable


def prepare_engine(syncs: float, say: Callable[[str], None]) -> None:
    """Get ready for a job of that many syncs and polls in all."""
