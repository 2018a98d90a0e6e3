"""Scheduled runs, answered from Telegram."""

from tests.frontends.telegram.test_bot import api, owner, terminal
from tests.support.chat import commands, until
from tests.support.schedules import add_reminder, add_work
from tests.support.systems import needs_confinement

__all__ = ["api", "owner", "terminal"]


@needs_confinement
async def test_a_parked_run_is_announced_answered_and_undone(owner, app, server, folder):
    server.script(commands("echo one > a.txt"), "Written.")
    add_work(app, folder, "Write it", steps=0)
    waits = await owner.sees("Needs you: Write it", "Review")
    assert "a.txt" not in waits.text
    owner.press(waits, "Review")
    await owner.sees("$ echo one > a.txt", "Approve")
    owner.send("/new")
    await until(lambda: not app.chats)

    owner.send("/inbox")
    owner.press(await owner.sees("Needs you: Write it", "Review"), "Review")
    owner.press(await owner.sees("$ echo one > a.txt", "Approve"), "Approve")
    await owner.sees("Written.")
    owner.press(await owner.sees("Created a.txt", "Undo"), "Undo")
    await owner.sees("Undid", "Redo")
    assert not (folder / "a.txt").exists()


async def test_a_reminder_comes_once_and_is_dismissed(owner, app):
    add_reminder(app, "Call *Sam*")
    owner.press(await owner.sees("Reminder\nCall *Sam*", "Dismiss"), "Dismiss")
    await until(lambda: not app.scheduler.outlook.inbox)
    assert sum("Sam" in sent.text for sent in owner.received) == 1
