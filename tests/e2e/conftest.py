"""Fixtures for the tests that need an installed wheel or a Docker engine. `make e2e` finds or starts an engine."""

import os

import pytest

from .engine import Engine, NoEngine
from .installed import install_wheel
from .lab import Lab, unique_name


@pytest.fixture(scope="session")
def installed_wheel(tmp_path_factory):
    return install_wheel(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def engine():
    try:
        engine = Engine()
    except NoEngine as error:
        if os.environ.get("E2E_REQUIRE_DOCKER"):
            pytest.fail(f"the engine that `make e2e` found is gone: {error}")
        pytest.skip(f"needs Docker with Compose, or `make e2e` on a machine that can run tests/testbed: {error}")
    with engine.client:
        yield engine


@pytest.fixture(scope="session")
def built_image(engine, tmp_path_factory):
    """Built by Compose from the real Dockerfile, under a name that leaves the user's own image alone."""
    name = "resource-consumer:e2e"
    Lab(engine, name, tmp_path_factory.mktemp(unique_name())).compose("build", timeout=900)
    return name


@pytest.fixture
def lab(engine, built_image, tmp_path):
    with Lab(engine, built_image, tmp_path / unique_name()) as lab:
        yield lab
