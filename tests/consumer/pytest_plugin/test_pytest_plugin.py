import subprocess
import sys

SUITE = """
import anyio, pytest
from tests.consumer.fakes import FakePlatform, FakeServer
import resource_consumer._run.session as module

pytestmark = pytest.mark.resource_consumer(period="50ms", metrics={"QPS": 1})

@pytest.fixture
def server(monkeypatch, anyio_backend):
    servers = []
    monkeypatch.setattr(module, "choose_platform", lambda *_: servers.append(FakeServer()) or FakePlatform(*servers))
    return servers

def break_the_background(consumer):
    consumer._platform.replicas = lambda container: 1 / 0

async def test_breaks_during_a_wait(server, local_consumer):
    break_the_background(local_consumer)
    await local_consumer.wait_for_replicas(5, within="1h")

async def test_breaks_unnoticed(server, local_consumer):
    break_the_background(local_consumer)
    await anyio.sleep(0.5)

async def test_load_is_refused(server, local_consumer):
    server[0].fault = 422
    events = local_consumer.events()
    async for event in events:
        if event.kind == "load_judged" and event.outcome == "refused":
            break

async def test_the_next_one_is_fine(local_consumer):
    await local_consumer.wait_for_delivery()

def test_cannot_await(local_consumer): ...

async def test_needs_a_context(throwaway_consumer): ...

@pytest.mark.resource_consumer("k8s://default/deploy/web")
async def test_needs_a_context_too(workload_consumer): ...
"""


def test_each_failure_is_its_own_tests_and_shows_the_timeline(tmp_path, pytestconfig):
    (tmp_path / "test_suite.py").write_text(SUITE)
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--kube-context', default='prod')"
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        tmp_path,
        f"--rootdir={tmp_path}",
        "-c",
        "/dev/null",
        "-rfEs",
        "--tb=short",
    ]
    output = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, timeout=120).stdout
    assert " 3 failed, 1 passed, 2 skipped, 1 error in " in output, output
    assert output.count("resource-consumer timeline") == 3
    assert "refused (r0: HTTP 422" in output
    assert "pass --kube-context" in output
    assert "make it an `async def`" in output


def test_the_plugin_imports_next_to_nothing():
    code = "import sys, pytest; before = set(sys.modules); import resource_consumer._pytest_plugin"
    code += "; print(*sorted(set(sys.modules) - before))"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert imported.split() == ["resource_consumer", "resource_consumer._errors", "resource_consumer._pytest_plugin"]
