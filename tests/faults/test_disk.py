"""The home and the workspace each lie on a small disk, which is then filled."""

from contextlib import suppress

from desktop_agent.storage import wal
from tests.faults.stage import Stage, apart, contents, drafts, same
from tests.support.chat import YES, commands, until, using
from tests.support.trees import write

DISKS = "mkdir home work && for d in home work; do mount -t tmpfs -o size=8m small $d || exit; done"
LONG = "a line of text\n" * 2000


def test_a_full_disk_is_told_and_loses_nothing(tmp_path):
    apart(fill_each, tmp_path.resolve(), namespaces=["--mount"], before=DISKS)


async def fill_each(root):
    wal.SETTLE_AFTER = 3600  # or emptying the log would make room at some moment
    async with Stage(root) as stage:
        write(stage.folder, {"a": "old\n", "docs/b": LONG})
        await stage.open()
        for trial in (full_workspace, full_home, home_fills_during_a_command):
            before = contents(stage.folder)
            try:
                await trial(stage)
            finally:  # or the failure to save would hide a trial's own
                (stage.home / "filler").unlink(missing_ok=True)
            same(contents(stage.folder), before)
            await stage.still_works()
        said = [message.text for message in stage.chat.conversation.messages]
    async with Stage(root) as stage:
        assert [message.text for message in (await stage.open()).conversation.messages] == said


async def full_workspace(stage):
    person, chat = stage.person, stage.chat
    stage.server.script(commands("rm -r docs"), "Gone.")
    await person.say("Remove the docs.", YES)
    filler = fill(stage.folder)
    stage.server.script(using("read_file", path="a"))
    stage.server.script(using("write_file", path="a", content=LONG), "That failed.")
    await person.say("Write.", YES)
    assert "No space left" in person.results[-1].text
    assert "No space left" in dict((await chat.undo.undo_last(chat.id)).conflicts)["docs/b"]
    assert not drafts(stage.folder) and not (stage.folder / "docs/b").exists()
    filler.unlink()
    assert not (await chat.undo.undo_last(chat.id)).conflicts


async def full_home(stage):
    filler = fill(stage.home)
    stage.server.script(commands("touch M"), "That failed.")
    await stage.person.say(f"{LONG * 5}Go on.", YES)
    await until(lambda: any("could not be saved" in told for told in stage.problems))
    assert "could not be saved" in stage.person.results[-1].text  # what is unrecorded never runs
    assert stage.person.last.text == "That failed."
    stage.app.settings.change(theme="dark")
    assert any("settings could not be saved" in told for told in stage.problems)
    filler.unlink()


async def home_fills_during_a_command(stage):
    filler = stage.home / "filler"
    script = f"rm a; seq 40000 >b; seq 2 40000 >c; head -c 9M /dev/zero >{filler}; true"
    stage.server.script(commands(script), "Done.")
    await stage.person.say("Go on.", YES)
    ran = stage.person.results[-1]
    assert ran.state == "done" and ran.card.checkpoints, ran
    filler.unlink()
    assert not (await stage.chat.timeline.undo_card(ran.id, "force")).conflicts
    assert stage.person.results[-1].card.changed == 3 and stage.chat.requests[-1].state == "undone"


def fill(folder):
    with suppress(OSError):
        (folder / "filler").write_bytes(bytes(9 << 20))
    return folder / "filler"
