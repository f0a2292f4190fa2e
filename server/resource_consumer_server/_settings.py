"""The command line and its environment variables."""

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from . import __version__

PROGRAM = "resource-consumer-server"
BACKLOG = 4096  # connections that can wait to be accepted, as they must during start-up
_LARGEST = 2**63 - 1


class Caps(NamedTuple):
    """What callers may ask for. CPU and memory apply to the sum of all leases."""

    cpu: int = 1_000_000
    memory: int = 4 * 2**40
    duration: int = 7 * 24 * 3600
    leases: int = 4096
    metrics: int = 256
    body: int = 64 * 1024


class Imitation(NamedTuple):
    """How the server resembles an application. Amounts are millicores and bytes."""

    baseline_cpu: int = 0
    baseline_memory: int = 0
    startup_cpu: int = 0
    startup_memory: int = 0
    startup_seconds: float = 0.0
    ready_after: float = 0.0
    repay_startup: bool = False


class Settings(NamedTuple):
    host: str
    port: int
    measure: str
    token: str | None
    caps: Caps
    cpu_limit: int | None
    memory_limit: int | None
    exit_with_stdin: bool
    imitation: Imitation = Imitation()
    token_sha256: str | None = None
    exit_when_idle: float | None = None


# name: (unit, least value, what it caps)
_CAP_FLAGS = {
    "cpu": ("millicores", 0, "the sum of all CPU levels"),
    "memory": ("bytes", 0, "the sum of all memory levels"),
    "duration": ("seconds", 1, "how long one lease or request lasts"),
    "leases": ("leases", 1, "how many leases are held at once"),
    "metrics": ("names", 0, "how many custom metrics are exposed"),
    "body": ("bytes", 1024, "the size of a request body"),  # any release fits in the least value
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message} (see --help)\n")


def parse_settings(arguments: Sequence[str], environment: Mapping[str, str]) -> Settings:
    """Flags win over the environment. Exits with status 2 and one line on bad input."""
    parser = _Parser(
        prog=PROGRAM,
        description="Hold CPU, memory and custom metrics at the levels asked for over HTTP.",
        allow_abbrev=False,
    )

    def add_with_variable(flag: str, parse: Callable[[str], Any], default: object, metavar: str, text: str) -> None:
        variable = "RESOURCE_CONSUMER_" + flag.upper().replace("-", "_")
        text = f"{text} (default: {'none' if default is None else default}; or set {variable})"
        if environment.get(variable):
            try:
                default = parse(environment[variable])
            except argparse.ArgumentTypeError as error:
                parser.error(f"{variable}: {error}")
        parser.add_argument(f"--{flag}", type=parse, default=default, metavar=metavar, help=text)

    add_with_variable("host", _host, "127.0.0.1", "HOST", "address to listen on, or * for all")
    parser.add_argument(
        "--port", "-port", type=_whole("a port", 0, 65535), default=8080, help="0 picks a free one (default: 8080)"
    )
    add_with_variable("measure", _measure, "process", "process|container", "whose usage a level stands for")
    add_with_variable("token", _token, None, "TOKEN", "require this in the X-Resource-Consumer-Token header")
    for name, (unit, least, text) in _CAP_FLAGS.items():
        add_with_variable(f"max-{name}", _whole(unit, least), getattr(Caps(), name), unit.upper(), f"cap on {text}")
    parser.add_argument(
        "--cpu-limit", type=_whole("millicores", 1), metavar="MILLICORES", help="act as if under this CPU limit"
    )
    parser.add_argument(
        "--memory-limit", type=_whole("bytes", 2**20), metavar="BYTES", help="act as if under this memory limit"
    )
    parser.add_argument("--exit-with-stdin", action="store_true", help="exit when standard input ends")
    parser.add_argument(
        "--exit-when-idle", type=_seconds, metavar="SECONDS", help="exit after this long with no accepted request"
    )
    parser.add_argument("--token-sha256", type=_digest, metavar="HEX", help="as --token, for one with this digest")
    for use, when in (("baseline", "always"), ("startup", "for --startup-seconds")):
        for resource, unit in (("cpu", "millicores"), ("memory", "bytes")):
            text = f"use this {when}, besides the leases"
            parser.add_argument(f"--{use}-{resource}", type=_whole(unit, 0), default=0, metavar=unit.upper(), help=text)
    for flag, text in (("startup-seconds", "how long start-up lasts"), ("ready-after", "fail /healthz for this long")):
        parser.add_argument(f"--{flag}", type=_seconds, default=0.0, metavar="SECONDS", help=text)
    parser.add_argument(
        "--repay-startup", action="store_true", help="count the CPU spent on starting as the first part of the load"
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")

    given = parser.parse_args(arguments)
    return Settings(
        host=given.host,
        port=given.port,
        measure=given.measure,
        token=given.token,
        caps=Caps(**{name: getattr(given, f"max_{name}") for name in _CAP_FLAGS}),
        cpu_limit=given.cpu_limit,
        memory_limit=given.memory_limit,
        exit_with_stdin=given.exit_with_stdin,
        imitation=Imitation(*(getattr(given, name) for name in Imitation._fields)),
        token_sha256=given.token_sha256,
        exit_when_idle=given.exit_when_idle,
    )


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text):
        raise argparse.ArgumentTypeError(f"got {text!r}; give seconds as a plain number, such as 30 or 0.5")
    return float(text)


def _digest(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise argparse.ArgumentTypeError(f"got {text!r}; give the 64 hexadecimal digits that sha256sum prints")
    return text.lower()


def _whole(unit: str, least: int, most: int = _LARGEST) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most:
            return int(text)
        bounds = f"at least {least}" if most == _LARGEST else f"from {least} to {most}"
        raise argparse.ArgumentTypeError(f"got {text!r}; give {unit} as a plain whole number, {bounds}")

    return parse


def _host(text: str) -> str:
    if not text:  # the socket module would take it for every interface
        raise argparse.ArgumentTypeError("it is empty; give an address, such as 0.0.0.0 for every interface")
    return text.removeprefix("[").removesuffix("]")


def _measure(text: str) -> str:
    if text not in ("process", "container"):
        raise argparse.ArgumentTypeError(f"got {text!r}; give process or container")
    return text


def _token(text: str) -> str:
    token = text.strip()  # a Secret made from a file usually ends in a newline
    if not (token and token.isascii() and token.isprintable()):
        raise argparse.ArgumentTypeError("it cannot travel in a header; give one or more printable ASCII characters")
    return token
