import pytest

from desktop_agent.models.presets import PRESETS
from desktop_agent.models.registry import Models
from tests.support.server import ModelServer


class Keys(dict):
    async def get(self, address):
        return super().get(address)


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
    assert not running.rejected


@pytest.fixture
def keys():
    return Keys()


@pytest.fixture
def servers(server):
    """What the person has set up: every kind of server, all at the test's own."""
    return dict.fromkeys(["mine", *PRESETS], server.url)


@pytest.fixture
def options():
    """What the person has set for each address."""
    return {}


@pytest.fixture
async def models(home, keys, servers, options, monkeypatch):
    for preset in PRESETS.values():
        monkeypatch.delenv(preset.key_variable, raising=False)
    registry = Models(home, keys, lambda: servers, lambda: options)
    yield registry
    await registry.close()
