import json
import re
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from tests.support.chat import NO, YES, commands, until, using
from tests.support.systems import needs_bash, needs_confinement, needs_git


@pytest.fixture
def use(server, person):
    async def use(name, /, **arguments):
        server.script(using(name, **arguments), "Done.")
        await person.say("Go", YES)
        return person.results[-1]

    return use


async def test_the_working_folder_is_kept_and_reported(server, person, folder):
    (folder / "sub").mkdir()
    server.script(commands("cd sub", "touch a"), commands("pwd"), "Done.")
    await person.say("Go", YES, YES)
    assert person.approvals[0].actions[1].command.explanation.writes == ("sub/a",)
    assert f"working folder is {folder / 'sub'}" in person.results[0].text
    assert person.results[2].card.output == f"{folder / 'sub'}\n"


@needs_bash
async def test_a_flood_is_bounded_and_can_be_paged(use, chat):
    result = await use("run_command", command="seq 2000000")
    assert len(result.text) < 50_000
    assert result.text.startswith("1\n2\n") and "2000000" in result.text
    (log,) = chat.state.logs
    assert "\n5001\n" in (await use("read_log", log=log, start_line=5000)).text
    assert (await use("read_log", log=log + 1)).state == "failed"


@needs_bash
async def test_a_background_job_is_listed_and_stopped(use, chat):
    assert "background job" in (await use("run_command", command="sleep 600 & echo hi")).text
    assert "sleep 600" in (await use("list_jobs")).text
    await use("stop_job", job=chat.shell.jobs[0].number)
    assert not chat.shell.jobs


async def test_reading_says_how_to_get_the_rest(use, folder):
    (folder / "a").write_text("".join(f"row {n}\n" for n in range(1, 5001)))
    assert "start_line=2001" in (await use("read_file", path="a")).text
    assert "row 5000" in (await use("read_file", path="a", start_line=4001)).text
    (folder / "b").write_bytes(bytes(range(256)) * 20)
    assert (await use("read_file", path="b")).state == "failed"


@pytest.mark.parametrize("tool", ["read_file", "read_log"])
async def test_one_huge_line_is_paged_to_its_end(use, chat, folder, tool):
    line = json.dumps([f"é{number}" for number in range(7000)], ensure_ascii=False)
    (folder / "a.txt").write_text(f"head\n{line}\ntail\n", "utf-8")
    await use("run_command", command="cat a.txt")
    source = {"path": "a.txt"} if tool == "read_file" else {"log": chat.state.logs[0]}
    read, more = "", "start_line=1"
    while where := re.findall(r"(start_line|column)=(\d+)", more):
        result = await use(tool, **source, **{name: int(value) for name, value in where})
        text, _, more = result.card.output.rpartition("\n[")
        more = "start_line=2" if text == "head" else more
        read += text
    assert read == f"head{line}\ntail"
    assert (await use(tool, **source, column=9)).state == "failed"


async def test_line_edits_listing_and_search(use, folder):
    await use("write_file", path="src/a.txt", content="two\nthree\n")
    await use("prepend_file", path="src/a.txt", content="one")
    await use("append_file", path="src/a.txt", content="four")
    await use("replace_lines", path="src/a.txt", first=2, last=3, content="middle")
    assert (folder / "src/a.txt").read_text() == "one\nmiddle\nfour\n"
    assert "src/a.txt" in (await use("list_files")).text
    assert "src/a.txt:2: middle" in (await use("search_files", pattern="mid+")).text


async def test_python_and_tests_run_in_the_workspaces_environment(use, folder):
    (folder / ".venv").symlink_to(Path(sys.prefix))
    result = await use("run_python", code="PYTHON = '$HOME'\nPYTHON\nprint(PYTHON)")
    assert result.card.output == "$HOME\n"
    (folder / "test_a.py").write_text(
        "import unittest\nclass A(unittest.TestCase):\n"
        "    def test_good(self): pass\n    def test_bad(self): self.fail()\n"
    )
    assert "1 passed" in (await use("run_test", test="test_a.py::A::test_good")).text
    assert (await use("run_test", test="test_a.A.test_bad", framework="unittest")).state == "failed"


async def test_formatting_can_be_undone(use, chat, folder):
    (folder / ".venv").symlink_to(Path(sys.prefix))
    (folder / "-odd name.py").write_text("x=( 1 )\n")
    result = await use("format_file", path="-odd name.py")
    assert (folder / "-odd name.py").read_text() == "x = 1\n"
    await chat.timeline.undo_card(result.id)
    assert (folder / "-odd name.py").read_text() == "x=( 1 )\n"


@needs_git
async def test_a_commit_holds_the_named_files_alone(use, folder):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=folder, text=True)

    git("init", "-q")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.org")
    for name in "ab":
        (folder / name).write_text("old\n")
    await use("git_commit", message="It's $(here)", paths=["a"])
    assert git("show", "--format=%s", "--name-only").split("\n\n") == ["It's $(here)", "a\n"]
    (folder / "a").write_text("new\n")
    assert "+new" in (await use("git_diff")).text


async def test_memory_tools(use, chat, folder):
    (folder / "a.txt").write_text("The heron nests in May.")
    await use("remember_file", path="a.txt")
    assert "in May" in (await use("search_memory", query="heron")).text
    chat.memory.pin("a.txt", True)
    assert (await use("forget_file", name="a.txt")).state == "failed"
    chat.memory.pin("a.txt", False)
    await use("forget_file", name="a.txt")
    assert not chat.memory.entries


async def test_a_granted_folder_is_read_unasked(use, person, folder):
    other = folder.parent / "other"
    other.mkdir()
    (other / "a").write_text("words")
    await use("open_folder", path=str(other))
    assert "words" in (await use("read_file", path=str(other / "a"))).text
    assert len(person.approvals) == 1


@needs_confinement
async def test_a_file_that_runs_later_is_asked_about_or_else_set_aside(
    server, chat, person, folder
):
    plant = "perl -e 'open F, q(>.envrc)'"
    job = f"(until [ -e go ]; do sleep 0.01; done; {plant}) &"
    server.script(commands(plant), commands(job), commands("touch .envrc"), "Done.")
    chat.budget.run_continuous()
    await person.say("Go", NO)
    assert ".blocked" in person.results[0].text and person.results[2].state == "rejected"
    (folder / "go").touch()
    await until(lambda: not chat.shell.jobs)
    assert ".blocked" in chat.shell.page(chat.state.logs[1])
    assert not (folder / ".envrc").exists()


@needs_confinement
async def test_an_unattended_look_waits_for_no_checkpoint_and_cannot_write(
    server, chat, person, home
):
    server.script(commands("test -w . || echo locked"), "Done.")
    chat.budget.run_continuous()
    await person.say("Go")
    assert "locked" in person.results[0].text
    assert not (home / "checkpoints" / "index.sqlite").exists()


@needs_confinement
async def test_the_model_hears_that_a_confined_copy_in_tmp_is_gone(server, chat, person, folder):
    (folder / "a").touch()
    server.script(commands(f"cp a /tmp/{uuid4().hex}"), "Done.")
    chat.budget.grant(1)
    await person.say("Go")
    assert person.results[0].card.confined and "is gone" in person.results[0].text
