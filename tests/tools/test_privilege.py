"""Commands that need rights which no program can gain under the write journal."""

import pytest

from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.undo.method import uses_journal
from tests.support.chat import NO, YES, commands
from tests.support.privilege import journaled, privileged_command

pytestmark = journaled


@pytest.fixture
def script(folder, tmp_path):
    (folder / "sub").mkdir()
    (folder / "sub/setup.sh").write_text(f"echo ran >>tally\n{privileged_command(tmp_path)}\n")
    return "cd sub && sh setup.sh"


async def test_a_script_that_turns_out_to_need_it_is_offered_again(person, server, folder, script):
    server.script(commands(script), "Done.")
    await person.say("Set it up", YES, YES)
    _, again = person.approvals
    assert "partly run" in again.actions[0].caution
    assert not uses_journal(again.commands[0])
    (result,) = person.results
    assert (result.state, (folder / "sub/tally").read_text()) == ("done", "ran\nran\n")
    assert len(result.card.checkpoints) == 2
    await person.chat.undo.undo_last(person.chat.id, "force", whole_request=True)
    assert not (folder / "sub/tally").exists()


async def test_declining_keeps_the_first_run_undoable_and_halts(person, server, folder, script):
    server.script(commands(script, "touch next"), "Done.")
    await person.say("Set it up", YES, NO)
    failed, halted = person.results
    assert (failed.state, halted.state) == ("failed", "stopped")
    assert "declined" in failed.text
    assert (folder / "sub/tally").read_text() == "ran\n"
    await person.chat.undo.undo_last(person.chat.id)
    assert not (folder / "sub/tally").exists()


async def test_a_script_that_gets_by_without_it_is_not_run_again(person, server, script):
    server.script(commands(f"{script}; true"), "Done.")
    await person.say("Set it up", YES)
    assert "must gain rights" in person.results[0].text
    assert len(person.approvals) == 1


async def test_a_command_that_plainly_needs_it_asks_once(person, server, folder, tmp_path):
    server.script(commands(f"{privileged_command(tmp_path)} >user"), "Done.")
    await person.say("Who?", YES)
    (result,) = person.results
    assert (result.state, [change.path for change in result.card.changes]) == ("done", ["user"])


@pytest.mark.parametrize(
    ("command", "confined", "expected"),
    [("touch a", False, True), ("sudo touch a", False, False), ("sudo touch a", True, True)],
)
def test_which_commands_use_the_journal(folder, command, confined, expected):
    described = describe(command, folder, Workspace((folder,)))
    assert uses_journal(described, confined=confined) == expected
