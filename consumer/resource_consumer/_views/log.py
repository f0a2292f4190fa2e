"""The library's log: an INFO line for each tick and each change of target."""

import logging

from .._core.events import Event, Notice, TargetChanged, TickSent, TicksMissed
from .._core.load import describe_levels
from .._core.units import counted
from .text import one_line

logger = logging.getLogger("resource_consumer")


def log_event(event: Event) -> None:
    match event:
        case TickSent():
            what = "off-grid send" if event.off_grid else f"tick {event.tick}"
            replicas = counted(event.replicas, "replica")
            logger.info("%s at %.3fs: %s to %s", what, event.t, describe_levels(event.levels), replicas)
        case TargetChanged():
            paused = " (paused)" if event.paused else ""
            logger.info("target at %.3fs: %s%s", event.t, describe_levels(event.levels), paused)
        case TicksMissed():
            logger.warning("missed %s from tick %d on", counted(event.count, "tick"), event.first)
        case Notice():
            logger.log(logging.WARNING if event.warning else logging.INFO, "%s", one_line(event.message))
