"""When the engine is compiled, and where that is kept. A small function stands in for it, which compiles quickly."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.tags import Tag

import hatch_build
from resource_consumer._simulation import compiling

ROOT = Path(__file__).parents[3]
COMPILE = """
from dataclasses import dataclass
from resource_consumer._core.compilable import compilable
from resource_consumer._native.compiler import compile_function, is_cached
from resource_consumer._native.memory import to_native

@dataclass(slots=True)
class Log:
    times: list[float]

@compilable
def add(log: Log, time: float) -> int:
    log.times.append(time)
    return len(log.times)

shares, log = [], to_native(Log, Log([1.0]))
compiled = compile_function(add, Log, shares.append)
print(compiled(log, 2.5), log.times[:], "compiled" if shares else "loaded", "saved" if is_cached() else "lost")
"""


def start(code, cache):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def printed(process):
    output = process.communicate(timeout=100)[0]
    assert process.returncode == 0
    return output.strip().removeprefix("2 [1.0, 2.5] ")


@pytest.mark.slow
def test_two_that_start_at_once_leave_one_cache_and_a_damaged_one_is_replaced(tmp_path):
    pytest.importorskip("numba")
    both = [start(COMPILE, tmp_path) for _ in range(2)]
    assert "compiled saved" in [*map(printed, both)]
    assert printed(start(COMPILE, tmp_path)) == "loaded saved"
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert printed(start(COMPILE, tmp_path)) == "compiled lost"
    assert printed(start(COMPILE, tmp_path)) == "compiled saved"
    assert not [*ROOT.glob("consumer/**/*.nb?")], "the install itself may be read-only"


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    pytest.importorskip("numba")
    (tmp_path / "file").touch()
    assert printed(start(COMPILE, tmp_path / "file")) == "compiled lost"


def test_a_signal_ends_the_compiling(tmp_path):
    pytest.importorskip("numba")
    week = "{workload: {requests: {cpu: 1}}, hpa: {maxReplicas: 3}, steps: [{cpu: 1, for: 168h}]}"
    (tmp_path / "week.yaml").write_text(week)
    command = [sys.executable, "-m", "resource_consumer", "plan", tmp_path / "week.yaml"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("compiling the model")
        process.send_signal(signal.SIGINT)
        assert "75%" not in process.stderr.read()
    assert process.returncode == 130


@pytest.mark.parametrize(
    "code",
    [
        "import resource_consumer, resource_consumer._pytest_plugin, resource_consumer_server.__main__",
        "main('--help')",
        "main('run', '--cpu', '10m', '--for', '1s', '--period', '500ms')",
        "main('plan', 'examples/hpa-cpu.yaml')",
    ],
)
@pytest.mark.slow
def test_nothing_but_a_long_job_loads_the_compiler(code, tmp_path):
    script = f"""
import atexit, os, sys
os.chdir({str(ROOT)!r})
atexit.register(lambda: print(sorted({{"numba", "numpy", "llvmlite"}} & sys.modules.keys())))
def main(*arguments):
    sys.argv[1:] = arguments
    from resource_consumer._cli.main import main
    main()
{code}
"""
    assert printed(start(script, tmp_path)).endswith("[]")


@pytest.mark.slow  # a quick test never tries to compile
def test_without_numba_only_a_long_job_says_that_it_is_slow(monkeypatch):
    monkeypatch.setattr(compiling, "_compiled", None)
    monkeypatch.setitem(sys.modules, "numba", None)
    said = []
    compiling.prepare_engine(50_000, said.append)
    assert not said
    compiling.prepare_engine(4_000_000, said.append)
    assert [each.startswith("the model runs uncompiled") for each in said] == [True]


@pytest.mark.parametrize(
    ("abi", "platforms", "gets_numba"),
    [
        ("cp311", ["manylinux_2_36_x86_64", "manylinux_2_28_x86_64"], True),
        ("cp314", ["macosx_15_0_arm64", "macosx_12_0_arm64"], True),
        ("cp313", ["win_amd64"], True),
        ("cp313", ["win_arm64"], False),
        ("cp311", ["musllinux_1_2_x86_64", "linux_x86_64"], False),
        ("cp311", ["manylinux_2_26_x86_64"], False),
        ("cp312", ["macosx_15_0_x86_64", "macosx_12_0_universal2"], False),
        ("cp313t", ["manylinux_2_28_x86_64"], False),
    ],
)
def test_numba_is_installed_only_where_it_has_a_wheel(abi, platforms, gets_numba):
    assert hatch_build.has_wheel([Tag(abi[:5], abi, each) for each in platforms]) == gets_numba
