"""The program: its list of commands, and how an error becomes a message and an exit status."""

import signal
import sys
from typing import Annotated, NoReturn

import typer

from .._errors import ConfigError, as_own_error
from . import cluster_commands, commands
from .process import prepare_process

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

_EXAMPLES = """\b
Examples:
  resource-consumer run --cpu 250m --memory 100Mi --for 10s --period 1s
  resource-consumer run --target dns://server:8080 --cpu 1.5 --metric QPS=30 --for 5m
  resource-consumer scan http://localhost:9090 --report scan.html
  resource-consumer plan scenario.yaml -f chart/ --values production.yaml
  resource-consumer run scenario.yaml --target compose://server --report report.html
  resource-consumer image resource-consumer:local
  resource-consumer run scenario.yaml --target k8s --kube-context kind-kind --image resource-consumer:local

\b
Exit status:
  0 passed   1 expectation not met   2 bad input or set-up
  3 the test's conditions did not hold, such as load that did not arrive   4 the run broke   130, 143 interrupted
"""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"resource-consumer {version('resource-consumer')}")
        raise typer.Exit


@app.callback(epilog=_EXAMPLES, invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A load generator for testing autoscalers: exact load, and proof that it arrived."""
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(ConfigError.exit_status)


# These refuse extra arguments themselves. typer would print them, and they may be the rest of a secret header.
_TAKES_HEADERS = {"allow_extra_args": True}

app.command(epilog=_EXAMPLES)(commands.run)
app.command()(commands.plan)
app.command()(commands.compare)
app.command()(commands.tune)
app.command(context_settings=_TAKES_HEADERS)(commands.scan)
app.command("report")(commands.rebuild_report)
app.command(context_settings=_TAKES_HEADERS)(commands.trace)
app.command()(cluster_commands.image)
app.command()(cluster_commands.doctor)
app.command()(cluster_commands.manifests)
app.command()(cluster_commands.cleanup)
app.command()(commands.schema)


def main() -> None:
    prepare_process()
    try:
        # Left to find the arguments itself, typer expands globs on Windows, even that of `--series 'web-*'`.
        sys.exit(app(sys.argv[1:], prog_name="resource-consumer", standalone_mode=False))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(128 + signal.SIGINT)
    except typer.TyperException as error:
        fail(f"{error.format_message()} (see --help)", ConfigError.exit_status)
    except Exception as error:
        own = as_own_error(error)
        fail(str(own), own.exit_status)


def fail(message: str, status: int) -> NoReturn:
    from .._views.text import printable

    print(f"error: {printable(message)}".replace("\n", "\n       "), file=sys.stderr)
    sys.exit(status)
