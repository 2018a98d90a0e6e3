"""Async tests on the loop that the window runs on, and ways to act as a person would."""

import asyncio
import functools
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from PySide6.QtCore import QEvent, QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog

from desktop_agent.core.actions import Decision
from desktop_agent.models.registry import Models
from desktop_agent.ui import background, garbage
from desktop_agent.ui.application import open_window
from desktop_agent.ui.event_loop import EventLoop
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.action_row import button_rects
from tests.support.server import ModelServer, Reply, call

Key = Qt.Key
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def on_qt_loop(test):
    """Run an async test, which must take `qtbot`, on the qasync loop with the theme applied.

    Wait with `until` in it: `qtbot.wait*` would start a nested loop.
    """

    async def guarded(**fixtures):
        # pytest-timeout's signal is not heard while Qt waits.
        limit = next((mark.args[0] for mark in run.pytestmark if mark.name == "timeout"), 100)
        try:
            async with asyncio.timeout(0.9 * limit):
                await test(**fixtures)
        finally:
            await background.cancel_all()

    @pytest.mark.qt_log_ignore("This plugin does not support", extend=True)  # offscreen popups
    @functools.wraps(test)
    def run(**fixtures):
        qt = QApplication.instance()
        qt.setQuitOnLastWindowClosed(False)
        theme.apply(qt, "light")
        with garbage.collect_on_ui_thread():
            try:
                with asyncio.Runner(loop_factory=lambda: EventLoop(qt)) as runner:
                    runner.run(guarded(**fixtures))
            finally:
                qt.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    return run


async def until(condition, seconds=20):
    """Wait for `condition()` to be true, and return it."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


@pytest.fixture
def server(monkeypatch):
    """The server of the model "mock", and the only one that the app can find."""
    monkeypatch.setattr(Models, "discover", functools.partialmethod(Models.discover, ()))
    with ModelServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running
    assert not running.rejected


@asynccontextmanager
async def window_on(folder=None, model="mock", *, wide=True):
    """The real window, active. With no folder, as if started with no arguments."""
    async with AsyncExitStack() as later, open_window(folder, model if folder else "") as window:
        later.callback(window.deleteLater)
        if wide:  # the offscreen platform's screen has room for one sidebar only
            window.resize(1200, 760)
        window.activateWindow()
        await until(window.isActiveWindow)
        yield window


def press(key, modifiers=Qt.KeyboardModifier.NoModifier):
    QTest.keyClick(QApplication.focusWidget(), key, modifiers)


def write(text):
    QTest.keyClicks(QApplication.focusWidget(), text)


def say(window, text):
    window.editor.setFocus()
    write(text)
    press(Qt.Key.Key_Return)


async def converse(window, text):
    say(window, text)
    await window.session.chat.wait()


async def click(parent, name):
    """Click the lowest button that has this accessible name or text, once there is one."""

    def showing():
        found = sorted(
            parent.findChildren(QAbstractButton), key=lambda b: b.mapToGlobal(QPoint()).y()
        )
        return [
            b for b in found if b.isVisible() and name in (b.accessibleName(), b.text().strip())
        ]

    QTest.mouseClick((await until(showing))[-1], Qt.MouseButton.LeftButton)


async def choose_budget(window, name):
    """Choose in the step budget's popup, and wait to be back in the message box."""
    await click(window, "Step budget")
    popup = await until(QApplication.activePopupWidget)
    await asyncio.sleep(0.01)  # or its activation could arrive after it has closed
    await click(popup, name)
    await until(lambda: window.activateWindow() or window.editor.hasFocus())


async def click_row(rows, title, act=""):
    """Click a row of a panel, or one of its buttons."""

    def ready(row):
        return row.title == title and act in ("", *(each.name for each in row.actions))

    await until(lambda: rows.isVisible() and any(map(ready, rows.rows)))
    for _ in range(3):  # each round lets one more layout around it follow
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    number = titles(rows).index(title)
    rect = rows.visualRect(rows.model().index(number))
    places = {each.name: place.center() for each, place in button_rects(rows.rows[number], rect)}
    point = places[act] if act else rect.topLeft() + QPoint(20, 12)
    QTest.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, pos=point)


def titles(rows):
    return [row.title for row in rows.rows]


async def dialog(window, title, seconds=20):
    """The dialog whose title starts so, once it shows."""

    def showing():
        found = window.findChildren(QDialog)
        return [each for each in found if each.isVisible() and each.windowTitle().startswith(title)]

    return (await until(showing, seconds))[0]


async def shows(window, text, seconds=20):
    await until(lambda: text in window.pane.transcript.text_in_view(), seconds)


def naming(*sources):
    data = QMimeData()
    data.setUrls([QUrl(s) if isinstance(s, str) else QUrl.fromLocalFile(s) for s in sources])
    return data


def drop(widget, data):
    """Let go over the middle of a widget, as the window system would report it."""
    window = widget.window()
    point = widget.mapTo(window, widget.rect().center()).toPointF()
    actions = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction
    held = (actions, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier)
    for event in (QDragEnterEvent(point, *held), QDropEvent(point, *held)):
        QApplication.sendEvent(window.windowHandle(), event)
    return event


async def click_apart(parent, name):
    """Click Undo or Redo late enough for it to be no double click with the one before."""
    await asyncio.sleep(QApplication.doubleClickInterval() / 1000 + 0.1)  # timers can be early
    await click(parent, name)


async def request(window, server, text, *commands):
    """Have the agent run these commands, each approved, in answer to one message."""
    chat = window.session.chat
    server.script(*(Reply(calls=[call("run_command", command=each)]) for each in commands), "Done.")
    say(window, text)
    for _ in commands:
        chat.decide((await until(lambda: chat.approval)).id, Decision(True))
        await asyncio.sleep(0.02)
    await chat.wait()
    window.activateWindow()
    await until(window.isActiveWindow)
