"""How late `BlockingResourceConsumer`'s ticks are while its caller sleeps, and while it computes."""

import statistics
import time

from resource_consumer import BlockingResourceConsumer

from ._figure import Figure


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def run():
    for what, block in (("time.sleep", time.sleep), ("a busy loop in Python", spin)):
        with BlockingResourceConsumer(period="100ms", metrics={"QPS": 30}) as rc:
            subscription = rc.events()
            block(20)
        events = list(subscription)
        late = [(each.t - each.due) * 1000 for each in events if each.kind == "tick_sent" and not each.off_grid]
        missed = sum(each.count for each in events if each.kind == "ticks_missed")
        measured = f"median {statistics.median(late):.1f}ms, max {max(late):.1f}ms"
        yield Figure(f"lateness of {len(late)} ticks during {what}", measured, "no tick missed", not missed)
