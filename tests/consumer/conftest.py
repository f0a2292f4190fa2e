import gc
import math

import pytest
from hypothesis import settings

from resource_consumer._simulation import compiling, repeats
from resource_consumer._simulation.compiling import prepare_engine
from tests.consumer.virtual_time import VirtualTimeLoop

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command does


def pytest_itemcollected(item):
    """Compiling the model takes half a minute, after every change of the source."""
    if "compiled" in item.fixturenames:
        item.add_marker(pytest.mark.slow)


@pytest.fixture
def anyio_backend():
    """Virtual time. Modules with real processes and sockets use `real_time` instead."""
    return "asyncio", {"loop_factory": VirtualTimeLoop}


@pytest.fixture(autouse=True)
def _fewer_seeds(request, monkeypatch):
    """Most tests are about the typical run, which a few seeds find."""
    if "all_seeds" not in request.keywords:
        monkeypatch.setattr(repeats, "MOST_RUNS", 11)


@pytest.fixture(autouse=True)
def _no_compiling_in_quick_tests(request, monkeypatch):
    if "slow" not in request.keywords:
        monkeypatch.setattr(compiling, "_WORTH_COMPILING", math.inf)


@pytest.fixture
def compiled():
    """The engine stays compiled for the tests that follow in this process."""
    pytest.importorskip("numba")
    prepare_engine(math.inf, print)
