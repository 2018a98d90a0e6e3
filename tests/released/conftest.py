import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.events import Failed
from tests.released.unpack import unpack


@dataclass
class Released:
    root: Path
    expected: dict

    def id(self, conversation):
        return self.expected["conversations"][conversation]["id"]


@pytest.fixture
def released(tmp_path, server, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("The stored paths, modes and links are those of Linux.")
    root = tmp_path.resolve() / "user"
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(root / "home"))
    monkeypatch.delenv("OPENAI_BASE_URL")  # the stored server has to do
    return Released(root, unpack(root, server.url))


@pytest.fixture
async def app(released):
    """The app on the released home, of which it may have no complaint."""
    app, events = App(), []
    app.subscribe(events.append)
    yield app
    await app.close()
    assert not [event for event in events if isinstance(event, Failed)]


@pytest.fixture
def opened(app, released):
    return lambda conversation: app.open_chat(released.id(conversation))
