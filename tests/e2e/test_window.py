"""The main job from end to end: drop a file, ask, approve a command, and come back later."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest
from PySide6.QtTest import QTest

from tests.support import window as user
from tests.support.embedded import provide
from tests.support.server import Reply, call
from tests.support.systems import needs_bash
from tests.support.window import dialog, on_qt_loop, server, shows, titles, until, window_on

__all__ = ["server"]


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")

# The window as its own process, with a person who types what is on each line of stdin.
TYPIST = """
import sys
from PySide6.QtCore import QSocketNotifier, Qt
from PySide6.QtTest import QTest
from desktop_agent import cli
from desktop_agent.ui.window.main_window import Window

def typing(window, event):
    def line():
        text = sys.stdin.readline().rstrip("\\n")
        QTest.keyClicks(window.editor, text.removesuffix("<Enter>"))
        if text.endswith("<Enter>"):
            window.session.chat.budget.run_continuous()
            QTest.keyClick(window.editor, Qt.Key.Key_Return)
    QSocketNotifier(0, QSocketNotifier.Type.Read, window).activated.connect(line)

Window.showEvent = typing
sys.exit(cli.main(sys.argv[1:]))
"""


@pytest.fixture
def process(folder, server, monkeypatch):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)  # no notifications
    command = [sys.executable, "-c", TYPIST, "--workspace", str(folder), "--model", "mock"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stderr=pipe, text=True, bufsize=1) as started:
        yield started
        started.kill()


def stored(home, text):
    return any(text.encode() in path.read_bytes() for path in home.glob("history.db*"))


@needs_bash
@on_qt_loop
async def test_drop_ask_approve_undo_and_restart(qtbot, server, folder, tmp_path):
    (letter := tmp_path / "letter.txt").write_text("The key is under the third flowerpot.")
    server.script(
        "Under the third flowerpot.",
        Reply(calls=[call("run_command", command="echo flowerpot | tee hint.txt")]),
        "I wrote the hint down.",
    )
    async with window_on(folder) as window:
        assert "Desktop Agent" in window.windowTitle()
        assert window.editor.hasFocus()
        user.drop(window.editor, user.naming(letter))
        memory = window.right_sidebar.memory.list
        await until(lambda: memory.rows and "Sent whole" in memory.rows[0].detail)

        await user.converse(window, "Where is the key?")
        assert "The key is under the third flowerpot." in json.dumps(server.requests[0])
        await shows(window, "Under the third flowerpot.")

        user.say(window, "Write a hint to a file")
        approval = await dialog(window, "Approve")
        assert not (folder / "hint.txt").exists()
        await user.click(approval, "Run")
        await shows(window, "I wrote the hint down.")
        assert (folder / "hint.txt").read_text() == "flowerpot\n"
        assert any(
            m["role"] == "tool" and "flowerpot" in m["content"]
            for m in server.requests[2]["messages"]
        )
        QTest.keyClicks(window.editor, "One more thing")

    async with window_on() as window:
        await shows(window, "I wrote the hint down.")
        assert window.editor.text == "One more thing"
        assert titles(window.right_sidebar.memory.list) == ["letter.txt"]
        await until(lambda: titles(window.conversations.list) == ["Today", "Where is the key?"])
        await user.click(window.pane.transcript, "Undo")
        await until(lambda: not (folder / "hint.txt").exists())


@pytest.mark.timeout(600)
@on_qt_loop
async def test_a_command_and_a_restart_on_a_real_model(qtbot, home, folder, tmp_path):
    """A model this small may write any command, so it gets confined steps and no approval."""
    (letter := tmp_path / "letter.txt").write_text("The key is under the third flowerpot.")
    of_other_tests = set(psutil.Process().children(recursive=True))
    async with window_on(folder, await provide(home)) as window:
        chat = window.session.chat
        await user.choose_budget(window, "Approve steps")
        user.say(window, "Run the command: echo hello")
        while await until(lambda: not chat.busy or chat.approval, 300) is not True:
            (await dialog(window, "Approve")).reject()
            await until(lambda: not chat.approval)
        assert any(message.card for message in chat.conversation.messages), chat.failure
        answer = chat.conversation.messages[-1]
        assert (answer.model, answer.state) == ("local/tiny", "done"), chat.failure
        assert answer.text and answer.usage.output
        await until(lambda: window.status.cost.text() == "No cost")
        user.drop(window.pane.pages, user.naming(letter))
        await until(lambda: [entry for entry in chat.memory.entries if entry.tokens])
        before = chat.conversation.messages
        children = set(psutil.Process().children(recursive=True)) - of_other_tests

    assert not psutil.wait_procs(children, 10)[1]
    async with window_on() as window:
        assert window.session.chat.conversation.messages == before
        assert [entry.name for entry in window.session.chat.memory.entries] == ["letter.txt"]


@posix
@on_qt_loop
async def test_a_kill_in_mid_reply_keeps_the_reply_so_far_and_the_draft(
    qtbot, home, server, process
):
    server.script(Reply("Once upon a time", hold=threading.Event()))
    process.stdin.write("Tell a story<Enter>\n")
    await until(lambda: server.requests)
    process.stdin.write("and make it short\n")
    await until(lambda: stored(home, "Once upon a time") and stored(home, "and make it short"))
    process.kill()
    process.wait()

    async with window_on() as window:
        await shows(window, "Once upon a time")
        assert window.session.chat.conversation.messages[-1].state == "interrupted"
        assert window.editor.text == "and make it short"


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
@on_qt_loop
async def test_a_signal_quits_cleanly_and_ends_commands(qtbot, server, folder, process, name):
    (folder / "log").touch()
    server.script(Reply(calls=[call("run_command", command="tail -f log")]))
    process.stdin.write("Follow the log<Enter>\n")
    children = psutil.Process(process.pid).children

    def started():
        found = children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            return any(child.name() == "tail" for child in found) and found

    running = await until(started)
    process.send_signal(getattr(signal, name))
    assert process.wait(30) == 0
    assert "Traceback" not in process.stderr.read()
    await until(lambda: not any(map(alive, running)))


def launch(*arguments, cwd=None):
    command = [sys.executable, "-X", "importtime", "-m", "desktop_agent", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=60)


@posix
@on_qt_loop
async def test_a_second_launch_hands_over_and_loads_no_qt(qtbot, home, server, tmp_path, process):
    (other := tmp_path / "other").mkdir()
    (tmp_path / "letter.txt").write_text("The key is under the third flowerpot.")
    server.script("Under the flowerpot.")
    await until((home / "window" / "socket").exists)

    second = launch("letter.txt", "--workspace", "other", "--model", "second", cwd=tmp_path)
    assert second.returncode == 0
    assert "PySide6" not in second.stderr
    await until(lambda: stored(home, str(other)) and stored(home, "letter.txt"), 60)
    process.stdin.write("Where is the key?<Enter>\n")
    await until(lambda: server.requests, 60)
    assert server.requests[0]["model"] == "second"
    assert "third flowerpot" in json.dumps(server.requests[0])

    refused = launch("--workspace", tmp_path / "nowhere")
    assert refused.returncode == 1
    assert refused.stderr.endswith("nowhere is not a folder.\n")
    assert process.poll() is None


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_it_says_so(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    ended = subprocess.run(
        [sys.executable, "-m", "desktop_agent"], capture_output=True, text=True, check=False
    )
    assert ended.returncode == 1
    assert ended.stderr.startswith("There is no display")
