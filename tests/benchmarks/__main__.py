"""Runs benchmarks: `python -m tests.benchmarks [NAME...]`.

A benchmark is a module here whose name has no leading underscore. Its `run()` yields Figures, or raises SkipError.
"""

import argparse
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

from ._figure import SkipError


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"]
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks", description="Exits 1 if a figure misses its goal and any stated limit."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)} (default: all)")
    names = parser.parse_args().names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")

    if len(names) == 1:
        return run_one(names[0])
    # Each gets its own process: a child's peak memory starts at its parent's, which an earlier benchmark would raise.
    statuses = [subprocess.call([sys.executable, "-m", __package__, name]) for name in names]
    return int(any(statuses))


def run_one(name: str) -> int:
    print(name, flush=True)
    missed = False
    try:
        for figure in importlib.import_module(f"{__package__}.{name}").run():
            print(f"  {figure}", flush=True)
            missed |= figure.fails
    except SkipError as reason:
        print(f"  skipped: {reason}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
