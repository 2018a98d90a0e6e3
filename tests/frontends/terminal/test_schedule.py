"""A scheduled run, answered at a real terminal."""

import asyncio

from tests.support.chat import commands
from tests.support.schedules import add_work, run_due
from tests.support.terminal import terminal


async def test_a_waiting_run_is_answered(app, server, folder):
    add_work(app, folder, steps=0)
    server.script(commands("touch a.txt"), "It is there.")
    (run,) = await run_due(app)

    def answer():
        with terminal("schedule", "answer", run.id, cwd=folder) as screen:
            screen("y\r", "touch a.txt", "Approve?")
            screen("", "It is there.")

    await asyncio.to_thread(answer)
    assert (folder / "a.txt").exists()
    assert not app.services.schedules.open_runs()
