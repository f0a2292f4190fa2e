"""The project as a user has it: installed outside the checkout. Its dependencies are borrowed, which saves a minute."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from .lab import ROOT

DEPENDENCIES = sysconfig.get_path("purelib")


def run(*command, cwd, check=True, timeout=120, **variables):
    """Run a command that cannot import from the checkout."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout
    )
    assert not (check and done.returncode), f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done


def lend_dependencies(venv):
    """Python reads no .pth file in a folder that is added so. The editable install therefore stays out of reach."""
    (site_packages,) = venv.glob("lib/python*/site-packages")
    (site_packages / "dependencies.pth").write_text(DEPENDENCIES)


def build_wheel(source, folder):
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=source)
    (wheel,) = Path(folder).glob("*.whl")
    return wheel


def install_wheel(folder):
    """Give the wheel, and the path of the command that it installs."""
    wheel = build_wheel(ROOT, folder)
    venv = folder / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=folder)
    pip = [sys.executable, "-m", "pip", f"--python={venv}"]
    run(*pip, "install", "--no-deps", "--no-index", wheel, cwd=folder)
    lend_dependencies(venv)
    return wheel, venv / "bin/resource-consumer"
