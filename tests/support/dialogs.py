"""Reading and pressing what a dialog shows."""

import threading
from contextlib import asynccontextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QLabel, QWidget

from desktop_agent.app.app import App
from desktop_agent.models.presets import PRESETS
from desktop_agent.ui import background
from desktop_agent.ui.approval import typing_guard
from desktop_agent.ui.settings.dialog import SettingsDialog
from tests.support.server import ModelServer
from tests.support.window import until


@asynccontextmanager
async def running(server=None):
    """An app, connected to the server as "mine", and a window for its dialogs."""
    app, window = App(), QWidget()
    window.resize(800, 600)
    window.show()
    try:
        if server:
            await app.connect("mine", server.url)
        yield app, window
    finally:
        await background.cancel_all()
        await app.close()
        window.deleteLater()


async def settings(app, window, page=""):
    dialog = SettingsDialog(app, window, page)
    dialog.open()
    await until(dialog.isActiveWindow)
    return dialog, dialog.stack.currentWidget()


def control(dialog, name):
    return next(w for w in dialog.findChildren(QWidget) if w.accessibleName() == name)


def words(widget):
    labels = (label for label in widget.findChildren(QLabel) if label.isVisible())
    return "\n".join(label.text().replace("\u200b", "") for label in labels)


def button(widget, name):
    """The button in view with this text or accessible name, if there is one."""
    buttons = (b for b in widget.findChildren(QAbstractButton) if b.isVisible())
    return next((b for b in buttons if name in (b.text().strip(), b.accessibleName())), None)


def click(widget, name):
    found = button(widget, name)
    assert found, f"No button is called {name}."
    QTest.mouseClick(found, Qt.MouseButton.LeftButton)


@pytest.fixture
def server(monkeypatch):
    """The only server there is: no preset has a key in the environment."""
    for preset in PRESETS.values():
        if preset.key_variable:
            monkeypatch.delenv(preset.key_variable, raising=False)
    with ModelServer(default="Done.") as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    """The time as the dialog sees it, which only the test moves on."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(typing_guard, "time", clock)
    return clock


class _Files(SimpleHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.set()
        self.server.answering.wait(20)
        super().do_HEAD()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands for Hugging Face: it serves `tmp_path`, and so refuses what is not there."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=tmp_path)) as hub:
        hub.asked, hub.answering = threading.Event(), threading.Event()
        hub.answering.set()
        hub.handle_error = lambda *_: None  # a cancelled download hangs up
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        yield hub
        hub.shutdown()
