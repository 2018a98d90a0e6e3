import errno
import os

import pytest

from desktop_agent.workspace.undo.keeping import Room
from tests.support.systems import set_home


@pytest.fixture
def film(folder, monkeypatch):
    """A file of which Undo has no room to keep a copy."""

    def full(room, size):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Room, "take", full)
    (film := folder / "film").write_bytes(os.urandom(10**6))
    return film


@pytest.fixture
def downloads(folder, monkeypatch):
    """A folder of the person's home that lies outside the workspace."""
    set_home(monkeypatch, folder.parent)
    (downloads := folder.parent / "Downloads").mkdir()
    (downloads / "bill.pdf").touch()
    return downloads
