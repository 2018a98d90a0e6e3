import pytest

from tests.support.recording import Desk
from tests.support.trees import write

FILES = {"a.txt": "one\n", "b.txt": "two\n", "docs/c.txt": "three\n", "docs/deep/d.txt": "four\n"}


@pytest.fixture
async def desk(home, folder):
    write(folder, FILES | {"big.bin": bytes(range(256)) * 2000})
    desk = Desk(home, folder)
    yield desk
    await desk.close()
