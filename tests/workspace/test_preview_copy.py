"""A trial in a copy, as without user namespaces or on macOS, is right or marked."""

import json
import os
import random
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from desktop_agent.core.operations import Copy, Delete, Move, Write
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform import host
from desktop_agent.workspace.preview import prefill
from tests.benchmarks.copies import PYTHON, Computer, commands
from tests.support.chat import CLI, until
from tests.support.trees import listed, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="compares with bubblewrap")
KINDS = ("guarded", "copied")
TIDY = "cd ~/Downloads && mkdir Papers && mv *.pdf Papers/"
SAMPLE = [one for name in ("near", "far") for one in random.Random(1).sample(commands(name), 2)]


@pytest.fixture
def computer(mounts, folder):
    from desktop_agent.system.platform.linux.landlock import backend

    if obstacle := backend.missing() or (not os.path.exists(PYTHON) and "needs a system Python"):
        pytest.skip(obstacle)
    with Computer(folder).entered() as computer:
        computer.furnish()
        yield computer


async def verdicts(computer, command):
    judged = await computer.judge(command, KINDS)
    return tuple(judged[kind][0] for kind in KINDS)


@pytest.mark.parametrize("command", SAMPLE)
async def test_none_is_wrong(computer, command):
    assert {"wrong", "mispredicted"}.isdisjoint(await verdicts(computer, command))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (TIDY, ("complete", "complete")),
        ("PYTHON tidy.py", ("complete", "marked")),
        ("md5sum video.mp4 > sum.txt", ("complete", "marked")),
        ("grep -q KEY .env 2>/dev/null || rm notes.txt", ("marked", "marked")),
        ("cd HOME_FOLDER/Downloads 2>/dev/null; rm -f *.txt", ("predicted", "predicted")),
        ("find ~/Downloads -type f | grep -vFf keep.txt | xargs rm", ("marked", "marked")),
    ],
)
async def test_what_each_can_follow(computer, command, expected):
    assert await verdicts(computer, command) == expected


@pytest.mark.parametrize("kind", KINDS)
async def test_no_real_file_changes_in_any_way(computer, kind):
    real = computer.folder / "video.mp4"
    lines = ("chmod(f, 0)", "utime(f)", "setxattr(f, 'user.a', b'')", "truncate(f, 0)")
    tries = "".join(f"    with suppress(OSError): os.{line}\n" for line in lines)
    script = "import os\nfrom contextlib import suppress\n"
    script += "os.mkdir('ran')\nlent = os.open('video.mp4', 0)\n"
    script += f"for f in (lent, f'/proc/self/fd/{{lent}}', '/' + {str(real)[1:]!r}):\n{tries}"
    write(computer.folder, {"pry.py": script})
    before = real.stat().st_ctime_ns
    found = await computer.preview(kind, f"{PYTHON} pry.py")
    assert ("created", "ran") in listed(found.changes) and found.incomplete
    assert real.stat().st_ctime_ns == before


@pytest.mark.parametrize("kind", KINDS)
async def test_a_command_sees_the_edits_before_it(computer, kind):
    folder, downloads = computer.folder, computer.home / "Downloads"
    edits = [Write(folder / "new/a", None, b"made\n"), Move(downloads / "a.pdf", folder / "a.pdf")]
    edits += [Copy(folder / "docs", downloads / "docs"), Delete(folder / "build")]
    steps = (edits, "cat new/a a.pdf > both")
    found, truth = await computer.preview(kind, *steps), await computer.preview("mounted", *steps)
    assert not found.incomplete and found.changes == truth.changes


async def test_only_the_plans_own_connections_count(computer, monkeypatch):
    monkeypatch.delitem(command_environment(), "SHELL", raising=False)  # so bash looks it up
    assert not (await computer.preview("guarded", "id -un > me")).incomplete
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        write(computer.folder, {"s.sh": f"(: </dev/tcp/127.0.0.1/{port}) 2>&-; true"})
        assert "no network" in (await computer.preview("guarded", "bash s.sh")).incomplete


async def test_a_folder_that_is_too_large_to_copy_is_told(computer, monkeypatch):
    monkeypatch.setattr(prefill, "MOST_FILES", 20)
    assert "large" in (await computer.preview("copied", "find . -name '*.md' -delete")).incomplete


async def test_a_file_that_is_only_in_the_cloud_is_moved_but_not_read(computer, monkeypatch):
    inode = (computer.folder / "notes.txt").stat().st_ino
    monkeypatch.setattr(host.files, "is_placeholder", lambda found: found.st_ino == inode)
    assert not (await computer.preview("copied", "mv notes.txt docs")).incomplete
    assert "read notes.txt" in (await computer.preview("copied", "wc notes.txt >n")).incomplete


async def test_a_folder_that_a_script_file_names_is_copied(computer):
    found = await computer.preview("copied", "sh tidy.sh")
    assert [change.kind for change in found.changes].count("moved") == 3 and found.incomplete


async def test_a_folder_that_a_script_makes_again_loses_nothing(computer):
    write(computer.folder, {"s.sh": "d=~/Pic; mkdir -p ${d}tures/trip; touch ${d}tures/trip/new"})
    found = await computer.preview("copied", "sh s.sh")
    assert [change.kind for change in found.changes] == ["created"] and found.incomplete


@pytest.mark.parametrize("kind", KINDS)
async def test_the_copy_is_removed(computer, kind):
    found = await computer.preview(kind, "mkdir -p a/b; chmod 0 a; pwd | tr / : > where")
    (row,) = (change for change in found.changes if change.path == "where")
    top = Path(*row.diff.splitlines()[-1].replace("+:", "/").split(":")[:3])
    assert top.name.startswith("desktop-agent-") and found.incomplete
    await until(lambda: not top.exists())


def test_it_is_chosen_where_calls_cannot_be_watched(computer):
    journal = host.journal()  # a process can have only one listener, as under WSL
    line = [*CLI, "explain", TIDY, "--preview", "--json", "--workspace", str(computer.folder)]
    try:
        facts = json.loads(subprocess.check_output(journal.wrap(line)))
    finally:
        journal.close()
    assert (facts["incomplete"], len(facts["moved"])) == ("", 3)
