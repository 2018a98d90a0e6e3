import asyncio
import os
import socket
import sys
from uuid import uuid4

import psutil
import pytest

from desktop_agent.core.workspace import Explanation, Preview, Workspace
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.preview import preview
from desktop_agent.workspace.preview.limits import Limits
from tests.support.trees import bash, listed, picture, write


@pytest.fixture
def tried(home, folder):
    sandbox = Sandbox(home)
    if sys.platform != "linux" or sandbox.probe():
        pytest.skip("there is no preview on this system")

    async def attempt(*commands, box=sandbox, also=(), explanations=(), **limits):
        workspace, limits = Workspace((folder, *also)), {"seconds": 100} | limits
        done = await preview(box, workspace, commands, folder, explanations, Limits(**limits))
        return done.preview

    return attempt


async def test_it_lists_what_would_change_and_changes_nothing(tried, folder):
    write(folder, {"a": "one\ntwo\n", "b": "bee", "old/deep/c": "sea", "same": "x"})
    before = picture(folder.parent)
    found = await tried("sed -i s/two/2/ a same; mv b moved; rm -r old; mktemp; : > new")
    assert listed(found.changes) == {
        *(("modified", "a"), ("moved", "moved"), ("created", "new")),
        *(("deleted", "old"), ("deleted", "old/deep"), ("deleted", "old/deep/c")),
    }
    own = [change for change in found.changes if change.kind != "deleted"]
    assert own[0].diff.endswith(" one\n-two\n+2\n")
    assert own[1].moved_from == "b"
    assert picture(folder.parent) == before


async def test_a_command_has_the_variables_that_those_before_it_left(tried, folder):
    write(folder, {"old/a": "1", "b": "2"})
    found = await tried(
        "set -eu; D=old; export E='x y'", "unset D2; D2=$D; unset D", 'rm "./$D2"/a$D'
    )
    assert listed(found.changes) == {("deleted", "old/a")} and not found.incomplete


async def test_a_pipe_is_listed_like_a_file(tried, folder):
    for name in ("gone", "kept"):
        os.mkfifo(folder / name)
    found = await tried("rm gone; ls -l")
    assert listed(found.changes) == {("deleted", "gone")}


async def test_a_renamed_folder_is_a_move_and_what_it_loses_is_deleted(tried, folder):
    write(folder, {"d/in/a": "1", "d/b": "22"})
    found = await tried("mv d e; rm e/b")
    assert {(c.kind, c.moved_from, c.path) for c in found.changes} == {
        *(("moved", "d", "e"), ("moved", "d/in", "e/in"), ("moved", "d/in/a", "e/in/a")),
        ("deleted", "", "d/b"),
    }


async def test_a_file_that_is_moved_and_edited_is_one_move_with_its_diff(tried, folder):
    write(folder, {"n.txt": "1\n", "bin": b"\0", ".env": "HUSH\n"})
    found = await tried("mkdir A && mv n.txt bin .env A/ && echo 2 | tee -a A/* A/.env")
    moves = {c.moved_from: c.diff for c in found.changes if c.kind == "moved"}
    assert len(found.changes) == 4 and "HUSH" not in repr(found)
    assert moves["n.txt"].endswith(" 1\n+2\n")
    assert moves["bin"] == moves[".env"] == "Its content changes too.\n"
    assert {("deleted", "n.txt"), ("created", "A/n.txt")} <= listed(found.files)


async def test_a_new_file_with_the_name_of_a_deleted_one_is_no_move(tried, folder):
    write(folder, {"n.txt": "1\n"})
    found = await tried("mkdir A; rm n.txt; echo 22 >A/n.txt")
    assert ("deleted", "n.txt") in listed(found.changes)


async def test_no_changes_is_said_only_when_known(tried):
    assert await tried("ls; echo hi | cat") == Preview()


async def test_a_plan_keeps_its_folder_and_halts_at_a_failure(tried):
    plan = ["mkdir s; cd s; x=1", "cat > a$x <<'E'\n$1\nE", "exit 0", "ls nothing", "touch M"]
    found = await tried(*plan)
    assert listed(found.changes) == {("created", "s"), ("created", "s/a1")}
    assert found.incomplete.startswith("Step 4 failed in the preview (ls:")


async def test_a_command_means_what_it_does_in_the_real_runner(tried, folder):
    write(folder, {"s/a": ""})
    found = await tried("trap : EXIT; cd s", "echo ${LC_ALL-} >a; set -e; false; touch M")
    assert listed(found.changes) == {("modified", "s/a")}
    assert found.changes[0].diff.endswith(f"+{command_environment().get('LC_ALL', '')}\n")
    assert found.incomplete.startswith("Step 2 failed")


async def test_hard_links_are_neither_missed_nor_taken_for_changes(tried, folder):
    write(folder, {"b": "one"})
    assert listed((await tried("ln b a")).changes) == {("created", "a")}
    (folder / "twin").hardlink_to(folder / "b")
    assert "b has hard links" in (await tried("echo two >>b")).incomplete


async def test_a_replaced_folder_loses_its_files(tried, folder):
    write(folder, {"d/a": "a", "d/e/b": "b"})
    found = await tried("rm -r d; mkdir -p d/e; printf a > d/a")
    assert listed(found.changes) == {("deleted", "d/e/b")}


