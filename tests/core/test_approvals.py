"""What is approved runs as the person left it, in the folder shown, or not at all."""

import shutil

import pytest

from desktop_agent.app.agents.overrides import Overrides
from desktop_agent.core.actions import Action, Decision, Effect, Permission
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import ApprovalChanged
from desktop_agent.core.tools import Context, tool
from tests.support.chat import YES, commands, sent, until, using
from tests.support.server import Reply, call
from tests.support.systems import needs_bash, needs_confinement


def names(folder):
    return sorted(path.name for path in folder.iterdir())


async def asked(chat):
    chat.send("Go")
    return (await until(lambda: chat.approval)).id


@needs_confinement
@pytest.mark.parametrize("release", ["steps", "continuous", "always"])
async def test_nothing_releases_the_original_of_an_edited_plan(
    server, chat, person, folder, release
):
    server.script(commands("touch M", "touch N", "touch c"), "Fine.")
    id = await asked(chat)
    chat.edit_command(id, 0, text="touch a")
    chat.edit_command(id, 1, skipped=True)
    if release == "always":
        for name in "MNc":
            chat.services.permissions.allow(Permission(str(folder), "command", f"touch {name}"))
    chat.budget.run_continuous() if release == "continuous" else chat.budget.grant(5)
    await until(lambda: chat.approval.explained)
    assert names(folder) == []
    assert person.saw(ApprovalChanged)[-1].approval == chat.approval
    assert [command.explanation.writes for command in chat.approval.commands] == [("a",), ("c",)]
    chat.decide(id, YES)
    await chat.wait()
    assert names(folder) == ["a", "c"]


@needs_confinement
async def test_an_edited_command_leaves_no_permission_for_the_original(server, app, chat, folder):
    server.script(commands("touch M"), "Fine.")
    id = await asked(chat)
    chat.edit_command(id, 0, text="touch a")
    chat.decide(id, Decision(True, always=chat.approval.offers[0]))
    chat.edit_command(id, 0, text="touch late")
    await chat.wait()
    assert (names(folder), app.services.permissions.permissions) == (["a"], [])


async def test_only_a_command_of_the_pending_plan_can_be_edited(server, chat):
    server.script(commands("touch a"))
    id = await asked(chat)
    chat.edit_command("another", 0, text="touch M")
    for at in (-1, 1):
        with pytest.raises(Problem, match="has no step"):
            chat.edit_command(id, at, skipped=True)
    assert not chat.approval.altered


@needs_bash
@pytest.mark.parametrize(
    "reply",
    [
        commands("true", "true"),
        commands("false"),
        commands("seq 100000"),
        using("write_file", path="a", content="a"),
        using("read_file", path="../outside"),
        using("keep_note", text="A note."),
    ],
)
@pytest.mark.usefixtures("every_command_asks")
async def test_a_comment_with_approve_reaches_the_model_once(server, person, folder, reply):
    (folder.parent / "outside").write_text("words\n")
    server.script(reply, "Fine.")
    await person.say("Go", Decision(True, "Then tidy up"))
    assert sent(server.requests[1]).count("Then tidy up") == 1


@needs_confinement
@pytest.mark.parametrize("release", ["approve", "reject", "steps"])
async def test_a_typed_comment_goes_with_whatever_answers(server, chat, release):
    server.script(commands("touch a"), "Fine.")
    id = await asked(chat)
    chat.set_comment(id, "Then tidy up")
    chat.budget.grant(5) if release == "steps" else chat.decide(id, Decision(release == "approve"))
    await chat.wait()
    assert "Then tidy up" in sent(server.requests[1])


@pytest.mark.usefixtures("every_command_asks")
async def test_a_comment_outlasts_stop(server, chat, person):
    server.script(commands("sleep 30"))
    chat.decide(await asked(chat), Decision(True, "Then tidy up"))
    await until(lambda: person.results[0].state == "running")
    chat.stop()
    await chat.wait()
    assert "Then tidy up" in person.results[0].text


async def test_a_comment_on_a_tools_further_question_reaches_the_model(server, chat, person):
    @tool(effect=Effect.AGENT)
    async def further(context: Context) -> str:
        return str(await context.permit(Action(Effect.PRIVATE, "Go further", None)))

    chat.overrides = Overrides(tools=(further,))
    server.script(using("further"), "Fine.")
    await person.say("Go", Decision(True, "Then tidy up"))
    assert "Then tidy up" in sent(server.requests[1])


async def test_a_comment_on_a_consent_is_sent_as_a_message(server, chat, person):
    server.script("Fine.")
    person.decisions = [Decision(True, "Then tidy up")]
    assert await chat.gate.consents("Go on?")
    await chat.wait()
    assert "Then tidy up" in sent(server.requests[0])


