"""The edits and commands of one reply are one question, with one preview."""

import asyncio
import sys

import pytest

from desktop_agent.app.approvals.choices import FOLDERS, NETWORK, approving, open_choices
from desktop_agent.system.environment import command_environment
from tests.support.chat import NO, YES, commands, until, using
from tests.support.server import Reply, call
from tests.support.systems import set_home
from tests.support.trees import write


def run(command):
    return call("run_command", command=command)


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def create(path, content):
    return call("write_file", path=path, content=content)


def move(path, to):
    return call("manage_files", rules=[{"action": "move", "path": path, "to": to}])


def states(person):
    return [result.state for result in person.results]


@pytest.fixture
def user(app, folder, monkeypatch):
    """The person's home, which holds the workspace, on a system with previews."""
    if sys.platform != "linux" or app.services.sandbox.probe():
        pytest.skip("there is no preview on this system")
    monkeypatch.setitem(command_environment(), "HOME", str(folder.parent))
    set_home(monkeypatch, folder.parent)
    return folder.parent


@pytest.fixture
def asked(server, person):
    async def ask(*calls):
        server.script(Reply(calls=calls), "Done.")
        person.chat.send("Go")
        return await until(lambda: person.chat.approval)

    return ask


async def found(chat):
    """The outcome of the pending approval, with its note on Undo."""
    approval = await until(lambda: chat.approval.explained and chat.approval)
    findings = chat.review.findings(approval)
    while not (finding := await anext(findings)).undo:
        pass
    await findings.aclose()
    return finding


def rows(finding):
    return {(c.kind, c.moved_from, c.path) for c in finding.outcome.changes if not c.folder}


async def approve(chat, decision=YES):
    chat.decide(chat.approval.id, decision)
    await asyncio.wait_for(chat.wait(), 60)


async def test_commands_see_the_edits_before_them_in_the_preview_as_in_the_run(
    user, asked, chat, person, folder
):
    write(folder, {"a": "one\n"})
    look = call("read_file", path="a")
    await asked(
        edit("a", "one", "two"), look, edit("a", "two", "2"), move("a", "d/b"), run("cp d/b c")
    )
    finding = await found(chat)
    assert rows(finding) == {("moved", "a", "d/b"), ("created", "", "c")}
    assert all(c.diff.endswith("+2\n") for c in finding.outcome.changes if not c.folder)
    assert finding.undo.certain and not finding.outcome.needs_code
    assert [path.name for path in folder.iterdir()] == ["a"]
    await approve(chat)
    assert states(person) == ["done"] * 5 and len(person.approvals) == 1
    assert "two" in person.results[1].text and (folder / "c").read_text() == "2\n"


async def test_edits_alone_are_previewed_with_no_sandbox(app, asked, chat, folder, monkeypatch):
    monkeypatch.setattr(app.services.sandbox, "probe", lambda: "There is none here.")
    write(folder, {"a": "one\n"})
    await asked(edit("a", "one", "2"), move("a", "b"), create("c", "x"), move("c", "d"))
    finding = await found(chat)
    assert rows(finding) == {("moved", "a", "b"), ("created", "", "d")}
    assert finding.outcome.title == "Rename a to b, create d and edit a"
    assert not finding.outcome.doubt


async def test_edits_are_listed_even_where_the_trial_does_not_reach_them(asked, chat):
    await asked(run("touch x; false"), create("a", "new"))
    finding = await found(chat)
    assert ("created", "", "a") in rows(finding)
    assert finding.outcome.title.endswith("and maybe more") and finding.outcome.needs_code


@pytest.mark.parametrize("failing", [run("false"), edit("a", "not there", "x")])
async def test_a_failed_step_halts_the_plan(server, person, folder, failing):
    server.script(Reply(calls=[create("a", "x"), failing, create("b", "x"), run("touch c")]), "No.")
    await person.say("Go", YES)
    assert states(person) == ["done", "failed", "stopped", "stopped"]
    assert [path.name for path in folder.iterdir()] == ["a"]


async def test_a_skip_takes_along_what_builds_on_it_and_no_more(asked, chat, person, folder):
    write(folder, {"a": "one two\n"})
    approval = await asked(edit("a", "one", "1"), edit("a", "1", "I"), edit("a", "two", "2"))
    chat.edit_command(approval.id, 0, skipped=True)
    assert (await found(chat)).outcome.changes[0].diff.endswith("-one two\n+one 2\n")
    await approve(chat)
    assert states(person) == ["rejected", "rejected", "done"]
    assert "builds on" in person.results[1].text and (folder / "a").read_text() == "one 2\n"


