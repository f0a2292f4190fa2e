"""The manual's Python examples run as they are printed, and its commands print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.consumer.manual import PAGES, ROOT, code_blocks, is_block, saved_files, tokens


@pytest.mark.alone
@pytest.mark.parametrize("source", code_blocks("python"))
def test_a_python_example_runs(source, tmp_path):
    (tmp_path / "example.py").write_text(source)
    # Python alone would only define a test, and so pass whatever it says.
    runner = ["-m", "pytest"] if re.search(r"^(async )?def test_", source, re.MULTILINE) else []
    command = [sys.executable, *runner, "example.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def commands_of(page):
    """Each with the pattern of its output."""
    for block in (token for token in tokens(page) if is_block(token, "console")):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.content, re.MULTILINE):
            lines = ["(?:.*\n)*?" if line == "..." else f"{re.escape(line)}\n" for line in shown.splitlines()]
            pattern = "".join(lines).replace(re.escape("..."), ".*")
            if "varying" in block.info:
                pattern = re.sub(r"(\\ )*\d+(\\\.\d+)?((?:Mi|m)?/)?", r" *[0-9.]+\3", pattern)
            yield command, pattern


def case_of(page):
    makes_load = any(re.search(r"resource-consumer run|pytest", command) for command, _ in commands_of(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.alone] if makes_load else [])


@pytest.mark.parametrize("page", [case_of(page) for page in PAGES if any(commands_of(page))])
def test_a_pages_commands_print_what_it_shows(page, tmp_path):
    commands = [*commands_of(page)]
    if any("helm " in command for command, _ in commands) and not shutil.which("helm"):
        pytest.skip("helm is not on PATH")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, text in saved_files(page).items():
        if "/" not in name:
            (tmp_path / name).write_text(text)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    status = 0
    for command, pattern in commands:
        assert not status or command == "echo $?", "the page does not say that the command before fails"
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"(exit {status}); {command}"],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
        assert re.fullmatch(pattern, done.stdout), f"$ {command}\n{done.stdout}"
        status = done.returncode
    assert not status
