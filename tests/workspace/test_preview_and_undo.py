"""Random series of file commands: the preview is the real change, and Undo is exact."""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.checkpoints.plan import CLOSED
from desktop_agent.workspace.preview import preview
from tests.support.trees import bash, picture, write
from tests.support.undoing import Desk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the preview is for Linux")

PATHS = st.sampled_from(["a", "b", "'c c'", "d", "d/a", "d/e", "d/e/f", "empty", "link", "new"])
FORMS = [
    *("echo {n} > {x}", "echo {n} >> {x}", ": > {x}", "touch {x}", "sed -i s/1/2/ {x}"),
    *("rm -rf {x}", "mkdir -p {x}", "rm -rf {x}; mkdir {x}", "rm -rf {x}; echo {n} > {x}"),
    *("mv {x} {y}", "mv -T {x} {y}", "cp -r {x} {y}", "cp -a {x} {y}", "ln -sfn {y} {x}"),
    *("chmod 7{n}{n} {x}", "mv -T {x} swap; mv -T {y} {x}; mv -T swap {y}"),
]
COMMANDS = st.builds(str.format, st.sampled_from(FORMS), x=PATHS, y=PATHS, n=st.integers(0, 7))


def prepare(scratch):
    folder = Path(scratch).resolve() / "work"
    write(folder, {"a": "1\n", "b": "2\n", "c c": "", "d/a": "1\n", "d/e/f": "11\n"})
    (folder / "empty").mkdir()
    (folder / "link").symlink_to("d")
    return folder.parent / "home", folder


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
        desk, sandbox, before = Desk(home, folder), Sandbox(home), picture(folder)
        if obstacle := sandbox.probe():
            pytest.skip(obstacle)
        plan = [f"{command}; true" for command in commands]
        foreseen, _ = await preview(sandbox, desk.workspace, plan, folder)
        assert picture(folder) == before
        real = await desk.do("\n".join(plan))
        after = picture(folder)
        assert touched(foreseen.changes) == touched(real.changes) == difference(before, after)
        undone = await desk.undo(real)
        assert picture(folder) == before
        if undone.id:
            await desk.undo(undone)
        assert picture(folder) == after

    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(check(*prepare(scratch)))


@settings(max_examples=40)
@given(st.lists(COMMANDS, min_size=2, max_size=7), st.booleans())
def test_steps_are_taken_back_one_by_one_or_together(commands, together):
    async def check(home, folder):
        desk, pictures, steps = Desk(home, folder), [], []
        for command in commands:
            pictures.append(picture(folder))
            steps.append(await desk.do(command))
        if together:
            await desk.undo(*steps)
        for step, before in () if together else zip(steps[::-1], pictures[::-1], strict=True):
            await desk.undo(step)
            assert picture(folder) == before
        assert picture(folder) == pictures[0]

    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(check(*prepare(scratch)))


async def everything_once(scratch):
    home, folder = prepare(scratch)
    write(folder, {".env": "KEY", "../beside": "KEY", "locked/f": "old", "closed/f": ""})
    bash("chmod 555 locked; chmod 444 locked/f", folder)
    desk, sandbox, before = Desk(home, folder), Sandbox(home), picture(folder)
    command = "chmod -R u+w locked; echo new > locked/f; chmod 555 locked; chmod 0 a closed"
    foreseen, _ = await preview(sandbox, desk.workspace, [command], folder)
    async with desk.around() as real:
        argv = ["bash", "-c", f"{command}; cat .env ../beside; id -u"]
        argv = sandbox.confine(desk.workspace)(argv, folder)
        said = subprocess.run(argv, capture_output=True, check=False).stdout
    assert int(said) == os.getuid()
    assert not foreseen.incomplete
    modified = {("modified", name) for name in ("a", "closed", "locked/f")}
    assert touched(foreseen.changes) == touched(real.changes) == modified
    await desk.undo(real)
    assert picture(folder) == before
    refused = await desk.undo(await desk.do("mkdir -m 0 shut"))
    assert os.getuid() == 0 or refused.conflicts == (("shut", CLOSED),)


def test_it_all_works_for_an_ordinary_user(home):
    if obstacle := Sandbox(home).probe():
        pytest.skip(obstacle)
    argv = [sys.executable, "-m", "tests.workspace.test_preview_and_undo"]
    project = Path(__file__).parents[2]
    done = subprocess.run(argv, cwd=project, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    # Root goes first, which also loads every module from where only root may be able to read.
    import psutil  # noqa: F401

    for user in (0, 65534) if os.getuid() == 0 else (os.getuid(),):
        if user != os.getuid():
            os.setgroups([])
            os.setgid(user)
            os.setuid(user)
        with tempfile.TemporaryDirectory() as name:
            os.environ["HOME"] = f"{name}/person"
            asyncio.run(everything_once(name))
