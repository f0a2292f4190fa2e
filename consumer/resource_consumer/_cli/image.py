"""The `image` command: the project's Dockerfile, built by the user's docker from the code that is installed."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from .._errors import ConfigError

_PACKAGE = Path(__file__).parents[1]


def build_image(name: str) -> None:
    with _build_context() as folder:
        try:
            done = subprocess.run(["docker", "build", f"--tag={name}", str(folder)], stdin=subprocess.DEVNULL)
        except OSError as error:
            raise ConfigError(f"cannot run docker ({error.strerror}): install Docker and put it on PATH") from None
    if done.returncode:
        raise ConfigError(f"`docker build` exited with {done.returncode}: see its message above")
    print(f"built {name}: push it or load it into your cluster, and pass --image {name}")


@contextmanager
def _build_context() -> Iterator[Path]:
    """Give a folder that is laid out as the repository is, with all that the Dockerfile copies."""
    checkout = _PACKAGE.parent.parent
    if _PACKAGE.parent.name == "consumer" and (checkout / "Dockerfile").is_file():  # an editable install
        yield checkout
        return
    installed = distribution("resource-consumer")
    # pyproject.toml lists these files.
    build_files = installed.locate_file(f"resource_consumer-{installed.version}.dist-info/extra_metadata")
    sources = {
        ".": Path(str(build_files)),
        "consumer/resource_consumer": _PACKAGE,
        "server/resource_consumer_server": _PACKAGE.with_name("resource_consumer_server"),
    }
    with TemporaryDirectory() as temporary:
        folder = Path(temporary, "context")
        for place, source in sources.items():
            if not source.is_dir():
                raise ConfigError(f"the image needs {source}, which is missing: install resource-consumer again")
            shutil.copytree(source, folder / place, ignore=shutil.ignore_patterns("__pycache__"))
        yield folder
