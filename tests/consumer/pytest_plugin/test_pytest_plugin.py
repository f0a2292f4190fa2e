"""The fixtures in real pytest processes, on the suites in `suites/`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser import JUnitXml

SUITES = Path(__file__).with_name("suites")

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

UNDER_ASYNCIO = ["blocking", "awaiting", "asyncio_fixtures"]
# The arguments, the mark that async tests get, and the suites.
MODES = {
    "no plugin": ("-p no:anyio -p no:asyncio", "", ["blocking"]),
    "anyio without a mark": ("", "", ["blocking", "awaiting", "anyio_backends"]),
    "anyio's mark": ("-p no:asyncio", "anyio", ["awaiting"]),
    "anyio auto": ("-o anyio_mode=auto", "", ["awaiting"]),
    "asyncio strict": ("", "asyncio", UNDER_ASYNCIO),
    "asyncio auto": ("--asyncio-mode=auto", "", UNDER_ASYNCIO),
}


@pytest.mark.parametrize("mode", MODES)
def test_each_failure_is_its_own_tests_and_shows_the_timeline(mode, tmp_path, pytestconfig):
    arguments, mark, suites = MODES[mode]
    shutil.copy(SUITES / "shared.py", tmp_path / "conftest.py")
    for suite in suites:
        marking = f"\npytestmark = [pytestmark, pytest.mark.{mark}]\n" if mark and suite == "awaiting" else ""
        (tmp_path / f"test_{suite}.py").write_text((SUITES / f"{suite}.py").read_text() + marking)
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\nfilterwarnings = error\n"
        + ("" if "no:asyncio" in arguments else "asyncio_default_fixture_loop_scope = function\n")
    )
    command = [sys.executable, "-m", "pytest", tmp_path, f"--junitxml={tmp_path}/junit.xml", "--tb=short"]
    command += [*arguments.split(), f"--runner={'asyncio' if 'asyncio' in mode else 'anyio'}", "-pno:hypothesispytest"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, timeout=120)
    assert (done.returncode, done.stderr) == (1, ""), done.stdout

    # Async tests under anyio have its backend in their ids, as they always had.
    backend = {"awaiting": "" if "asyncio" in mode else "[asyncio]"}
    expected = {
        (suite, name + backend.get(suite, "")): ends for suite in suites for name, ends in EXPECTED[suite].items()
    }
    actual = {}
    for case in next(iter(JUnitXml.fromfile(str(tmp_path / "junit.xml")))):
        key = case.classname.partition(".")[0].removeprefix("test_"), case.name.removeprefix("test_")
        for_this_test = actual.setdefault(key, [])
        for end in case.result:
            words = next((words for _, words in expected.get(key, ()) if words in end.message), end.message)
            for_this_test.append((type(end).__name__, words))
    assert actual == expected, done.stdout
    assert done.stdout.count("resource-consumer timeline") == 3 * len({"blocking", "awaiting"} & set(suites))


def test_the_plugin_imports_next_to_nothing():
    code = "import sys, pytest; before = set(sys.modules); import resource_consumer._pytest_plugin"
    code += "; print(*sorted(set(sys.modules) - before))"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert imported.split() == ["resource_consumer", "resource_consumer._errors", "resource_consumer._pytest_plugin"]
