"""The files that a run leaves: checked before any load is sent, and written however the run ends."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from .._core.events import Event, Listener, Result, RunEnded
from .._errors import ConfigError, RunError
from .record import RecordWriter
from .summary import Summary

FilePath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Outputs:
    record: FilePath | None = None
    report: FilePath | None = None
    junit: FilePath | None = None

    def withdraw_verdict(self) -> None:
        """Or a run that is refused or killed would leave an earlier run's green JUnit file for CI to publish."""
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
        self._check({Path(path).resolve(): "the input" for path in inputs})
        listeners: list[Listener] = [summary]
        with ExitStack() as files:
            # Written last, so that it can tell of a failure to write the others.
            if self.junit is not None:
                from .junit import render_junit

                files.callback(_write, self.junit, summary, lambda: render_junit(summary))
            if self.report is not None:
                from .html import HtmlReport

                report = HtmlReport(summary)
                listeners.append(report)
                files.callback(_write, self.report, summary, lambda: report.render().encode())
            if self.record is not None:
                writer = files.enter_context(closing(RecordWriter(Path(self.record))))
                listeners.append(partial(_record, writer, summary))
            yield listeners

    def _check(self, taken: dict[Path, str]) -> None:
        for role, name in (("record", self.record), ("report", self.report), ("JUnit file", self.junit)):
            if name is None:
                continue
            path = Path(name)
            if path.resolve() in taken:
                raise ConfigError(f"the {role} {path} would overwrite {taken[path.resolve()]}: choose another name")
            if path.suffix in (".yaml", ".yml") and path.exists():
                raise ConfigError(f"the {role} {path} would overwrite a YAML file: choose another name")
            taken[path.resolve()] = f"the {role}"
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                existed = path.exists()
                path.open("ab").close()
                if not existed:
                    path.unlink()
            except OSError as error:
                raise ConfigError(f"cannot write the {role} {path} ({error.strerror}): choose another place") from None


def _record(writer: RecordWriter, summary: Summary, event: Event) -> None:
    try:
        writer(event)
    except RunError as error:
        # At the record's first and last lines, no run is under way that would end with this error.
        _mark_broken(summary, error, event.t)
        raise


def _write(path: FilePath, summary: Summary, render: Callable[[], bytes]) -> None:
    if not summary.started:
        return
    try:
        Path(path).write_bytes(render())
    except OSError as error:
        failure = RunError(f"cannot write {path} ({error.strerror}): free some space")
        _mark_broken(summary, failure, summary.ended.t if summary.ended else 0.0)
        raise failure from None


def _mark_broken(summary: Summary, error: RunError, t: float) -> None:
    earlier = summary.ended.message if summary.ended and summary.ended.result is Result.BROKEN else ""
    message = "\n".join(dict.fromkeys(filter(None, [earlier, str(error)])))
    summary(RunEnded(t=t, result=Result.BROKEN, exit_status=error.exit_status, message=message))
