"""The Helm plugin's hook: install this repository into a virtual environment of the plugin's own."""

import subprocess
import sys
from pathlib import Path

PLUGIN = Path(__file__).absolute().parents[1]
VENV = PLUGIN / ".venv-helm"
RETRY = "then run `helm plugin uninstall resource-consumer`, and install it again"


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this is whichever Python is on PATH)
        sys.exit(f"error: {sys.executable} is older than Python 3.11: put a newer one first on PATH, {RETRY}")
    python = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    print("installing resource-consumer and its dependencies", flush=True)
    try:
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PLUGIN], check=True)
    except subprocess.CalledProcessError:
        sys.exit(f"error: cannot install resource-consumer: mend what is reported above, {RETRY}")


if __name__ == "__main__":
    main()
