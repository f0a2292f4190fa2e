"""The image on its own, confined as a restricted pod is."""

import pytest

from .engine import docker
from .lab import get, wait_for

CONFINED = ("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges")


@pytest.mark.parametrize(
    ("options", "arguments", "port"),
    [([], [], 8080), (["--entrypoint=/consumer"], ["-port=8081"], 8081)],
    ids=["entrypoint", "upstream's command"],
)
def test_the_server_is_reachable_small_and_stops_at_once(engine, built_image, options, arguments, port):
    run = ["run", "--detach", *CONFINED, f"--publish=127.0.0.1::{port}", *options, built_image, *arguments]
    container = docker(*run).stdout.strip()
    try:
        address = docker("port", container, port).stdout.strip()
        status = wait_for(lambda: get(f"http://{address}/v1/status"), "the server to answer").json()
        assert status["measure"] == "container"
        assert engine.inspect(container)["Config"]["User"] == "65532:65532"
        assert engine.usage([container], 1)[0].anonymous_mebibytes <= 26
        docker("stop", container)
        assert engine.inspect(container)["State"]["ExitCode"] == 0
    finally:
        docker("rm", "--force", container)


def test_server_and_driver_import_nothing_that_lacks_bytecode(built_image):
    imports = "import resource_consumer_server._http, resource_consumer._cli.run"
    result = docker("run", "--rm", *CONFINED, "--entrypoint=python", built_image, "-v", "-c", imports)
    loaded = [line for line in result.stderr.splitlines() if line.startswith("# code object from")]
    assert len(loaded) > 100
    assert [line for line in loaded if ".pyc" not in line] == []


def test_the_driver_runs_as_the_images_user_on_a_read_only_root(built_image):
    run = ["run", "--memory=100Mi", "--for=1s", "--period=250ms"]
    result = docker("run", "--rm", *CONFINED, "--entrypoint=resource-consumer", built_image, *run, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
