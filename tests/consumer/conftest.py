import pytest
from hypothesis import settings

from tests.consumer.virtual_time import VirtualTimeLoop

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    """Virtual time. Modules with real processes and sockets use `real_time` instead."""
    return "asyncio", {"loop_factory": VirtualTimeLoop}
