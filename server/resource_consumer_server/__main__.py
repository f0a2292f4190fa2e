"""Start-up, in the order that lets a replica take connections soonest: signals, socket, and then the event loop."""

import contextlib
import gc
import os
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from ._meter import Meter, NoCgroupError
from ._settings import BACKLOG, PROGRAM, parse_settings

_WANTED_OPEN_FILES = 10240  # the most that macOS grants everywhere


def main() -> None:
    # PID 1 ignores any signal it has no handler for. There is nothing to save, and the kernel frees the load.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    threading.excepthook = _die_with_thread

    settings = parse_settings(sys.argv[1:], os.environ)
    if sys.platform == "win32":
        _refuse_to_start("the server needs Linux or macOS: use WSL, or its image")
    try:
        meter = Meter(settings.measure, settings.cpu_limit, settings.memory_limit)
    except NoCgroupError as error:
        _refuse_to_start(str(error))
    host = ("::" if socket.has_dualstack_ipv6() else "0.0.0.0") if settings.host == "*" else settings.host
    listener = _listen(host, settings.port)
    started = time.monotonic()
    host = f"[{host}]" if ":" in host else host
    print(f"listening on http://{host}:{listener.getsockname()[1]}", flush=True)

    if settings.exit_with_stdin:
        threading.Thread(target=_exit_at_end_of_stdin, name="stdin", daemon=True).start()
    if settings.exit_when_idle:
        _offer_to_the_oom_killer()
    _allow_many_connections()

    gc.disable()  # imports make little garbage, so collecting during them only delays the first reply
    from ._http import serve

    gc.freeze()
    gc.enable()
    serve(listener, settings, meter, started)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port),
            family=socket.AF_INET6 if ":" in host else socket.AF_INET,
            backlog=BACKLOG,
            dualstack_ipv6=host == "::" and socket.has_dualstack_ipv6(),
        )
    except (OSError, TypeError) as error:  # TypeError is how the socket module reports an unencodable name
        _refuse_to_start(
            f"cannot listen on {host} port {port}: {error}; "
            "give a --host of this machine and a free --port (0 picks one)"
        )


def _allow_many_connections() -> None:
    """Kubernetes' e2e controller opens a connection for every request and never closes it."""
    import resource  # which Windows lacks

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_OPEN_FILES)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _offer_to_the_oom_killer() -> None:
    """Such a server is a guest in an application's pod. Should memory run out, the kernel is to kill the guest."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def _exit_at_end_of_stdin() -> None:
    with contextlib.suppress(OSError):
        while os.read(0, 4096):
            pass
    os._exit(0)


def _die_with_thread(failure: threading.ExceptHookArgs) -> None:
    """A server that has lost its burner must not go on looking healthy."""
    try:
        threading.__excepthook__(failure)
    finally:
        os._exit(1)


def _refuse_to_start(reason: str) -> NoReturn:
    print(f"{PROGRAM}: error: {reason}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
