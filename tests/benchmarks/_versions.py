"""This checkout and the last release, run side by side so that a slow machine slows both."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ._figure import SkipError

RELEASE = "6e3c3ed"
ROOT = Path(__file__).parents[2]
COMPILE = "from resource_consumer._simulation.compiling import prepare_engine; prepare_engine(1e9, print)"


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Version(NamedTuple):
    root: Path

    def python(self, *arguments, **variables):
        """Run Python on this version's source, and measure the process."""
        paths = os.pathsep.join(str(self.root / each) for each in ("consumer", "server"))
        environment = os.environ | {"PYTHONPATH": paths} | variables
        began = time.monotonic()
        with subprocess.Popen(
            [sys.executable, *arguments], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, output
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return Usage(time.monotonic() - began, usage.ru_maxrss / unit, output)

    def command(self, *arguments, **variables):
        return self.python("-m", "resource_consumer", *arguments, **variables)


OURS = Version(ROOT)


@contextmanager
def beside_the_release():
    """Give a scratch folder and the release. Our engine is compiled by then."""
    with tempfile.TemporaryDirectory() as name:
        archive = subprocess.run(
            ["git", "archive", RELEASE, "consumer", "server"], cwd=ROOT, capture_output=True, check=False
        )
        if archive.returncode:
            raise SkipError(f"this checkout lacks the commit {RELEASE}")
        subprocess.run(["tar", "-x", "-C", name], input=archive.stdout, check=True)
        release = Version(Path(name))
        for version in (OURS, release):
            # As pip leaves an installed package. An editable one has no bytecode under PYTHONDONTWRITEBYTECODE.
            compileall.compile_dir(version.root / "consumer", quiet=1)
            found = version.python("-c", "import resource_consumer; print(resource_consumer.__file__)").output
            assert found.startswith(str(version.root)), found
        OURS.python("-c", COMPILE)
        yield Path(name), release


def medians(turns, jobs):
    """Call the jobs in turns, so that a slow minute of the machine falls on all alike."""
    taken = [{name: job() for name, job in jobs.items()} for _ in range(turns)]
    return {name: statistics.median(each[name] for each in taken) for name in jobs}


def time_plans(turns, versions, paths):
    """Give the median seconds of `plan`, by version and path."""
    jobs = {
        (version, path): lambda version=version, path=path: version.command("plan", path).seconds
        for path in paths
        for version in versions
    }
    return medians(turns, jobs)
