"""The fixtures in real pytest processes, on the suites in `suites/`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser import JUnitXml

SUITES = Path(__file__).with_name("suites")
FOR_SPEED = ["--tb=native", "--assert=plain", "-pno:hypothesispytest", "-pno:xdist", "-pno:cacheprovider"]

# What each test of a suite must end in: its outcome, and words of the message.
PASSED, NO_CLUSTER = [], [("Skipped", "pass --kube-context")]
BROKE, REFUSED = ("Failure", "division by zero"), ("Failure", "r0: HTTP 422")
EITHER_KIND = {
    "breaks_during_a_wait": [BROKE],
    "breaks_unnoticed": [BROKE],
    "load_is_refused": [REFUSED],
    "the_next_one_is_fine": PASSED,
    "through_a_fixture": PASSED,
    "needs_a_context": NO_CLUSTER,
    "needs_a_context_too": NO_CLUSTER,
}
BROKE_ON_LEAVING = ("Error", "division by zero")
EXPECTED = {
    "blocking": EITHER_KIND | {"own_fixture_breaks": [BROKE, BROKE_ON_LEAVING]},
    "awaiting": EITHER_KIND | {"in_a_class": PASSED},
    "anyio_backends": {
        "runs_on_the_suites_backend[virtual]": PASSED,
        "runs_on_the_suites_backend[trio]": [("Skipped", "runs on asyncio")],
        "a_def_test_is_not_repeated": PASSED,
    },
    "asyncio_fixtures": {
        "ours_on_a_wider_loop": PASSED,
        "a_timeout_cancels_a_wait": PASSED,
        "function_scope": PASSED,
        "function_scope_breaks_during_a_wait": [BROKE, BROKE_ON_LEAVING],
        "function_scope_is_refused": [REFUSED, ("Error", REFUSED[1])],
        "module_scope": PASSED,
        "module_scope_again": PASSED,
        "module_scope_on_another_loop": [("Failure", "same loop_scope")],
        "module_scope_breaks_unnoticed": [BROKE, BROKE_ON_LEAVING],
    },
}

# A process is slow to start, so each runs all that its settings allow. A name after "+" marks the whole suite.
MODES = {
    "no plugin": ("-pno:anyio -pno:asyncio", "blocking"),
    "both strict": ("", "awaiting awaiting+anyio awaiting+asyncio anyio_backends asyncio_fixtures"),
    "anyio auto": ("-pno:asyncio -o anyio_mode=auto", "awaiting"),
    "asyncio auto": ("--asyncio-mode=auto", "blocking awaiting asyncio_fixtures"),
}


def write_suite(folder, name, asyncio_auto):
    """Returns what its tests must end in."""
    suite, _, mark = name.partition("+")
    source, module = (SUITES / f"{suite}.py").read_text(), f"test_{suite}_{mark}"
    if mark:
        source += f"\npytestmark = [pytestmark, pytest.mark.{mark}]\n"
    if mark == "asyncio":
        source = "import pytest_asyncio\n" + source.replace("@pytest.fixture", "@pytest_asyncio.fixture")
    (folder / f"{module}.py").write_text(source)
    backend = "[asyncio]" if suite == "awaiting" and mark != "asyncio" and not asyncio_auto else ""
    return {(module, f"test_{test}{backend}"): ends for test, ends in EXPECTED[suite].items()}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.slow
def test_each_failure_is_its_own_tests_and_shows_the_timeline(mode, tmp_path, pytestconfig):
    arguments, suites = (text.split() for text in MODES[mode])
    expected = {}
    for name in suites:
        expected |= write_suite(tmp_path, name, mode == "asyncio auto")
    shutil.copy(SUITES / "shared.py", tmp_path / "conftest.py")
    loop_scope = "" if "-pno:asyncio" in arguments else "asyncio_default_fixture_loop_scope = function"
    (tmp_path / "pytest.ini").write_text(f"[pytest]\nfilterwarnings = error\n{loop_scope}\n")
    command = [sys.executable, "-m", "pytest", tmp_path, f"--junitxml={tmp_path}/junit.xml", *arguments, *FOR_SPEED]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, timeout=120)
    assert (done.returncode, done.stderr) == (1, ""), done.stdout

    actual = {}
    for case in next(iter(JUnitXml.fromfile(str(tmp_path / "junit.xml")))):
        ends = actual.setdefault(key := (case.classname.partition(".")[0], case.name), [])
        for end in case.result:
            words = next((words for _, words in expected.get(key, ()) if words in end.message), end.message)
            ends.append((type(end).__name__, words))
    assert actual == expected, done.stdout
    failures = [name for _, name in expected if name.startswith(("test_breaks_", "test_load_is_refused"))]
    assert done.stdout.count("resource-consumer timeline") == len(failures)


USERS_TESTS = """
import pytest

pytestmark = pytest.mark.resource_consumer(cpu="100m", period="50ms")


def test_blocking(local_consumer, faults):
    faults(local_consumer).refuse_the_load()
    local_consumer.consume_cpu("200m")
    local_consumer.wait_for_delivery(within=1)


async def test_awaiting(local_consumer, faults):
    faults(local_consumer).refuse_the_load()
    local_consumer.consume_cpu("200m")
    await local_consumer.wait_for_delivery(within=1)


def test_leaving(local_consumer, faults):
    faults(local_consumer).refuse_the_load()
    local_consumer.consume_cpu("200m", now=True)
"""


@pytest.mark.parametrize("flags", [[], ["--full-trace"]], ids=["by default", "in full"])
@pytest.mark.slow
def test_a_failure_shows_the_users_line_and_none_of_ours(flags, tmp_path, pytestconfig):
    shutil.copy(SUITES / "shared.py", tmp_path / "conftest.py")
    (tmp_path / "test_users.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", tmp_path, "-pno:asyncio", *FOR_SPEED[1:], *flags]
    shown = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, timeout=120).stdout
    assert "test_users.py::test_leaving" in shown.partition("short test summary")[2]
    assert ">       local_consumer.wait_for_delivery(within=1)" in shown
    assert ">       await local_consumer.wait_for_delivery(within=1)" in shown
    assert ("resource_consumer/" in shown) == bool(flags), shown


def test_the_plugin_imports_next_to_nothing():
    code = "import sys, pytest; before = set(sys.modules); import resource_consumer._pytest_plugin"
    code += "; print(*sorted(set(sys.modules) - before))"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert imported.split() == ["resource_consumer", "resource_consumer._errors", "resource_consumer._pytest_plugin"]
