"""Which files a path stands for, and their documents."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from shlex import quote

from .._errors import ConfigError
from .._parsing.documents import Document
from .._parsing.validation import validate
from .._parsing.yaml_files import MANIFEST_LIMITS, parse_manifests, read_bytes
from .kustomization import KNOWN_KEYS, Kustomization
from .objects import without_nulls

STANDARD_INPUT = Path("-")
_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_OF_OBJECTS = {"metadata", "items", "spec"}


@dataclass(frozen=True)
class Rendered:
    """What Helm has made of a chart, by each template's name. `files` are the user's own that it read."""

    name: str
    templates: Mapping[str, bytes]
    files: Sequence[Path]

    def __str__(self) -> str:
        return self.name


def is_like_values(document: Document) -> bool:
    """Say whether the document is empty, or a mapping that is no Kubernetes object. Values may have a `kind` too."""
    data = document.data
    return data is None or (isinstance(data, dict) and not ("kind" in data and data.keys() & _OF_OBJECTS))


class Sources:
    """Reads manifests, up to a limit on their total size. `files` are all that were read."""

    def __init__(self) -> None:
        self.files: list[Path] = []
        self.given_as: dict[str, int] = {}  # for each source, which of the paths led to it
        self.contents: dict[str, bytes] = {}
        self._bytes_left = MANIFEST_LIMITS.bytes

    def documents(self, paths: Sequence[Path | Rendered]) -> Iterator[Document]:
        # All are read before any is parsed, so that too much is refused at once.
        contents = [(number, *each) for number, path in enumerate(paths) for each in self._contents_of(path)]
        for number, source, content, kustomizations in contents:
            self.given_as[source] = number
            self.contents[source] = content
            for document in parse_manifests(source, content):
                for kustomization in kustomizations:
                    kustomization.apply_to(document.data)
                yield document

    def manifests(self, paths: Sequence[Path | Rendered]) -> Iterator[Document]:
        """Give the documents, but refuse a file of values. To Helm, -f means that, and here it would have no effect."""
        named = {str(path) for path in paths if isinstance(path, Path)}
        for source, documents in groupby(self.documents(paths), key=lambda document: document.source):
            is_empty = True
            has_objects = False
            for document in documents:
                is_empty = is_empty and not document.data
                has_objects = has_objects or not is_like_values(document)
                yield document
            if source in named and not (is_empty or has_objects):
                fix = f"if it has values for a chart, give it as `--values {quote(source)}`"
                raise ConfigError(f"{source} has no Kubernetes object, so it would change nothing: {fix}")

    def _contents_of(self, path: Path | Rendered) -> Iterator[tuple[str, bytes, list[Kustomization]]]:
        if isinstance(path, Rendered):
            self.files += path.files
            yield from ((source, self._counted(source, content), []) for source, content in path.templates.items())
        else:
            yield from ((*self._read(file), kustomizations) for file, kustomizations in self._files_of(path))

    def _read(self, file: Path) -> tuple[str, bytes]:
        piped = file is STANDARD_INPUT
        if piped and (not sys.stdin or sys.stdin.isatty()):
            raise ConfigError("`-` is standard input, and nothing is piped in: put `helm template . |` before this")
        source = "standard input" if piped else str(file)
        content = read_bytes(sys.stdin.buffer if piped else file, self._bytes_left)
        if piped and not content.strip():
            raise ConfigError("standard input is empty: see whether the command before the `|` failed")
        if not piped:
            self.files.append(file)
        return source, self._counted(source, content)

    def _counted(self, source: str, content: bytes) -> bytes:
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise ConfigError(
                f"with {source}, the manifests are larger than the limit of {MANIFEST_LIMITS.bytes // 2**20}Mi: "
                "keep only the HPA and its workload, as `helm template --show-only` does"
            )
        return content

    def _files_of(self, path: Path, around: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[Kustomization]]]:
        """Give a folder's files in the order of their names, each with the kustomizations above it, innermost first."""
        if path.name in _KUSTOMIZATIONS and path.is_file():
            path = path.parent
        if path is STANDARD_INPUT or not path.is_dir():
            yield path, []
            return
        if path.resolve() in around:
            raise ConfigError(f"{path} contains itself: mend the link or the kustomization that leads back to it")
        around = (*around, path.resolve())
        if (path / "Chart.yaml").exists():
            raise ConfigError(f"{path} is a Helm chart, which only -f renders: add `-f {quote(str(path))}`")
        try:
            entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from None
        if file := next((entry for entry in entries if entry.name in _KUSTOMIZATIONS), None):
            kustomization = self._read_kustomization(file)
            for resource in (*kustomization.bases, *kustomization.resources):
                for found, inner in self._files_of(path / resource, around):
                    yield found, [*inner, kustomization]
            return
        for entry in entries:
            if entry.is_dir() or entry.suffix.lower() in _SUFFIXES:
                yield from self._files_of(entry, around)

    def _read_kustomization(self, file: Path) -> Kustomization:
        folder = file.parent
        document = next(parse_manifests(*self._read(file)), Document({}))
        written = without_nulls(document.data) if isinstance(document.data, dict) else {}
        if changes := sorted(key for key in written.keys() - KNOWN_KEYS if written[key]):
            why = f"has a kustomization with `{changes[0]}`, which changes objects"
            raise _to_build(folder, why)
        kustomization = validate(Kustomization, document, written)
        if not all((folder / each).exists() for each in (*kustomization.bases, *kustomization.resources)):
            raise _to_build(folder, "has a kustomization with resources that are not files here")
        return kustomization


def _to_build(folder: Path, why: str) -> ConfigError:
    return ConfigError(f"{folder} {why}: run `kubectl kustomize {quote(str(folder))} | resource-consumer ... -f -`")
