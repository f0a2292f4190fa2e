"""Every Python example of the manual runs as it is printed."""

import re
import subprocess
import sys

import pytest

from tests.consumer.manual import code_blocks


@pytest.mark.parametrize("source", code_blocks("python"))
def test_a_python_example_runs(source, tmp_path):
    (tmp_path / "example.py").write_text(source)
    # Python alone would only define a test, and so pass whatever it says.
    runner = ["-m", "pytest"] if re.search(r"^(async )?def test_", source, re.MULTILINE) else []
    command = [sys.executable, *runner, "example.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
