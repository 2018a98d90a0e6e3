"""The whole window on very large inputs: the longest stall of each, and memory over many turns.

Run with `xvfb-run python -m tests.benchmarks.wide [CASE...]`, so that painting is counted. A stall
is the time between two ticks of a timer, so the machine must be quiet. The goal is 50 ms.
"""

import asyncio
import os
import sys
import time
from collections import deque
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from desktop_agent.ui.application import qt_loop, warm_up
from tests.benchmarks import inputs
from tests.benchmarks.transcript import chat, code, section, table
from tests.support.server import ModelServer, Reply, call
from tests.support.window import converse, dialog, press, say, shows, until, window_on, write

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


@asynccontextmanager
async def stalls(name):
    clocks = (time.perf_counter, time.thread_time)
    longest, last = [0.0, 0.0], [clock() for clock in clocks]

    def tick():
        for at, clock in enumerate(clocks):
            now = clock()
            longest[at], last[at] = max(longest[at], now - last[at]), now

    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    yield
    await asyncio.sleep(0.6)  # for what the window puts off
    timer.stop()
    wall, cpu = (seconds * 1000 for seconds in longest)
    print(f"{name:58}{wall:6.0f} ms, {cpu:3.0f} of the UI thread's CPU", flush=True)


async def typing(text):
    for letter in text:
        write(letter)
        await asyncio.sleep(0.12)


async def streams(window, server):
    for name, text in {
        "A 5,000-line code block streams": f"```python\n{code(5_000)}```",
        "A 1,000-row table streams": table(1_000),
    }.items():
        server.script(Reply([text[at : at + 40] for at in range(0, len(text), 40)]))
        async with stalls(name):
            await converse(window, "Go on")


async def paste(window, _):
    QApplication.clipboard().setText(code(25_000)[: 2**20])
    async with stalls("A 1 MB paste"):
        press(Key.Key_V, CONTROL)
    async with stalls("  typing beside it"):
        await typing("Read")
    async with stalls("  sending it"):
        await converse(window, " this")


async def messages(window, _):
    session = window.session
    long = session.app.new_chat(session.chat.conversation.workspace.root)
    long.set_model("mock")
    long.conversation.replace(chat(20_000))
    await session.app.release(long)
    await session.app.services.history.flush()
    id = long.id
    del long
    async with stalls("A 20,000-message chat opens"):
        await session.open(id)
        await shows(window, "file 20001")
    async with stalls("  resizing it"):
        for width in (*range(1200, 780, -20), 1200):
            window.resize(width, 760)
            await asyncio.sleep(0.02)
    async with stalls("  finding in it"):
        press(Key.Key_F, CONTROL)
        await typing("absent")
        press(Key.Key_Escape)
    async with stalls("  sending in it"):
        await converse(window, "Hi")
    async with stalls("  leaving it"):
        session.new()


async def conversations(window, _):
    root = window.session.chat.conversation.workspace.root
    await inputs.conversations(window.session.app.services.history, root, 5_000)
    async with stalls("5,000 conversations are listed"):
        window.conversations.listing.search("")
        await until(lambda: len(window.conversations.list.rows) > 5_000)
    async with stalls("  sending beside them"):
        await converse(window, "Hi")
    async with stalls("  searching them"):
        press(Key.Key_K, CONTROL)
        await typing("ques")
        press(Key.Key_Escape)
    async with stalls("  in the palette"):
        press(Key.Key_P, CONTROL)
        await asyncio.sleep(0.1)
        await typing("ques")
        press(Key.Key_Escape)


async def files(window, server):
    inputs.files(window.session.chat.conversation.workspace.root, 200_000)
    async with stalls("A 200,000-file workspace: completing @"):
        await typing("@file19")
        await until(window.pane.composer.completion.isVisible, 60)
        window.editor.clear()
    server.script(Reply(calls=[call("run_command", command="rm -r folder0")]))
    async with stalls("  a command in it, with its dialog"):
        say(window, "Tidy up")
        approval = await dialog(window, "Approve")
        await asyncio.sleep(2)
        approval.accept()
        await window.session.chat.wait()


async def turns(window, server):
    server.requests, server.headers = deque(maxlen=1), deque(maxlen=1)
    sizes = []
    async with stalls("1,000 turns, in conversations of 50"):
        for number in range(1, 1_001):
            server.script(section(number))
            await converse(window, "Go")
            if not number % 50:
                window.session.new()
            if not number % 200:
                sizes.append(f"{psutil.Process().memory_info().rss / 2**20:.0f}")
    print(f"  MiB after every 200: {', '.join(sizes)}")


CASES = {case.__name__: case for case in (streams, paste, messages, conversations, files, turns)}


async def measure(case, scratch):
    models = [{"id": "mock", "context_length": 1_000_000}]
    with ModelServer(default="Hello.", models=models) as server:
        os.environ |= {"DESKTOP_AGENT_HOME": str(scratch / "home"), "OPENAI_BASE_URL": server.url}
        (scratch / "work").mkdir()
        async with window_on(scratch / "work") as window:
            await warm_up(window)
            await converse(window, "Hello")
            await case(window, server)


def main():
    os.environ.pop("OPENAI_API_KEY", None)
    with qt_loop() as runner:
        for name in sys.argv[1:] or CASES:
            with TemporaryDirectory() as scratch:
                runner.run(measure(CASES[name], Path(scratch)))


if __name__ == "__main__":
    main()
