"""The suites' conftest.py."""

import time

import anyio
import pytest

from resource_consumer._run import session
from tests.consumer.fakes import FakePlatform, FakeServer


def pytest_addoption(parser):
    parser.addoption("--kube-context", default="prod")  # a suite's own default is no choice of cluster


class Platform(FakePlatform):
    def open(self, stream, settings):
        self.servers["r0"] = FakeServer()  # on the loop, whose clock it reads
        return super().open(stream, settings)


@pytest.fixture(scope="module", autouse=True)
def fake_replicas():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "choose_platform", lambda *_: Platform())
        yield


class Faults:
    def __init__(self, given):
        self.consumer = getattr(given, "_consumer", given)

    def break_the_background(self):
        self.consumer._platform.replicas = lambda container: 1 / 0
        return self

    def refuse_the_load(self):
        self.consumer._platform.servers["r0"].fault = 422

    def sleep_until_broken(self):
        while not self.consumer._run.load.failure:
            time.sleep(0.01)

    async def wait_until_broken(self):
        while not self.consumer._run.load.failure:
            await anyio.sleep(0.01)


@pytest.fixture
def faults():
    return Faults
