"""The kept knowledge of a workspace's secrets equals what a fresh walk finds."""

import os
import random
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Sandbox, scan, tree
from desktop_agent.system.sandbox.scan import scan_workspace, walk
from tests.support.trees import write

if sys.platform != "linux":
    pytest.skip("about inotify", allow_module_level=True)

from desktop_agent.system.platform.linux import inotify

SEEDS = int(os.environ.get("SEEDS", "25"))
FOLDERS = ("a", "b", "c", ".git", "hooks", "worktrees", ".vscode", ".ssh", "x.pem")
NAMES = (*FOLDERS, ".env", ".envrc", "config", "tasks.json", "notes", "\udcff\n.key")


@pytest.fixture
def watcher():
    made = host.folder_watcher()
    yield made
    made.close()


@pytest.fixture
def kept(folder, home, watcher):
    """Scans with a tree that no thread updates, so that each event waits for the scan."""
    made = tree.FolderTree(folder, home, watcher)

    def current():
        made.scan(found := tree.WorkspaceScan())
        return found

    current()
    return current


@pytest.fixture
def listings(monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    return listed


def is_watched(folder):
    mark = f" ino:{folder.stat().st_ino:x} "
    for info in Path("/proc/self/fdinfo").iterdir():
        with suppress(OSError):
            if mark in info.read_text():
                return True
    return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def change_something(chance, *tops):
    folders, paths = [], []
    for top in tops:
        for parent, inner, files in os.walk(top):
            folders.append(Path(parent))
            paths += (Path(parent, name) for name in (*inner, *files))
    parent = chance.choice(sorted(folders))
    new, inner = parent / chance.choice(NAMES), parent / chance.choice(FOLDERS)
    old = chance.choice(sorted(paths) or [new])
    changes = [
        lambda: os.close(os.open(new, os.O_CREAT | os.O_NOFOLLOW)),
        lambda: (inner.mkdir(), (inner / new.name).touch()),
        lambda: (inner.mkdir(), old.rename(inner / old.name)),
        lambda: old.rename(new),
        lambda: (old.rename(new), new.rename(old)),
        lambda: shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink(),
        lambda: new.symlink_to(old),
        lambda: os.link(old, new, follow_symlinks=False),
        lambda: old.is_symlink() or old.chmod(chance.choice((0o700, 0o700, 0o100, 0o400))),
    ]
    with suppress(OSError):
        chance.choices(changes, (3, 4, 2, 4, 1, 1, 2, 1, 1))[0]()


@pytest.mark.parametrize("share", [None, 4])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_after_any_changes_it_equals_a_fresh_walk(folder, home, monkeypatch, seed, share):
    chance, outside = random.Random(seed), folder.parent / "outside"
    outside.mkdir()
    if share:
        monkeypatch.setattr(inotify.SHARE, "most", inotify.SHARE.used + share)
    try:
        for _ in range(40):
            for _ in range(chance.choice((1, 1, 5))):
                change_something(chance, folder, outside)
            assert scan_workspace([folder], home) == walk(folder, home)
    finally:
        subprocess.run(["chmod", "-R", "u+rwx", folder, outside], check=True)


@pytest.mark.parametrize("seed", range(5))
def test_changes_during_a_scan_are_not_lost(kept, folder, home, seed):
    chance = random.Random(seed)
    writer = threading.Thread(target=lambda: [change_something(chance, folder) for _ in range(150)])
    writer.start()
    while writer.is_alive():
        kept()
    found, fresh = kept(), walk(folder, home)
    subprocess.run(["chmod", "-R", "u+rwx", folder], check=True)
    assert found == fresh


def test_only_new_folders_are_listed(kept, folder, listings):
    write(folder, {f"{number}/file": "" for number in range(20)})
    kept()
    listings.clear()
    write(folder, {"3/.env": "", "4/plain": "", "new/id_rsa": ""})
    os.utime(folder)
    assert kept().secrets == [folder / "3/.env", folder / "new/id_rsa"]
    assert len(listings) == 1


def test_an_overflowing_queue_loses_nothing(kept, folder):
    (folder / "a").touch()
    for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 4 + 1):
        os.rename(folder / "a", folder / "b")
        os.rename(folder / "b", folder / "a")
    (folder / ".env").touch()
    assert kept().secrets == [folder / ".env"]


