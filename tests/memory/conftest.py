import pytest

from desktop_agent.memory.files import Memory
from desktop_agent.memory.library import Library


@pytest.fixture
async def library(home):
    library = Library(home / "cache")
    yield library
    await library.close()


@pytest.fixture
def remember(library):
    """Makes a conversation's memory."""

    def make(saved=None, changed=lambda: None, limit=20, numbered=False):
        return Memory(library, saved, changed, lambda: limit, lambda: numbered)

    return make


@pytest.fixture
def memory(remember):
    return remember()
