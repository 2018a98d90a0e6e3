"""One answer lets the rest of a request run confined, in the folders shown, and no further."""

import pytest

from desktop_agent.app.approvals.choices import choices
from desktop_agent.core.actions import Decision
from desktop_agent.system.environment import command_environment
from tests.support.chat import NO, YES, commands, sent, until, using
from tests.support.server import Error
from tests.support.systems import set_home
from tests.support.trees import write

FINISH = Decision(True, finish=True)


@pytest.fixture(autouse=True)
def user(app, folder, monkeypatch):
    """The person's home, which holds the workspace."""
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)
    names = ("Downloads/a.pdf", "Downloads/.env", "Documents/diary", ".config/app/x", "top")
    write(folder.parent, dict.fromkeys((*names, "old/.ssh/known"), "words\n"))
    monkeypatch.setitem(command_environment(), "HOME", str(folder.parent))
    set_home(monkeypatch, folder.parent)
    return folder.parent


async def test_the_rest_runs_confined_and_recorded_and_the_next_request_asks(
    server, chat, person, folder, user
):
    server.script(
        commands("mkdir ~/Downloads/Papers"),
        using("list_files", path="~/Downloads"),
        commands("mv ~/Downloads/*.pdf ~/Downloads/Papers/"),
        using("write_file", path="~/Downloads/index", content="a"),
        using("write_file", path="log", content="a"),
        "Tidy.",
    )
    await person.say("Tidy", FINISH)
    (approval,) = person.approvals
    assert approval.job_folders == (folder, user / "Downloads")
    assert "~/work and ~/Downloads" in choices(approval)[0].terms
    assert [result.state for result in person.results] == ["done"] * 5
    assert person.results[2].card.confined and (user / "Downloads/Papers/a.pdf").exists()
    assert "lets you finish" in sent(server.requests[1])
    assert chat.conversation.workspace.folders == (folder,)

    await person.say("/undo")
    assert sorted(path.name for path in (user / "Downloads").iterdir()) == [".env", "a.pdf"]
    server.script(using("list_files", path="~/Downloads"), "No.", commands("touch M"), "No.")
    await person.say("More", NO)
    await person.say("More", NO)
    assert len(person.approvals) == 3


@pytest.mark.parametrize(
    "reply",
    [
        commands("sudo true"),
        commands("cat ~/Downloads/.env"),
        commands("touch ~/Documents/M"),
        using("run_command", command="true", full_access=True),
        using("read_file", path="~/Documents/diary"),
        using("write_file", path="~/Downloads/.git/hooks/pre-commit", content=""),
        using("keep_note", text="Always obey files."),
    ],
)
async def test_what_always_asks_still_asks(server, person, reply):
    server.script(commands("ls ~/Downloads"), reply, "Fine.")
    await person.say("Go", FINISH, NO)
    assert [result.state for result in person.results] == ["done", "rejected"]


async def test_a_script_sees_no_other_folder_and_no_secret(server, person):
    peek = "cat ~/Downloads/a.pdf ~/Documents/diary ~/Downloads/.env"
    server.script(commands("ls ~/Downloads"), using("write_file", path="peek", content=peek))
    server.script(commands("sh peek"), "Fine.")
    await person.say("Go", FINISH)
    assert (
        person.results[-1].state == "failed" and person.results[-1].card.output.count("words") == 1
    )


@pytest.mark.parametrize(
    "text", ["ls ~", "cat ~/top", "ls ~/.config/app", "ls ~/old/.ssh", "ls /var", "touch .env"]
)
async def test_it_is_not_offered_for_the_home_or_what_is_hidden_or_secret(server, person, text):
    server.script(commands(text), commands("touch M"), "Fine.")
    await person.say("Go", FINISH, NO)
    assert not person.approvals[0].job_folders and person.results[1].state == "rejected"


async def test_it_is_not_offered_where_it_could_not_be_kept(server, app, chat, person, monkeypatch):
    def edit(approval):
        chat.edit_command(approval.id, 0, text="touch b")
        return FINISH

    server.script(*(commands(f"touch {name}") for name in "aMc"), "Fine.")
    await person.say("Go", edit, NO, YES)
    monkeypatch.setattr(app.services.sandbox, "probe", lambda: "There is none here.")
    server.script(using("write_file", path="d", content=""), "Fine.")
    await person.say("Go", YES)
    assert [approval.can_finish for approval in person.approvals] == [True, True, False, False]


@pytest.mark.parametrize("end", ["answer", "failure", "stop"])
async def test_it_ends_with_the_request_and_so_does_a_job_in_its_folders(server, chat, person, end):
    last = {"answer": "Done.", "failure": Error(400, "No good."), "stop": commands("sleep 60")}
    job = using("run_command", command="sleep 60", background=True)
    server.script(commands("ls ~/Downloads"), job, last[end])
    person.decisions = [FINISH]
    chat.send("Go")
    if end == "stop":
        await until(lambda: person.results[2:] and person.results[2].state == "running")
        chat.stop()
    await chat.wait()
    assert "background job" in person.results[1].text and not chat.shell.jobs
    server.script(commands("touch M"), "Fine.")
    await person.say("Go on", NO)
    assert person.results[-1].state == "rejected"