@needs_confinement
@pytest.mark.parametrize("unattended", [False, True])
async def test_a_command_whose_folder_was_undone_does_not_run_in_the_workspace(
    server, chat, person, folder, unattended
):
    (folder / "thesis").touch()
    server.script(commands("mkdir tmp && cd tmp"), "Made.")
    await person.say("Go", YES)
    await chat.timeline.undo_card(person.results[0].id, "ask")
    if unattended:
        chat.budget.run_continuous()
    remove = ("run_command", {"command": "rm -f *"})
    calls = [call(name, **given) for name, given in (remove, ("list_files", {}), remove)]
    server.script(Reply(calls=calls), commands("touch a"), "Oh.")
    await person.say("Clear it", YES)
    told = person.results[1].text
    assert f"{folder / 'tmp'} has been moved or deleted" in told
    assert f"The working folder is now {folder}." in told
    assert names(folder) == ["a", "thesis"]


def move(build):
    build.rename(build.with_name("old"))


def swap(build):
    shutil.rmtree(build)
    build.mkdir()  # which may well get the same inode number
    (build / "new").touch()


@needs_bash
@pytest.mark.parametrize("change", [move, swap])
@pytest.mark.parametrize(
    "replies",
    [
        [commands("cd build"), commands("rm -f *")],
        [commands("true"), commands("cd build", "rm -f *")],
        [commands("true"), using("write_file", path="build/M", content="M")],
    ],
)
@pytest.mark.usefixtures("every_command_asks")
async def test_a_folder_that_changes_under_its_dialog_stops_the_action(
    server, chat, person, folder, change, replies
):
    (folder / "build").mkdir()
    (folder / "thesis").touch()
    before = []

    def meanwhile(approval):
        change(folder / "build")
        before.extend(sorted(folder.rglob("*")))
        return YES

    server.script(*replies, "Oh.")
    await person.say("Go", YES, meanwhile)
    assert sorted(folder.rglob("*")) == before
    assert f"Not done: {folder / 'build'} has been" in sent(server.requests[2])


@needs_bash
async def test_a_folder_swapped_during_an_earlier_command_stops_the_next(
    server, chat, person, folder
):
    (folder / "build").mkdir()
    wait = "touch ../waits; until [ -e ../go ]; do sleep 0.02; done"
    server.script(commands("cd build", wait, "rm -f *"), "Oh.")
    chat.decide(await asked(chat), YES)
    await until((folder / "waits").exists)
    move(folder / "build")
    (folder / "build").mkdir()
    (folder / "build/new").touch()
    (folder / "go").touch()
    await chat.wait()
    assert names(folder / "build") == ["new"]


async def test_a_plan_may_itself_make_its_folder_anew(server, person, folder):
    (folder / "build").mkdir()
    plan = commands("rm -r build", "mkdir build", "cd build", "touch a", "cd ..", "mv build b")
    server.script(plan, "Done.")
    await person.say("Go", YES)
    assert names(folder / "b") == ["a"]


@pytest.mark.parametrize("first", ['cd "$(echo other)"', "cd missing || true"])
async def test_a_later_command_runs_only_where_it_was_shown(server, person, folder, first):
    (folder / "other").mkdir()
    server.script(commands(first, "touch M"), "Oh.")
    await person.say("Go", YES)
    assert not list(folder.rglob("M"))
    assert "The working folder is now" in person.results[1].text


@pytest.mark.parametrize("edit", [{"skipped": True}, {"text": "cd ."}])
@pytest.mark.parametrize("shown", [False, True])
async def test_a_changed_cd_moves_later_commands_only_once_that_is_shown(
    server, chat, folder, edit, shown
):
    (folder / "build").mkdir()
    server.script(commands("cd build", "touch a"), "Oh.")
    id = await asked(chat)
    chat.edit_command(id, 0, **edit)
    if shown:
        await until(lambda: chat.approval.commands[-1].folder == folder)
    chat.decide(id, YES)
    await chat.wait()
    assert list(folder.rglob("a")) == [folder / "a"] * shown


@needs_confinement
@pytest.mark.parametrize("first", ['cd "$(mktemp -d)"', "mkdir t && cd t && rmdir ../t"])
async def test_a_confined_plan_halts_when_its_cd_cannot_be_kept(
    server, chat, person, folder, first
):
    server.script(commands(first, "touch M"), "Oh.")
    chat.budget.run_continuous()
    await person.say("Go")
    assert names(folder) == []
    assert f"The working folder is now {folder}." in person.results[0].text


@needs_confinement
@pytest.mark.parametrize("when", ["before", "during", "unattended"])
@pytest.mark.parametrize(
    "reply",
    [
        commands("mkdir -p sub"),
        using("write_file", path="sub/a", content="a"),
        using("append_file", path="a", content="a"),
    ],
)
async def test_a_renamed_workspace_is_not_made_again(server, chat, person, folder, when, reply):
    renamed = folder.with_name("renamed")
    if when != "during":
        folder.rename(renamed)
    if when == "unattended":
        chat.budget.run_continuous()
    server.script(reply, "Oh.")
    await person.say("Go", lambda approval: folder.rename(renamed) and YES)
    assert (folder.exists(), names(renamed)) == (False, [])
    assert f"There is no workspace at {folder} now" in sent(server.requests[1])
