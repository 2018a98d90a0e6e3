"""An edit, a command, Undo and Redo in the whole app, without a journal, on whichever system."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from desktop_agent.core.undo import ScanScope
from desktop_agent.system.platform import host
from desktop_agent.workspace.undo.scan import attribution
from tests.support.chat import YES, Person, commands, using
from tests.support.recording import Desk, needs_journal
from tests.support.trees import listed, write

LARGE = os.urandom(300_000)


@pytest.fixture(autouse=True)
def no_journal(monkeypatch):
    if not host.why_no_journal():
        monkeypatch.setattr(host, "why_no_journal", lambda: "This system has none.")
    monkeypatch.setattr(attribution, "QUICK", 600)  # however busy the machine is


def files(folder):
    """On Windows, names are in lower case: Wine ignores a rename that changes only the case."""
    spelled = str.lower if sys.platform == "win32" else str
    found = (path for path in folder.rglob("*") if path.is_file())
    return {spelled(path.relative_to(folder).as_posix()): path.read_bytes() for path in found}


async def test_an_edit_and_a_command_are_undone_and_redone(app, chat, server, folder):
    write(folder, {"a.txt": "one\n", "b.txt": "two\n", "big.bin": LARGE})
    person, before = Person(chat), files(folder)
    edit = using("edit_file", path="a.txt", old="one", new="1")
    server.script(edit, commands("mkdir docs; mv b.txt docs; rm big.bin"), "Done.")
    await person.say("Tidy.", YES, YES)
    after = {"a.txt": b"1\n", "docs/b.txt": b"two\n"}
    assert files(folder) == after
    (request,) = chat.requests
    for _ in range(2):
        assert not (await app.undo.revert_request(request.id)).conflicts
        assert files(folder) == before
        assert not (await app.undo.revert_request(request.id, redo=True)).conflicts
        assert files(folder) == after
    await app.undo.clear()
    assert await app.undo.size() == 0 and not os.listdir(app.services.home / "changes/steps")


async def test_an_attached_file_from_elsewhere_comes_back(app, chat, server, folder):
    write(folder.parent, {"Documents/budget.txt": "Old"})
    await chat.memory.add(str(budget := folder.parent / "Documents/budget.txt"))
    server.script(commands('echo New > "$(echo ../Documents)/budget.txt"'), "Done.")
    await Person(chat).say("Save over it.", YES)
    assert budget.read_bytes() != b"Old"
    await app.undo.undo_last(chat.id, "force")
    assert budget.read_bytes() == b"Old"


async def test_read_only_files_and_names_that_change_case_come_back(desk, folder):
    for name in ("a.txt", "big.bin"):
        (folder / name).chmod(0o444)
    before = files(folder)
    async with desk.record() as step:
        await step.scan(ScanScope((folder,), declared=True))
        for name in ("a.txt", "big.bin"):
            (folder / name).chmod(0o644)
            (folder / name).unlink()
        for old, new in (("b.txt", "B.txt"), ("docs", "Docs")):
            (folder / old).rename(folder / "spare").rename(folder / new)
        write(folder, {"run.bat": "new", "Docs/c.txt": "changed"})
    after = files(folder)
    assert ("moved", "B.txt") in listed(step.changes)
    for _ in range(2):
        assert not (await desk.undo(step)).conflicts
        assert files(folder) == before and not (folder / "big.bin").stat().st_mode & 0o200
        assert not (await desk.redo(step)).conflicts
        assert files(folder) == after
    await desk.changes.forget()
    assert not os.listdir(desk.store / "steps")


async def test_a_step_that_is_being_written_is_left_alone_by_another_app(desk, home, folder):
    other = Desk(home, folder)
    async with desk.record() as step:
        await step.keep([folder / "a.txt"])
        await other.changes.catch_up()
        write(folder, {"a.txt": "new"})
    await other.close()
    assert not (await desk.undo(step)).conflicts
    assert (folder / "a.txt").read_bytes() == b"one\n"


UNDER_A_LISTENER = """
import sys, pytest
from desktop_agent.system.platform import host
assert "busy" in host.why_no_journal()
sys.exit(pytest.main(sys.argv[1:]))
"""


@needs_journal
def test_under_another_seccomp_listener_as_in_wsl_it_scans(tmp_path):
    test = f"{__file__}::{test_an_edit_and_a_command_are_undone_and_redone.__name__}"
    options = ["-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}", test]
    with closing(host.journal()) as above:
        argv = above.wrap([sys.executable, "-c", UNDER_A_LISTENER, *options])
        done = subprocess.run(argv, capture_output=True, text=True, cwd=Path(__file__).parents[3])
    assert done.returncode == 0, done.stdout + done.stderr
