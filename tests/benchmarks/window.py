"""The window as a whole process on an X display: start, send, idle and a long conversation.

Run with `python -m tests.benchmarks.window`. It needs Xvfb and xdotool.
"""

import asyncio
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import psutil

import desktop_agent
from desktop_agent.app.app import App
from desktop_agent.core.messages import Message
from tests.support.server import ModelServer

RUNS = 5
PARAGRAPH = "Here is **one** paragraph of `Markdown`, about as long as most are. " * 3

# The product, with a probe that prints the time of the first paint and of each Enter.
PRODUCT = """
import sys, time
from desktop_agent import cli
from desktop_agent.ui.main import import_qt
import_qt()
from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.chat.transcript import Transcript
from PySide6.QtCore import Qt, QTimer

def tell(what):
    print(what, time.monotonic(), flush=True)

def painted(self, event):
    super(Editor, self).paintEvent(event)
    QTimer.singleShot(0, lambda: tell("usable"))

def key(self, event, usual=Editor.keyPressEvent):
    if event.key() == Qt.Key.Key_Return:
        tell("enter")
    usual(self, event)

def showing(self, messages, *more, usual=Transcript.show_messages):
    usual(self, messages, *more)
    if messages:
        QTimer.singleShot(0, lambda: (self.repaint(), tell("shown")))

Editor.paintEvent, Editor.keyPressEvent, Transcript.show_messages = painted, key, showing
sys.exit(cli.main(sys.argv[1:]))
"""

FLOOR = """
import time
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QPlainTextEdit
qt = QApplication([])
box = QPlainTextEdit()
box.show()
QTimer.singleShot(0, lambda: (box.repaint(), print("usable", time.monotonic(), flush=True)))
qt.exec()
"""


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def heard(process, what):
    return next(float(line.split()[1]) for line in process.stdout if line.startswith(what))


def keys(*names):
    focus = ("search", "--onlyvisible", "--name", "Desktop Agent", "windowfocus", "--sync")
    subprocess.run(["xdotool", *focus, "key", "--window", "0", *names], check=True)


def family(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def cpu(process):
    return sum(sum(each.cpu_times()[:2]) for each in family(process))


def pss(process):
    return sum(each.memory_full_info().pss for each in family(process)) / 2**20


async def store_long_chat(folder):
    app = App()
    chat = app.new_chat(folder, "mock")
    chat.rename("Long")
    for number in range(1000):
        chat.conversation.add(Message("user", f"Question {number}?"))
        chat.conversation.add(Message("assistant", PARAGRAPH, model="mock"))
    await app.close()


def once(scratch, arrivals, figures):
    def send(process):
        arrivals.clear()
        keys("h", "i", "Return")
        pressed = heard(process, "enter")
        while not arrivals:
            time.sleep(0.002)
        return pressed, arrivals[0]

    start = time.monotonic()
    with running(sys.executable, "-c", FLOOR) as process:
        figures["Floor: a bare Qt text box, start (ms)"].append(
            1000 * (heard(process, "usable") - start)
        )
        figures["Floor: a bare Qt text box, PSS (MiB)"].append(pss(process))

    os.environ["DESKTOP_AGENT_HOME"] = str(scratch / "home")
    asyncio.run(store_long_chat(scratch))
    arguments = ("--model", "mock", "--workspace", str(scratch))
    start = time.monotonic()
    with running(sys.executable, "-c", PRODUCT, *arguments) as process:
        figures["Start to a usable window (ms; goal 550)"].append(
            1000 * (heard(process, "usable") - start)
        )
        figures["Start to a typed message at the server (ms; goal 1,400)"].append(
            1000 * (send(process)[1] - start)
        )
        time.sleep(2)
        pressed, arrived = send(process)
        figures["Enter to request (ms; goal 24)"].append(1000 * (arrived - pressed))
        time.sleep(1)
        before = cpu(process)
        time.sleep(4)
        figures["Idle CPU (% of a core)"].append((cpu(process) - before) * 25)
        figures["Idle PSS (MiB; goal 160)"].append(pss(process))
        start = time.monotonic()
        keys("ctrl+Next")
        figures["Open a 2,000-message chat (ms; goal 300)"].append(
            1000 * (heard(process, "shown") - start)
        )
        time.sleep(2)
        for which in ("first", "second"):
            pressed, arrived = send(process)
            figures[f"Enter to request in it, the {which} time (ms; goal 80)"].append(
                1000 * (arrived - pressed)
            )
            time.sleep(1)


def main():
    compileall.compile_dir(desktop_agent.__path__[0], quiet=1)  # as installing does
    arrivals, figures = [], defaultdict(list)

    def reply(_):
        arrivals.append(time.monotonic())
        return "Hello."

    models = [{"id": "mock", "context_length": 1_000_000}]
    with (
        running("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1400x900x24") as display,
        ModelServer(default=reply, models=models) as server,
    ):
        os.environ["DISPLAY"] = f":{display.stdout.readline().strip()}"
        os.environ |= {"QT_QPA_PLATFORM": "xcb", "OPENAI_BASE_URL": server.url}
        os.environ.pop("OPENAI_API_KEY", None)
        for _ in range(int(sys.argv[1]) if sys.argv[1:] else RUNS):
            with tempfile.TemporaryDirectory() as scratch:
                once(Path(scratch), arrivals, figures)
    for name, values in figures.items():
        print(f"{name:62}{statistics.median(values):9.1f}")


if __name__ == "__main__":
    main()
