"""The image on its own, confined as a restricted pod is."""

import base64
import ssl
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from .engine import docker
from .installed import run as run_outside_checkout
from .lab import get, unique_name, wait_for

pytestmark = pytest.mark.alone
CONFINED = ("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges")
EXAMPLES = Path(__file__).parents[2] / "examples"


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
        print(f"the server took {status['cpu']['used_seconds']:.3f} s of CPU to start")
        assert engine.inspect(container)["Config"]["User"] == "65532:65532"
        assert engine.usage([container], 1)[0].anonymous_mebibytes <= 16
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
    run = ["run", "--memory=100Mi", "--for=4s", "--period=250ms"]
    result = docker("run", "--rm", *CONFINED, "--entrypoint=resource-consumer", built_image, *run, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_report_written_in_the_image_holds_plotlys_script(built_image):
    script = "resource-consumer run --metric QPS=3 --for 1s --period 250ms --report /tmp/r.html >&2; cat /tmp/r.html"
    page = docker("run", "--rm", *CONFINED, "--tmpfs=/tmp", "--entrypoint=sh", built_image, "-c", script).stdout
    plotly = page.partition("* plotly.js v")[2].partition("</script>")[0]
    assert len(plotly) > 3e6


def test_the_image_makes_the_metrics_apis_manifests_and_certificate(built_image):
    run = ["run", "--rm", *CONFINED, f"--volume={EXAMPLES}:/examples:ro", "--entrypoint=resource-consumer", built_image]
    printed = docker(*run, "manifests", "/examples/hpa-metrics.yaml", "--image", built_image, "--install-metrics-api")
    objects = {each["kind"]: each for each in YAML(typ="safe").load_all(printed.stdout)}
    ssl.create_default_context(cadata=base64.b64decode(objects["APIService"]["spec"]["caBundle"]).decode())


def test_an_installed_wheel_builds_the_image_with_no_clone(engine, installed_wheel, tmp_path):
    _, command = installed_wheel
    name = f"resource-consumer:{unique_name()}"
    run_outside_checkout(command, "image", name, cwd=tmp_path, timeout=900)
    try:
        load = ["run", "--metric=QPS=3", "--for=1s", "--period=250ms"]
        assert "PASSED" in docker("run", "--rm", *CONFINED, "--entrypoint=resource-consumer", name, *load).stdout
    finally:
        docker("image", "rm", "--no-prune", name)


def test_the_image_adds_little_to_its_base(engine, built_image):
    # By the history, because BuildKit does not leave the base among the engine's images.
    steps = engine.client.get(f"/images/{built_image}/history").raise_for_status().json()[::-1]
    first = next(index for index, step in enumerate(steps) if "ARG PIP_NO_CACHE_DIR" in step["CreatedBy"])
    megabytes = sum(step["Size"] for step in steps[first:]) / 1e6
    print(f"the image adds {megabytes:.1f} MB to its base")
    assert 0 < megabytes <= 103
