"""The window's part of `visits`: a key typed into Settings, a turn, both exports and a draft."""

import asyncio
import os
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from desktop_agent.ui.event_loop import EventLoop
from desktop_agent.ui.settings.server_form import OTHER, ServerForm
from tests.support.server import ModelServer
from tests.support.window import dialog, press, say, until, window_on, write

TYPED = "sk-marker-0123456789-typed"
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def main(folder):
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    qt = QApplication([])
    qt.setQuitOnLastWindowClosed(False)
    with asyncio.Runner(loop_factory=lambda: EventLoop(qt)) as runner:
        runner.run(_sit(Path(folder)))


async def _sit(folder):
    async def back():
        print([label.text() for label in window.findChildren(QLabel)])
        window.activateWindow()
        await until(window.isActiveWindow, 600)

    async with window_on(folder) as window:
        window.session.settings_wanted.emit("models")
        settings = await dialog(window, "Settings")
        form = settings.findChild(ServerForm)
        form.provider.setCurrentText(OTHER.title)
        for key in ("another", TYPED):  # the first server refuses it, and repeats it
            with ModelServer(key=key) as server:
                form.address.setText(server.url)
                form.key.setText(TYPED)
                QTest.keyClick(form.key, Qt.Key.Key_Return)
                await until(form.button.isEnabled, 600)
                print([label.text() for label in form.findChildren(QLabel)])
        assert window.session.app.services.keys.has(server.url)
        settings.accept()
        await back()

        say(window, "Go")
        await until(lambda: window.session.chat.approval, 600)
        (await dialog(window, "Approve")).accept()
        await window.session.chat.wait()
        await back()
        for modifiers, name in ((CONTROL, "Go.md"), (CONTROL | SHIFT, "Go.json")):
            press(Qt.Key.Key_S, modifiers)
            (await dialog(window, "Export as")).accept()
            await until((folder / name).exists, 600)
            await back()
        window.editor.setFocus()
        write("An unsent draft")
