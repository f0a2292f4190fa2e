"""The driver asks the kernel for short slices, for its own thread and only while it runs."""

import subprocess
from pathlib import Path

import pytest

from resource_consumer._runtime.scheduling import prompt_wakeups

SCHEDULING = Path("/proc/thread-self/sched")


def slice_in(text):
    return next((int(line.split()[-1]) for line in text.splitlines() if line.startswith("se.slice")), None)


@pytest.mark.skipif(not (SCHEDULING.exists() and slice_in(SCHEDULING.read_text())), reason="needs Linux 6.12")
def test_short_slices_last_until_the_last_user_leaves_and_no_child_inherits_them():
    usual = slice_in(SCHEDULING.read_text())
    with prompt_wakeups():
        with prompt_wakeups():
            pass
        assert slice_in(SCHEDULING.read_text()) == 100_000 < usual
        assert slice_in(subprocess.check_output(["cat", SCHEDULING], text=True)) == usual
    assert slice_in(SCHEDULING.read_text()) == usual
