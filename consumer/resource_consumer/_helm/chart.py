"""A chart with the user's values, as `helm template` renders it."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

from .._errors import ConfigError
from .._manifests.sources import Rendered
from .._parsing.yaml_files import MANIFEST_LIMITS, read_bytes
from .._scenario.manifest_paths import Paths

_PATIENCE = 120  # seconds
_SOURCE = re.compile(rb"^---\r?\n# Source: [^/\r\n]*/?([^\r\n]*)\r?\n", re.MULTILINE)
# Helm runs a chart's templates in reverse order of their names, and some charts work on their values as they go.
_LAST_TEMPLATE = "templates/0-0-values.yaml"
_PRINT_VALUES = b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values}\nvalues: {{ toJson .Values }}\n"


class RenderError(ConfigError):
    """Helm has run, and refuses the chart or its values."""


class ValuesFile(NamedTuple):
    """A file of Helm values with its content, which is read only once, since the file may be a pipe."""

    path: Path
    content: bytes

    @classmethod
    def read(cls, name: str) -> Self:
        path = Path(name).expanduser()
        content = read_bytes(path, MANIFEST_LIMITS.bytes)
        if len(content) > MANIFEST_LIMITS.bytes:
            raise ConfigError(f"{path} is larger than the limit of {MANIFEST_LIMITS.bytes // 2**20}Mi for values")
        return cls(path, content)


@dataclass(frozen=True)
class Chart:
    path: Path
    values: Sequence[ValuesFile] = ()

    @classmethod
    def at(cls, name: object, values: Sequence[ValuesFile] = ()) -> Self | None:
        """Give the chart at that path, or None for anything but a chart's folder or archive."""
        if not isinstance(name, str | os.PathLike) or name in ("", "-"):
            return None
        path = Path(os.path.expanduser(name))
        if path.name == "Chart.yaml":
            path = path.parent
        is_chart = os.path.isfile(path if path.suffix == ".tgz" else path / "Chart.yaml")
        return cls(path, values) if is_chart else None

    def with_values(self, more: ValuesFile) -> Self:
        return replace(self, values=[*self.values, more])

    def render(self) -> Rendered:
        before, *parts = _SOURCE.split(self._template(self.path))
        templates = {f"{self.path} (rendered)": before}
        for name, content in zip(parts[::2], parts[1::2], strict=True):
            source = f"{self.path / os.fsdecode(name)} (rendered)"
            templates[source] = templates[source] + b"---\n" + content if source in templates else content
        own = [each for each in self.path.rglob("*") if each.is_file()] if self.path.is_dir() else [self.path]
        values = [each.path for each in self.values]
        return Rendered(" with ".join(map(str, [self.path, *values])), templates, [*own, *values])

    def computed_values(self) -> dict[str, Any]:
        """Give all values as the templates see them: the chart's own, its subcharts' and the user's."""
        with TemporaryDirectory() as folder:
            if self.path.is_dir():
                copy = Path(shutil.copytree(self.path, Path(folder) / "chart", ignore=shutil.ignore_patterns(".git")))
            else:
                with tarfile.open(self.path) as archive:
                    archive.extractall(folder, filter="data")
                copy = next(Path(folder).glob("*/Chart.yaml")).parent
            (copy / "templates").mkdir(exist_ok=True)
            (copy / "templates").chmod(0o700)  # the chart may be read-only
            (copy / _LAST_TEMPLATE).write_bytes(_PRINT_VALUES)
            printed = self._template(copy, f"--show-only={_LAST_TEMPLATE}")
        values: dict[str, Any] = json.loads(printed.partition(b"\nvalues: ")[2])
        return values

    def _template(self, path: Path, *flags: str) -> bytes:
        helm = os.environ.get("HELM_BIN") or "helm"
        with TemporaryDirectory() as folder:
            names = {f"values-{number}.yaml": each for number, each in enumerate(self.values)}
            for name, each in names.items():
                (Path(folder) / name).write_bytes(each.content)
            values = [f"--values={Path(folder) / name}" for name in names]
            command = [helm, "template", str(path.absolute()), *values, *flags]
            try:
                done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE)
            except OSError as error:
                fix = "install Helm, or give the rendered manifests"
                raise ConfigError(
                    f"{self.path} is a chart, and {helm} cannot be run ({error.strerror}): {fix}"
                ) from None
            except subprocess.TimeoutExpired:
                raise ConfigError(f"helm took over {_PATIENCE}s to render {self.path}: render it yourself") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").partition("\n\nUse --debug")[0].strip()
            for name, each in names.items():
                said = said.replace(str(Path(folder) / name), str(each.path))
            raise RenderError(f"helm cannot render {self.path}: {said[-2000:].removeprefix('Error: ')}")
        return done.stdout


def find_charts(paths: Sequence[object], values: Sequence[str]) -> list[Chart | None]:
    """Give the chart at each path, with those values files."""
    files = [*map(ValuesFile.read, values)]
    charts = [Chart.at(each, files) for each in paths]
    if files and not any(charts):
        raise ConfigError("--values needs a chart: give its folder with -f, or drop --values")
    return charts


def with_charts_rendered(paths: Paths | None, values: Sequence[str] | None = None) -> Paths | None:
    listed: list[Any] = [*paths] if isinstance(paths, list | tuple) else [paths]
    charts = find_charts(listed, values or ())
    if not any(charts):
        return paths
    return [chart.render() if chart else path for path, chart in zip(listed, charts, strict=True)]