@pytest.mark.parametrize("disk", [10**8, 500_000])
async def test_git_can_rename_folders(tried, folder, disk):
    write(folder, {"a b/in/x": "1", "a b/.env": "KEY", "c/large": "2" * 10**6, "c/y": "3"})
    bash("git init -q; git add */in c/y", folder)
    found = await tried("git mv 'a b' new", "cd c && git mv ../c ../new/", disk=disk)
    assert not found.incomplete
    assert {change.path for change in found.files if change.kind == "moved"} == {
        f"new/{name}" for name in ("in/x", ".env", "c/large", "c/y")
    }


async def test_every_folder_of_the_workspace_is_covered(tried, folder):
    other = folder.parent / "a,b:c d"
    write(other, {"x": "x"})
    found = await tried(f"rm '../{other.name}/x'", also=[other])
    assert listed(found.changes) == {("deleted", f"{other}/x")}
    assert (other / "x").exists()


async def test_deleting_secrets_and_writing_hooks_are_shown(tried, folder):
    write(folder, {".env": "KEY=1", ".ssh/id": "KEY", ".git/hooks/a.sample": ""})
    found = await tried("rm .env .ssh/id; touch .git/hooks/pre-commit")
    deleted = {("deleted", ".env"), ("deleted", ".ssh/id")}
    assert listed(found.files) == {*deleted, ("created", ".git/hooks/pre-commit")}
    assert found.changes[-1].label == "Hook pre-commit changed"
    assert not found.incomplete
    assert "KEY" not in repr(found)


@pytest.mark.parametrize("command", ["cat .e* >x 2>&-", "cp .env x; rm .env", "mv .env x; cat x"])
async def test_a_secret_stays_unread_and_its_lack_is_told(tried, folder, command):
    write(folder, {".env": "KEY=1"})
    found = await tried(f"{command}; true")
    assert "could not read .env" in found.incomplete
    assert "KEY" not in repr(found)


async def test_the_apps_home_is_hidden_and_never_listed(tried, folder):
    write(folder, {"app/settings": "mine"})
    found = await tried("cat app/settings > x; rm -rf app/*", box=Sandbox(folder / "app"))
    assert listed(found.changes) == {("created", "x")}
    assert "mine" not in repr(found)
    assert found.incomplete


async def test_a_swallowed_lack_of_network_is_told(tried):
    with socket.create_server(("127.0.0.1", 0)) as server:
        found = await tried(f"(: </dev/tcp/127.0.0.1/{server.getsockname()[1]}) 2>&- || true")
    assert "no network" in found.incomplete


async def test_what_the_explanation_foresees_is_told(tried):
    assert "no network" in (await tried(":", explanations=[Explanation(network=True)])).incomplete
    assert "privileges" in (await tried(":", explanations=[Explanation(privilege=True)])).incomplete


@pytest.mark.parametrize(
    ("command", "limits", "told"),
    [
        ("head -c 9000000 /dev/zero > big; true", {"disk": 2_000_000}, "2 MB"),
        ("head -c 9000000 /dev/zero 2>&- > $XDG_CACHE_HOME; true", {"disk": 2_000_000}, "2 MB"),
        ("head -c 9000000 /dev/zero; true", {"disk": 2_000_000}, "2 MB"),
        ("touch {1..300}; true", {"files": 100}, "100 files"),
        ("for n in {1..25}; do sleep 20 & done; wait", {"processes": 16}, "processes"),
        ("dd if=/dev/zero of=/dev/null bs=200M count=1; true", {"memory": 50_000_000}, "memory"),
        ("sleep 20 &", {}, "still running"),
    ],
)
async def test_limits_end_it_and_keep_what_was_seen(tried, command, limits, told):
    found = await tried(f"touch first; {command}", **limits)
    assert told in found.incomplete
    assert ("created", "first") in listed(found.changes)


async def test_time_is_limited(tried):
    assert "limit of 0.2 seconds" in (await tried("sleep 600", seconds=0.2)).incomplete


async def test_moving_more_than_fits_is_still_previewed(tried, folder):
    write(folder, {f"{number}.pdf": bytes([number]) * 900_000 for number in range(5)})
    found = await tried("mkdir papers && mv *.pdf papers/", disk=2_000_000)
    assert not found.incomplete
    assert sum(change.kind == "moved" for change in found.changes) == 5


async def test_cancelling_ends_its_processes(tried):
    name = uuid4().hex

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if name in (p.info["cmdline"] or ())]

    task = asyncio.create_task(tried(f"exec -a {name} sleep 100"))
    while not sleepers():
        await asyncio.sleep(0.02)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    async with asyncio.timeout(20):
        while sleepers():
            await asyncio.sleep(0.02)


async def test_diffs_are_bounded_and_keep_line_numbers(tried, folder):
    write(folder, {"long": "".join(f"{number}\n" for number in range(1, 30_001))})
    found = await tried("sed -i s/^25000$/x/ long; seq 30000 > new; head -c 9 /dev/zero > zeros")
    long, new, zeros = (change.diff for change in found.changes)
    assert "@@ -24997,7 +24997,7 @@" in long
    assert len(new) < 21_000
    assert new.endswith("not shown\n")
    assert zeros == ""


async def test_other_systems_say_that_there_is_none(home, folder, monkeypatch):
    monkeypatch.setattr(host, "can_preview", False)
    found, _ = await preview(Sandbox(home), Workspace((folder,)), ["touch M"], folder)
    assert found == Preview(incomplete="There is no preview on this system.")
