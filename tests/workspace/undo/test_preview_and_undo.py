"""Random series of file commands: the preview is what a scan finds, and Undo is exact."""

import asyncio
import re
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.preview import preview
from desktop_agent.workspace.undo.scan import attribution
from tests.support.recording import Desk
from tests.support.trees import picture, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the preview is for Linux")

PATHS = st.sampled_from(["a", "b", "'c c'", "d", "d/a", "d/e", "d/e/f", "empty", "link", "new"])
FORMS = [
    *("echo {n} > {x}", "echo {n} >> {x}", ": > {x}", "touch {x}", "sed -i s/1/2/ {x}"),
    *("rm -rf {x}", "mkdir -p {x}", "rm -rf {x}; mkdir {x}", "rm -rf {x}; echo {n} > {x}"),
    *("mv {x} {y}", "mv -T {x} {y}", "cp -r {x} {y}", "cp -a {x} {y}", "ln -sfn {y} {x}"),
    *("chmod 7{n}{n} {x}", "mv -T {x} swap; mv -T {y} {x}; mv -T swap {y}"),
]
# How far `cp` gets in copying a folder into itself depends on the order in which it is listed.
COMMANDS = st.builds(
    str.format, st.sampled_from(FORMS), x=PATHS, y=PATHS, n=st.integers(0, 7)
).filter(lambda command: not re.match(r"cp -. (\S+) (\1|link)", command))


@pytest.fixture(autouse=True, scope="module")
def never_slow():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(attribution, "QUICK", 60)
        yield


def prepare(scratch):
    folder = Path(scratch).resolve() / "work"
    write(folder, {"a": "1\n", "b": "2\n", "c c": "", "d/a": "1\n", "d/e/f": "11\n"})
    (folder / "empty").mkdir()
    (folder / "link").symlink_to("d")
    return folder.parent / "home", folder


def without_folder_times(folder):
    """A command that only touches a folder makes no step."""
    return {name: it[:2] if it[1] is None else it for name, it in picture(folder).items()}


def touched(changes):
    """Which of two equal files counts as the moved one is a matter of taste."""
    found = set()
    for change in changes:
        if change.kind == "moved":
            found |= {("deleted", change.moved_from), ("created", change.path)}
        else:
            found.add((change.kind, change.path))
    return found


def difference(before, after):
    found = {("deleted", name) for name in before.keys() - after}
    found |= {("created", name) for name in after.keys() - before}
    for name in before.keys() & after:
        if (before[name][1] is None) != (after[name][1] is None):
            found |= {("deleted", name), ("created", name)}
        elif before[name][:2] != after[name][:2]:
            found.add(("modified", name))
    return found


@settings(max_examples=60)
@given(st.lists(COMMANDS, min_size=1, max_size=7))
def test_the_preview_is_the_real_change_and_undo_is_exact(commands):
    async def check(home, folder):
        desk, sandbox, before = Desk(home, folder, scanned=True), Sandbox(home), picture(folder)
        if obstacle := sandbox.probe():
            pytest.skip(obstacle)
        plan = [f"{command}; true" for command in commands]
        foreseen, _ = await preview(sandbox, Workspace((folder,)), plan, folder)
        assert picture(folder) == before
        real = await desk.do("\n".join(plan))
        after = picture(folder)
        # A path that one file has left and another has taken counts as modified, or as moved.
        moves = [c for c in (*foreseen.changes, *real.changes) if c.kind == "moved"]
        retaken = {p for c in moves for p in (c.path, c.moved_from) if p in before and p in after}
        told = (touched(foreseen.changes), touched(real.changes), difference(before, after))
        first, second, third = ({c for c in each if c[1] not in retaken} for each in told)
        assert first == second == third
        if real.changes:
            await desk.undo(real)
            assert picture(folder) == before
            await desk.redo(real)
            assert picture(folder) == after
        await desk.close()

    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(check(*prepare(scratch)))


@settings(max_examples=40)
@given(st.lists(COMMANDS, min_size=2, max_size=7), st.booleans())
def test_steps_are_taken_back_one_by_one_or_together(commands, together):
    async def check(home, folder):
        desk, pictures, steps = Desk(home, folder, scanned=True), [], []
        for command in commands:
            before, step = without_folder_times(folder), await desk.do(command)
            if step.log.rows:
                pictures.append(before)
                steps.append(step)
        if together:
            await desk.undo(*steps)
        for step, before in () if together else zip(steps[::-1], pictures[::-1], strict=True):
            await desk.undo(step)
            assert without_folder_times(folder) == before
        assert not pictures or without_folder_times(folder) == pictures[0]
        await desk.close()

    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(check(*prepare(scratch)))
