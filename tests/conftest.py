import gc
import os

import pytest
import structlog

from tests.support.nats import NatsServer
from tests.support.stack import running_stack
from tests.support.yard import open_yard

pytest_plugins = ["tests.support.schedule", "tests.support.gpus"]


def pytest_configure():
    # The developer's own settings and cloud account must never reach a test.
    for name in [name for name in os.environ if name.startswith("MODELYARD_") and "_TEST_" not in name]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # By default it takes half a second to colour one traceback.
    structlog.dev.ConsoleRenderer.get_active().exception_formatter = structlog.dev.plain_traceback


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collection imports torch and transformers, which the garbage collector would walk again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # As in a service.
        gc.enable()


@pytest.fixture(autouse=True, scope="session")
def _private_home(tmp_path_factory):
    os.environ["MODELYARD_HOME"] = str(tmp_path_factory.mktemp("default-home"))


@pytest.fixture
def nats_server(tmp_path):
    with NatsServer(tmp_path / "nats") as server:
        yield server


@pytest.fixture
async def yard(nats_server, tmp_path):
    async with open_yard(nats_server.url, tmp_path / "home") as opened:
        yield opened


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    """Shared: copy it before altering it."""
    from tests.support.models import tiny_model

    return tiny_model(tmp_path_factory.mktemp("models") / "tiny-llama")


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """Shared by many tests: use a project of your own, tear down what you deploy, and break nothing."""
    with running_stack(tmp_path_factory.mktemp("stack")) as running:
        yield running
