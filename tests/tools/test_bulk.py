import asyncio
import os
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.app.approvals import wording
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.bulk import disk
from desktop_agent.workspace.bulk.plan import Planner
from desktop_agent.workspace.bulk.rules import Rule
from desktop_agent.workspace.bulk.run import Run
from desktop_agent.workspace.planned import PlannedFiles
from tests.support.chat import NO, YES, sent, using
from tests.support.systems import set_home

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")


def move(path, to, **more):
    return {"action": "move", "path": str(path), "to": str(to), **more}


def copy(path, to):
    return move(path, to) | {"action": "copy"}


def delete(path, **more):
    return {"action": "delete", "path": str(path), **more}


def make(folder, *names):
    """Files that hold their own names."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name, "utf-8")
    return held(folder)


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


@pytest.fixture
def manage(server, person):
    async def manage(*rules, answer=YES, **more):
        server.script(using("manage_files", rules=rules, **more), "Done.")
        await person.say("Go", answer)
        return person.results[-1]

    return manage


@pytest.fixture
def undo(app):
    async def undo(result, **more):
        assert not (await app.undo.revert(result.card.checkpoints, **more)).conflicts

    return undo


@pytest.fixture
def downloads(folder, monkeypatch):
    set_home(monkeypatch, folder.parent)
    (downloads := folder.parent / "Downloads").mkdir()
    return downloads


async def test_a_folder_never_granted_is_tidied_with_one_question(manage, person, downloads, undo):
    alone = (".hidden", "id_rsa", "film.mp4", "film.mp4.part", "x.crdownload", "old/b.pdf")
    before = make(downloads, "a.pdf", "b.JPG", "c.tar.gz", "README", "Pictures/z.pdf", *alone)
    result = await manage(move("~/Downloads/*", "~/Downloads/{kind}/"))
    sorted_ = {"Documents/a.pdf", "Pictures/b.JPG", "Archives/c.tar.gz", "Other/README"}
    assert held(downloads).keys() == {*sorted_, "Pictures/z.pdf", *alone}
    ((action,),) = (approval.actions for approval in person.approvals)
    assert action.title == "Move 4 files into 4 folders" and action.caution
    assert set(action.changes) == set(result.card.changes)
    assert "3 unfinished downloads" in wording.action(action)
    assert "3 unfinished downloads" in result.text
    await undo(result)
    assert held(downloads) == before and not (downloads / "Documents").exists()
    await undo(result, redo=True)
    assert sorted_ < held(downloads).keys()


@pytest.mark.parametrize("path", ["*", "missing", "*.zip", "nowhere/*"])
async def test_nothing_is_learnt_of_such_a_folder_without_approval(manage, server, downloads, path):
    make(downloads, "divorce.pdf", "Documents/divorce.pdf")
    rule = move(f"~/Downloads/{path}", "~/Downloads/Documents/")
    assert (await manage(rule, answer=NO)).text == "Not done: the user rejected this."
    assert "divorce" not in sent(server.requests[-1])
    assert (await manage(rule)).state == "failed"


async def test_sorting_by_date_leaves_what_is_sorted(manage, folder):
    make(folder, "a.jpg", "trip/b.jpg", "c.txt", "2020/01/mine.jpg", "code/.git/x", "code/d.jpg")
    for name, year in (("a.jpg", 2021), ("trip/b.jpg", 2022), ("c.txt", 2021)):
        os.utime(folder / name, (when := datetime(year, 3, 9).timestamp(), when))
    await manage(move("**", "{year}/{month}", kind="Pictures"), delete("*", before="2021-03-10"))
    wanted = {"2021/03/a.jpg", "2022/03/b.jpg", "2020/01/mine.jpg", "code/.git/x", "code/d.jpg"}
    assert held(folder).keys() == wanted


@pytest.mark.parametrize(
    ("before", "rules", "after"),
    [
        ("a b", [move("a", "b"), move("b", "a")], {"a": "b", "b": "a"}),
        ("a b", [move("a", "b"), move("b", "c")], {"b": "a", "c": "b"}),
        ("a b", [move("a", "b"), delete("b")], {"b": "a"}),
        ("a b", [move("a", "b"), move("b", "a"), copy("a", "c")], {"a": "b", "b": "a", "c": "a"}),
        ("a", [move("a", "A")], {"A": "a"}),
        ("a", [move("a", "a/")], {"a/a": "a"}),
        ("a/x b/y", [move("a", "b"), move("b", "a")], {"b/x": "a/x", "a/y": "b/y"}),
        ("d/x d/e/y", [delete("d"), move("d/*", ".")], {"x": "d/x"}),
        ("d/e/y", [copy("d", "f"), delete("d/e")], {"f/e/y": "d/e/y"}),
        ("a d/x", [move("a", "d")], {"d/a": "a", "d/x": "d/x"}),
        (
            "I_10.x I_9.x",
            [move("I_*.x", "{n:02}-{1}.{ext}")],
            {"01-9.x": "I_9.x", "02-10.x": "I_10.x"},
        ),
        ("a.jpg b.png c", [delete("*.{jpg,png}")], {"c": "c"}),
        ("[1]/a[2].x [1]/a2.x", [delete("[1]/a[2].x")], {"[1]/a2.x": "[1]/a2.x"}),
        ("[1]/a 1/a", [delete("[1]/*")], {"1/a": "1/a"}),
        ("e\u0301\u202fPM", [move("é PM", "b")], {"b": "e\u0301\u202fPM"}),
    ],
)
async def test_rules_apply_at_once_and_are_undone(manage, folder, undo, before, rules, after):
    before = make(folder, *before.split(" "))
    result = await manage(*rules)
    assert (result.state, held(folder)) == ("done", after), result.text
    await undo(result)
    assert held(folder) == before


@pytest.mark.parametrize(
    ("rules", "told"),
    [
        ([move("a", "b")], "a -> b, which exists"),
        ([move("a", "c"), move("b", "c")], "b -> c, where a goes too"),
        ([move("a", "b/")], "b is a file"),
        ([move("d", "d/e/")], "two calls"),
        ([copy("d", "d/e")], "into itself"),
        ([delete("a"), move("a", "c")], "earlier rule"),
        ([delete(".")], "must stay"),
        ([move("*", "{colour}/")], "cannot hold {colour}"),
        ([move("a", "x" * 300)], "does not allow"),
        ([delete("d", matching="*.zip")], "rules.0.matching"),
        ([delete("*.zip", to=None)], "No file fits *.zip"),
    ],
)
async def test_a_refusal_names_its_cause(manage, person, folder, rules, told):
    before = make(folder, "a", "b", "d/x")
    assert told in (await manage(*rules)).text
    assert held(folder) == before and not person.approvals


async def test_names_that_differ_by_case_collide_where_the_drive_ignores_it(
    manage, folder, monkeypatch
):
    make(folder, "a", "b")
    assert disk.ignores_case(str(folder / "new")) == (folder / "A").exists()
    monkeypatch.setattr(disk, "ignores_case", lambda _: True)
    assert "goes too" in (await manage(move("a", "new/x"), move("b", "NEW/X"))).text


async def test_a_taken_name_can_be_numbered_or_skipped(manage, folder):
    before = make(folder, "a.tar.gz", "b", "c", "d/a.tar.gz")
    await manage(move("c", "b"), move("b", "a.tar.gz"), copy("c", "e"), if_taken="skip")
    assert held(folder) == before | {"e": "c"}
    await manage(move("*.gz", "d/"), if_taken="number")
    assert held(folder / "d") == {"a.tar.gz": "d/a.tar.gz", "a (2).tar.gz": "a.tar.gz"}


@pytest.mark.parametrize("changed", ["b", "to/a", "d/new"])
async def test_nothing_runs_if_the_files_changed_since_it_was_shown(manage, folder, changed):
    before = make(folder, "a", "b", "d/x", "to/y")

    def meanwhile(_):
        (folder / changed).write_text("mine")
        return YES

    result = await manage(move("*", "to/"), delete("d"), answer=meanwhile)
    assert "Nothing was done" in result.text and held(folder) == before | {changed: "mine"}


async def test_a_file_that_arrives_after_the_preview_is_left(manage, folder):
    make(folder, "a")
    await manage(delete("*"), answer=lambda _: make(folder, "new") and YES)
    assert held(folder).keys() == {"new"}


@posix
async def test_no_link_is_followed_unawares(manage, person, folder, downloads):
    before = make(downloads, "x")
    make(folder, "a", "d/b")
    for link in ("out", "d/out"):
        (folder / link).symlink_to(downloads)
    await manage(move("**/a", "out/"), answer=NO)
    (action,) = person.approvals[-1].actions
    assert action.caution and action.changes[0].path == str(downloads / "a")
    assert "2 links" in (await manage(delete("**"))).text
    await manage(delete("out"), delete("d"))
    assert not os.listdir(folder) and held(downloads) == before


@pytest.mark.parametrize("rule", [copy(".env", "x"), copy("d", "e"), move("d", ".vscode")])
async def test_secrets_and_what_runs_later_ask_even_under_steps(manage, chat, person, folder, rule):
    make(folder, ".env", "d/id_rsa", "a")
    chat.budget.grant(5)
    assert (await manage(move("a", "b"))).state == "done" and not person.approvals
    assert (await manage(rule, answer=NO)).state == "rejected"


async def test_a_failure_halfway_says_what_was_done(manage, folder, monkeypatch, undo):
    before, rename = make(folder, "a", "b", "c"), host.files.rename_new

    def busy(source, target):
        if source.endswith("b"):
            raise OSError(16, "It is in use")
        rename(source, target)

    monkeypatch.setattr(host.files, "rename_new", busy)
    result = await manage(delete("c"), move("*", "to/"))
    assert "could not move b: It is in use. 1 of 3 were done" in result.text
    assert "a -> to/a" in result.text and held(folder).keys() == {"to/a", "b", "c"}
    await undo(result)
    assert held(folder) == before


async def test_the_card_tells_equal_files_and_swaps_as_they_were_shown(manage, person, folder):
    for name in "abcd":
        (folder / name).touch()
        os.utime(folder / name, (1e9, 1e9))
    result = await manage(move("a", "z"), move("b", "y"), move("c", "d"), move("d", "c"))
    assert set(result.card.changes) == set(person.approvals[0].actions[0].changes)


async def test_a_large_file_is_moved_without_a_copy(manage, app, folder):
    (folder / "big").write_bytes(os.urandom(5_000_000))
    assert (await manage(move("big", "to/"))).card.changes[-1].moved_from == "big"
    assert await app.undo.size() < 100_000


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs a second drive")
async def test_a_move_to_another_drive_keeps_times_and_mode(manage, chat, folder, undo):
    before = make(folder, "d/a")
    os.utime(folder / "d/a", (1e9, 1e9))
    (folder / "d/a").chmod(0o640)
    mode = (folder / "d/a").stat().st_mode
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        other = await asyncio.to_thread(os.path.realpath, scratch)
        chat.state.folders = (*chat.state.folders, other)
        result = await manage(move("d", f"{other}/"))
        status = os.stat(f"{other}/d/a")
        assert (status.st_mtime, status.st_mode, os.listdir(folder)) == (1e9, mode, [])
        await undo(result)
        assert held(folder) == before and not os.listdir(other)


async def test_ten_thousand_files_leave_the_event_loop_free(manage, folder):
    for number in range(10_000):
        (folder / f"{number}.{('pdf', 'jpg')[number % 2]}").touch()
    managing, longest = asyncio.create_task(manage(move("*", "{kind}/"))), 0
    while not managing.done():
        began = time.thread_time()
        await asyncio.sleep(0.01)
        longest = max(longest, time.thread_time() - began)
    assert len(os.listdir(folder / "Pictures")) == 5000 and len(managing.result().text) < 2000
    assert longest < 0.5


class Unobserved:
    def __getattr__(self, _):
        return lambda *_: None


NAMES = st.sampled_from("abcdef")


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["move", "copy", "delete"]), NAMES, NAMES), max_size=5))
def test_any_list_that_is_accepted_does_just_what_it_says(steps):
    with tempfile.TemporaryDirectory() as scratch:
        before = make(folder := Path(scratch).resolve(), *"abcde")
        rules = [Rule(verb, path, to * (verb != "delete")) for verb, path, to in steps]
        try:
            plan = Planner(Workspace((folder,)), folder / "app", PlannedFiles()).plan(rules, "skip")
        except Problem:
            assert held(folder) == before
            return
        Run(plan).perform(Unobserved())
        done = [(o.verb, Path(o.source).name, Path(o.target).name) for o in plan.operations]
        gone = {source for verb, source, _ in done if verb != "copy"}
        stayed = {name: name for name in before.keys() - gone}
        assert held(folder) == {target: source for _, source, target in done if target} | stayed
