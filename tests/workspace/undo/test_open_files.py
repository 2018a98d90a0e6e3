"""A file that a command holds open is followed to its end, whatever happens around it."""

import os

import pytest

from tests.support.recording import needs_journal
from tests.support.trees import picture

pytestmark = needs_journal

MEANWHILE = {
    "its folder is not removed": "rmdir docs",
    "its folder gets a mode, twice": "chmod 700 docs; chmod 750 docs",
    "a file with two names is written": "ln a.txt h; echo x >> h",
    "its folder is not replaced": "mkdir e; mv -T e docs",
    "it moves": "mv docs/c.txt z",
    "it is not moved": "mv docs/c.txt nowhere/z",
}


@pytest.mark.parametrize("names", [1, 2])
@pytest.mark.parametrize("name", MEANWHILE)
async def test_a_later_write_is_undone(desk, folder, name, names):
    if names == 2:
        os.link(folder / "docs/c.txt", folder / "twin")
    before = picture(folder)
    step = await desk.do(f"exec 3<>docs/c.txt; {MEANWHILE[name]}; sleep 0.1; echo LATE >&3")
    after = picture(folder)
    assert not (await desk.undo(step)).conflicts
    assert picture(folder) == before
    assert not (await desk.redo(step)).conflicts
    assert picture(folder) == after
