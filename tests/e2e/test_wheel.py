"""A wheel that is built here, and used outside the checkout."""

import sys
import tomllib
from email import message_from_bytes
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from .installed import build_wheel, run
from .lab import ROOT

pytestmark = pytest.mark.alone
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def contents(wheel):
    with ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def fake_docker(folder, script):
    """Give a PATH that has nothing else."""
    (folder / "docker").write_text(f"#!{sys.executable}\nimport shutil, sys\n{script}")
    (folder / "docker").chmod(0o755)
    return str(folder)


def test_it_sends_a_load_plans_and_scans(installed_wheel, tmp_path):
    _, command = installed_wheel
    assert run(command, "--version", cwd=tmp_path).stdout == f"resource-consumer {VERSION}\n"
    load = run(command, "run", "--metric=QPS=30", "--memory=100Mi", "--period=500ms", "--for=2s", cwd=tmp_path)
    assert "PASSED" in load.stdout
    run(command, "plan", ROOT / "examples/hpa-cpu.yaml", "--report=plan.html", cwd=tmp_path)
    assert "plotly.js" in (tmp_path / "plan.html").read_text("utf-8")
    assert "checkout" in run(command, "scan", "-f", ROOT / "examples/incident/today.yaml", cwd=tmp_path).stdout


def test_the_image_is_built_from_files_that_give_the_same_wheel(installed_wheel, tmp_path):
    wheel, command = installed_wheel
    path = fake_docker(tmp_path, "print(sys.argv[1:-1]); shutil.copytree(sys.argv[-1], 'context')")
    printed = run(command, "image", "example.test/load:1", cwd=tmp_path, PATH=path).stdout
    assert printed.startswith("['build', '--tag=example.test/load:1']\nbuilt example.test/load:1")
    assert (tmp_path / "context/Dockerfile").read_bytes() == (ROOT / "Dockerfile").read_bytes()
    assert contents(build_wheel(tmp_path / "context", tmp_path)) == contents(wheel)


def test_in_a_checkout_the_image_is_built_from_the_checkout(tmp_path):
    path = fake_docker(tmp_path, "print(*sys.argv[1:])")
    command = [sys.executable, "-m", "resource_consumer", "image"]
    printed = run(*command, cwd=tmp_path, PATH=path, PYTHONPATH=str(ROOT / "consumer")).stdout
    assert printed.startswith(f"build --tag=resource-consumer:local {ROOT}\n")


@pytest.mark.parametrize(
    ("script", "message"),
    [(None, "install Docker"), ("sys.exit('no daemon')", "no daemon\nerror: `docker build` exited with 1")],
    ids=["missing", "failing"],
)
def test_without_a_working_docker_no_image_is_claimed(installed_wheel, tmp_path, script, message):
    _, command = installed_wheel
    path = fake_docker(tmp_path, script) if script else str(tmp_path)
    done = run(command, "image", cwd=tmp_path, check=False, PATH=path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_on_windows_it_asks_for_time_zones_and_for_nothing_that_has_no_wheel_there(installed_wheel):
    wheel, _ = installed_wheel
    metadata = message_from_bytes(contents(wheel)[f"resource_consumer-{VERSION}.dist-info/METADATA"])
    windows = {"sys_platform": "win32", "platform_machine": "ARM64", "extra": ""}
    requirements = map(Requirement, metadata.get_all("Requires-Dist"))
    names = {each.name for each in requirements if not each.marker or each.marker.evaluate(windows)}
    assert names & {"numba", "tzdata", "uvloop"} == {"tzdata"}
