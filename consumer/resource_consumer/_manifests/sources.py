"""Which files a path stands for, and their documents."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from shlex import quote

from .._errors import ConfigError
from .._parsing.documents import Document
from .._parsing.yaml_files import MANIFEST_LIMITS, parse_manifests, read_bytes

STANDARD_INPUT = Path("-")
_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# These leave every count, request and target as the files have it.
_HARMLESS_KEYS = {
    *("apiVersion", "kind", "metadata", "resources", "bases", "namespace", "namePrefix", "nameSuffix", "images"),
    *("labels", "commonLabels", "commonAnnotations", "configMapGenerator", "secretGenerator", "generatorOptions"),
    *("sortOptions", "buildMetadata"),
}


class Sources:
    """`files` are all that were read."""

    def __init__(self) -> None:
        self.files: list[Path] = []
        self.given_as: dict[str, int] = {}  # for each source, which of the paths led to it
        self.contents: dict[str, bytes] = {}
        self._room = MANIFEST_LIMITS.bytes

    def documents(self, paths: Sequence[Path]) -> Iterator[Document]:
        # All are read before any is parsed, so that too much is refused at once.
        contents = [(n, *self._read(file)) for n, path in enumerate(paths) for file in self._files_of(path)]
        for number, source, content in contents:
            self.given_as[source], self.contents[source] = number, content
            yield from parse_manifests(source, content)

    def _read(self, file: Path) -> tuple[str, bytes]:
        piped = file is STANDARD_INPUT
        if piped and (not sys.stdin or sys.stdin.isatty()):
            raise ConfigError("`-` is standard input, and nothing is piped in: put `helm template . |` before this")
        source, content = (
            "standard input" if piped else str(file),
            read_bytes(sys.stdin.buffer if piped else file, self._room),
        )
        if piped and not content.strip():
            raise ConfigError("standard input is empty: see whether the command before the `|` failed")
        self.files += [] if piped else [file]
        self._room -= len(content)
        if self._room < 0:
            raise ConfigError(
                f"with {source}, the manifests are larger than the limit of {MANIFEST_LIMITS.bytes // 2**20}Mi: "
                "keep only the HPA and its workload, as `helm template --show-only` does"
            )
        return source, content

    def _files_of(self, path: Path, around: tuple[Path, ...] = ()) -> Iterator[Path]:
        """A folder's files in the order of their names, those of the folders inside it included."""
        if path.name in _KUSTOMIZATIONS and path.is_file():
            path = path.parent
        if path is STANDARD_INPUT or not path.is_dir():
            yield path
            return
        if path.resolve() in around:
            raise ConfigError(f"{path} contains itself: mend the link or the kustomization that leads back to it")
        around = (*around, path.resolve())
        if (path / "Chart.yaml").exists():
            raise _to_build(path, "is a Helm chart, not its output", "helm template")
        try:
            entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from None
        if kustomization := next((entry for entry in entries if entry.name in _KUSTOMIZATIONS), None):
            entries = self._resources_of(kustomization)
        for entry in entries:
            if kustomization or entry.is_dir() or entry.suffix.lower() in _SUFFIXES:
                yield from self._files_of(entry, around)

    def _resources_of(self, kustomization: Path) -> list[Path]:
        folder, written = kustomization.parent, {}
        for document in parse_manifests(*self._read(kustomization)):
            written = document.data if isinstance(document.data, dict) else {}
        if changes := sorted(key for key in written.keys() - _HARMLESS_KEYS if written[key]):
            raise _to_build(
                folder, f"has a kustomization with `{changes[0]}`, which changes objects", "kubectl kustomize"
            )
        resources = [folder / str(each) for key in ("bases", "resources") for each in written.get(key) or ()]
        if not all(each.exists() for each in resources):
            raise _to_build(folder, "has a kustomization with resources that are not files here", "kubectl kustomize")
        return resources


def _to_build(folder: Path, why: str, command: str) -> ConfigError:
    return ConfigError(f"{folder} {why}: run `{command} {quote(str(folder))} | resource-consumer ... -f -`")