def test_a_root_that_is_replaced_from_above_is_walked_again(folder, home):
    root = folder / "above/root"
    write(root, {"old.pem": ""})
    assert scan_workspace([root], home).secrets == [root / "old.pem"]
    root.parent.rename(folder / "aside")
    assert scan_workspace([root], home).secrets == []
    write(root, {"new.pem": ""})
    assert scan_workspace([root], home).secrets == [root / "new.pem"]


def test_a_drive_that_may_change_unreported_is_not_watched(watcher):
    assert watcher.add("/proc/self") is None


@pytest.mark.parametrize(
    ("change", "secrets"),
    [
        ("mount --bind ../other 'a b/in'", "a b/in/other.pem"),
        ("mount -t ramfs none 'a b/in'; touch 'a b/in/.env'", "a b/in/.env"),
        (
            "echo 3 > /proc/sys/user/max_inotify_watches; cd 'a b'; mkdir -p 1/2/3; :> 1/2/3/.env",
            "a b/1/2/3/.env",
        ),
    ],
)
def test_mounts_and_the_systems_limit_hide_nothing(sandbox, folder, home, change, secrets):
    write(folder.parent, {"other/other.pem": ""})
    (folder / "a b/in").mkdir(parents=True)
    code = (
        "import subprocess, sys; from pathlib import Path;"
        "from desktop_agent.system.sandbox.scan import scan_workspace;"
        "scan = lambda: scan_workspace([Path.cwd() / 'a b'], Path(sys.argv[1])).secrets;"
        "assert not scan(); subprocess.run(sys.argv[2], shell=True, check=True); print(*scan())"
    )
    argv = ["unshare", "--map-root-user", "--mount", sys.executable, "-c", code, home, change]
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    assert done.stdout == f"{folder / secrets}\n", done.stderr


def test_warming_watches_until_the_workspace_has_been_unused_for_a_while(folder, home, monkeypatch):
    monkeypatch.setattr(scan, "KEPT_FOR", 1)
    Sandbox(home).warm(Workspace((folder,)))
    eventually(lambda: is_watched(folder))
    eventually(lambda: not is_watched(folder))
    (folder / ".env").touch()
    assert scan_workspace([folder], home).secrets == [folder / ".env"]


async def test_opening_a_chat_starts_the_walk(chat, folder):
    await chat.warm()
    eventually(lambda: is_watched(folder))


async def test_approving_steps_starts_the_walk(chat, folder):
    assert not is_watched(folder)
    chat.budget.grant(3)
    eventually(lambda: is_watched(folder))


def test_only_the_latest_workspaces_are_watched(folder, home):
    for number in range(scan.MOST_KEPT + 1):
        (folder / str(number)).mkdir()
        scan_workspace([folder / str(number)], home)
    eventually(lambda: not is_watched(folder / "0"))
    assert is_watched(folder / "1")


@pytest.mark.parametrize("secret", [".env", ".ssh/config"])
@pytest.mark.parametrize("moved", [False, True])
def test_a_job_cannot_move_a_secret_into_a_starting_commands_view(sandbox, folder, secret, moved):
    write(folder, {f"a: b/{secret}": "KEY"})
    workspace = Workspace((folder,))
    job = sandbox.confine(workspace)
    move = job(["mv", "a: b", "moved"], folder)
    command = sandbox.confine(workspace, read_only=True)
    argv = command(["sh", "-c", f"cat */{secret}; echo ran"], folder)
    if moved:
        subprocess.run(move, check=True)
        write(folder, {f"a: b/{secret}": "decoy"})
    done = subprocess.run(argv, capture_output=True, text=True)
    job.quarantine()
    refused = moved and host.sandbox.HIDES_BY_MOUNTS  # Landlock's guard follows the folder
    assert done.stdout == ("" if refused else "ran\n")
    assert ("Nothing was run" in done.stderr) == refused


def test_beside_a_job_folders_that_never_rest_are_refused(sandbox, folder, monkeypatch):
    write(folder, {"0/.env": "KEY"})
    job = sandbox.confine(Workspace((folder,)))
    job(["true"], folder)
    scandir = os.scandir

    def move_first(path):
        for name in os.listdir(folder):
            os.rename(folder / name, folder / str(int(name) + 1))
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(tree, "PATIENCE", 0.05)
        patch.setattr(os, "scandir", move_first)
        with pytest.raises(Problem, match="moving folders"):
            sandbox.confine(Workspace((folder,)))
    job.quarantine()
