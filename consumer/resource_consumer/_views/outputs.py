"""The files that a run leaves: checked before any load is sent, and written however the run ends."""

import os
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from .._core.events import Event, Listener, Result, RunEnded
from .._errors import ConfigError, RunError, as_own_error
from .markdown import MARKER, no_verdict_markdown, run_markdown
from .record import RecordWriter
from .summary import Summary

FilePath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Outputs:
    record: FilePath | None = None
    report: FilePath | None = None
    junit: FilePath | None = None
    markdown: FilePath | None = None

    def withdraw_verdict(self) -> None:
        """Blank an earlier run's JUnit file, which CI would publish if this run were refused or killed."""
        if self.junit is None or not Path(self.junit).is_file():
            return
        from .junit import render_junit

        with suppress(OSError), open(self.junit, "r+b") as file:  # an unwritable file is reported later
            if b"<testsuite" in file.read(1000):  # a slip on the command line may have named another file
                file.seek(0)
                file.write(render_junit(Summary()))
                file.truncate()

    @contextmanager
    def open(self, summary: Summary, inputs: Iterable[FilePath] = ()) -> Iterator[list[Listener]]:
        """Give the listeners that feed the files, `summary` first. No file of `inputs` will be overwritten."""
        roles = {"record": self.record, "report": self.report, "JUnit file": self.junit, "summary": self.markdown}
        check_writable(roles, inputs)
        listeners: list[Listener] = [summary]
        writes: list[Callable[[], None]] = []
        with ExitStack() as files:
            if self.report is not None:
                from .html import HtmlReport

                report = HtmlReport(summary)
                listeners.append(report)
                writes.append(partial(write_file, self.report, lambda: report.render().encode()))
            if self.junit is not None:
                from .junit import render_junit

                writes.append(partial(write_file, self.junit, lambda: render_junit(summary)))
            if self.markdown is not None:
                writes.append(partial(write_file, self.markdown, lambda: run_markdown(summary).encode()))
            if self.record is not None:
                writer = files.enter_context(closing(RecordWriter(Path(self.record))))
                listeners.append(partial(_record, writer, summary))
                writes.append(lambda: writer(summary.ended) if summary.ended else None)
            files.callback(_write_verdict, writes, summary)
            yield listeners


@contextmanager
def never_stale(markdown: FilePath | None) -> Iterator[None]:
    """An earlier summary must not outlast a command that is refused or killed. A refusal's reason takes its place."""
    if markdown is None:
        yield
        return
    path = Path(markdown)
    unfinished = no_verdict_markdown("The command did not finish.").encode()

    def content() -> bytes:
        with path.open("rb") as file:
            return file.read(len(unfinished) + 1)

    with suppress(OSError):  # an unwritable file is reported later
        # A slip on the command line may have named another file.
        if path.is_file() and content().startswith(MARKER.encode()):
            path.write_bytes(unfinished)
    try:
        yield
    except Exception as error:
        with suppress(OSError):
            if not path.exists() or (path.is_file() and content() in (b"", unfinished)):
                path.write_bytes(no_verdict_markdown(str(as_own_error(error))).encode())
        raise


def check_writable(
    outputs: Mapping[str, FilePath | None], inputs: Iterable[FilePath], yaml: Container[str] = ()
) -> None:
    """Refuse an output that cannot be written or would overwrite an input. Only roles in `yaml` may replace YAML."""
    taken = {_identity(Path(path)): f"the input {path}" for path in inputs}
    for role, path in ((role, Path(name)) for role, name in outputs.items() if name is not None):
        if _identity(path) in taken:
            raise ConfigError(f"the {role} {path} would overwrite {taken[_identity(path)]}: choose another name")
        if role not in yaml and path.suffix in (".yaml", ".yml") and path.exists():
            raise ConfigError(f"the {role} {path} would overwrite a YAML file: choose another name")
        taken[_identity(path)] = f"the {role}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            existed = path.exists()
            path.open("ab").close()
            if not existed:
                path.unlink()
        except OSError as error:
            raise ConfigError(f"cannot write the {role} {path} ({error.strerror}): choose another place") from None


def _identity(path: Path) -> object:
    """Give what is the same for every name of one file, hard links included."""
    with suppress(OSError):
        if path.is_file():
            return path.stat().st_dev, path.stat().st_ino
    return path.resolve()


def _record(writer: RecordWriter, summary: Summary, event: Event) -> None:
    try:
        if not isinstance(event, RunEnded):  # that line waits for the other files
            writer(event)
    except RunError as error:
        # At the record's first line, no run is under way that would end with this error.
        _mark_broken(summary, error)
        raise


def _write_verdict(writes: list[Callable[[], None]], summary: Summary) -> None:
    """A file that cannot be written breaks the run, so those that were written before it are written again."""
    failure = None
    done = 0
    while summary.started and done < len(writes):
        try:
            writes[done]()
            done += 1
        except RunError as error:
            _mark_broken(summary, error)
            del writes[done]
            failure = failure or error
            done = 0
    if failure:
        raise failure


def write_file(path: FilePath, render: Callable[[], bytes]) -> None:
    try:
        Path(path).write_bytes(render())
    except OSError as error:
        raise RunError(f"cannot write {path} ({error.strerror}): free some space") from None


def _mark_broken(summary: Summary, error: RunError) -> None:
    ended = summary.ended
    earlier = ended.message.splitlines() if ended and ended.result is Result.BROKEN else []
    message = "\n".join(dict.fromkeys([*earlier, str(error)]))
    summary(RunEnded(t=ended.t if ended else 0.0, result=Result.BROKEN, exit_status=error.exit_status, message=message))
