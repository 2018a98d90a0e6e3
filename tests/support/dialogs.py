"""Reading and pressing what a dialog shows."""

from contextlib import asynccontextmanager

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QLabel, QWidget

from desktop_agent.app.app import App
from desktop_agent.ui import tasks
from desktop_agent.ui.dialogs.settings import SettingsDialog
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
        await tasks.cancel_all()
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