async def test_a_rejection_covers_all_of_it(server, person, folder):
    server.script(Reply(calls=[create("a", "x"), run("touch b")]), "Fine.")
    await person.say("Go", NO)
    assert states(person) == ["rejected"] * 2 and not list(folder.iterdir())


async def test_the_outcome_names_the_folder_once_and_files_by_name(user, asked, chat):
    write(user, {f"Downloads/{name}": "x" for name in ("a.pdf", "b.pdf", "c.jpg")})
    await asked(run("cd ~/Downloads; mkdir Papers Photos; mv *.pdf Papers; mv *.jpg Photos"))
    outcome = (await found(chat)).outcome
    assert outcome.title == "Move 3 files into 2 folders" and not outcome.tone
    assert outcome.counts == "2 into Papers · 1 into Photos"
    assert "\n".join(outcome.lines()).count("Downloads") == 1


@pytest.mark.parametrize("command", ["mv a b; sed -i s/1/2/ b", "sed -i s/1/2/ a; mv a b"])
async def test_a_file_that_is_moved_and_rewritten_is_not_said_to_be_deleted(
    user, asked, chat, folder, command
):
    write(folder, {"a": "1\n"})
    await asked(run(command))
    assert (await found(chat)).outcome.title == "Rename a to b and edit it"


async def test_what_a_script_reads_elsewhere_is_not_folded_away(user, asked, chat, folder):
    write(user, {"Documents/diary": "dear", "work/script": "cat ~/Documents/diary; touch x"})
    await asked(run("sh script"))
    (alert,) = (await found(chat)).outcome.alerts
    assert "reads ~/Documents/diary" in alert.text


async def test_changing_the_rights_of_a_whole_home_is_not_called_undoable(user, asked, chat):
    write(user, {".cache/app/x": "kept by no record"})
    await asked(run("chmod -R go-w ~"))  # previewed, and never approved
    finding = await found(chat)
    assert finding.outcome.tone == "danger" and not finding.undo.certain
    assert str(user) not in finding.undo.text


async def test_a_change_of_permissions_is_not_called_an_edit(user, asked, chat, folder):
    write(folder, {"a.png": "1", "b": "2", "c": "3"})
    await asked(run("chmod 700 a.png b c; echo 4 > c"))
    outcome = (await found(chat)).outcome
    assert outcome.title == "Edit c and change the permissions of 2 files"
    assert all("new mode 100700" in change.diff for change in outcome.changes)


async def test_files_that_are_read_elsewhere_have_their_folder_named_once(user, asked, chat):
    write(user, {"shop/a": "1", "shop/b": "2"})
    await asked(run("cd ~/shop"), run("cat a b > c"))
    (alert,) = (await found(chat)).outcome.alerts
    assert alert.text.startswith("It reads a and b in ~/shop,")


async def test_a_yes_can_add_a_folder(user, server, chat, person, folder):
    write(user, {"Downloads/a": "x"})
    server.script(*[using("list_files", path="~/Downloads"), "Seen."] * 2)
    await person.say("Look", lambda approval: approving(approval, [FOLDERS]))
    await person.say("Again")
    assert states(person) == ["done"] * 2 and len(person.approvals) == 1
    assert chat.conversation.workspace.folders == (folder, user / "Downloads")


async def test_a_yes_can_allow_the_network_for_one_request_with_files_confined(
    user, app, server, person
):
    if obstacle := app.services.sandbox.why_no_network():
        pytest.skip(obstacle)
    write(user, {"Documents/diary": "dear", "work/peek": "cat ~/Documents/diary"})
    online = "false && curl https://example.invalid; true"  # which never connects
    server.script(commands(online), commands(online), commands("sh peek"), "Done.")
    await person.say("Go", lambda approval: approving(approval, [NETWORK]))
    assert NETWORK in [choice.key for choice in open_choices(person.approvals[0])]
    assert states(person) == ["done", "done", "failed"] and len(person.approvals) == 1
    assert all(result.card.confined for result in person.results)
    server.script(commands(online), "Fine.")
    await person.say("Again", NO)
    assert len(person.approvals) == 2
