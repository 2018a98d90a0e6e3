"""Schedules in the window: the Scheduled view, the inbox, and running while hidden."""

import configparser
import shlex
import sys

import pytest
from PySide6.QtWidgets import QApplication

from desktop_agent.core.actions import Decision
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.desktop.integration import DesktopIntegration
from desktop_agent.ui.desktop.tray import Tray
from tests.support import window as user
from tests.support.chat import commands, using
from tests.support.desktop import service
from tests.support.schedules import add_reminder, add_work
from tests.support.window import on_qt_loop, until, window_on

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a Linux desktop")


@pytest.fixture(autouse=True)
def no_desktop(qapp, monkeypatch):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)


async def opened(title):
    def active():
        modal = QApplication.activeModalWidget()
        return modal if modal and modal.windowTitle() == title else None

    return await until(active)


@on_qt_loop
async def test_one_is_made_edited_paused_and_removed_in_the_view(qtbot, server, folder):
    async with window_on(folder) as window:
        DesktopIntegration(window)
        book = window.session.app.scheduler.book
        await user.click(window, "Scheduled")
        view = await opened("Scheduled")
        await user.click(view, "New")
        form = await opened("New schedule")
        form.text.setPlainText("Summarise <b>")
        form.when.setText("whenever")
        await user.click(form, "Add")
        await until(lambda: "is not a time" in form.problem.text.text())
        form.when.setText("in 2 hours")
        await until(lambda: form.times.text().startswith("Once, "))
        await user.click(form, "Add")
        await until(lambda: user.titles(view.list) == ["Summarise <b>"])
        (made,) = book.schedules()
        assert (made.folders, made.model, made.steps) == ((str(folder),), "mock", 20)

        await user.click(view.pane, "Edit")
        form = await opened("Edit schedule")
        form.steps.setValue(3)
        await user.click(form, "Save")
        await until(lambda: book.find(made.id).steps == 3)
        assert book.find(made.id).trigger == made.trigger
        await user.click(view.pane, "Pause")
        await until(lambda: view.list.rows[0].detail == "You paused it.")
        await user.click(view.pane, "Remove")
        await user.click(await opened("Remove this schedule?"), "Remove")
        await until(lambda: not view.list.rows)
        view.accept()


@on_qt_loop
async def test_its_approval_shows_every_term_without_scrolling(qtbot, server, folder):
    text = "Summarise what is new since the last run, and write it to summary.md. " * 2
    server.script(using("add_schedule", when="every Monday at 9", text=text, folders=[".."]))
    async with window_on(folder) as window:
        user.say(window, "Weekly, please")
        dialog = await opened("Approve: Add this schedule")
        await until(dialog.undo.isVisible)
        area = dialog.findChild(ReviewArea)
        await until(lambda: not area.verticalScrollBar().maximum(), 5)


@linux
@on_qt_loop
async def test_hidden_it_runs_notifies_and_asks_only_once_opened(
    qtbot, server, folder, session_bus, monkeypatch
):
    monkeypatch.setattr(Tray, "is_shown", True)
    server.script(commands("touch a"), "Made.")
    answers = {"GetCapabilities": ("as", ([],)), "Notify": ("u", (7,))}
    async with (
        service("org.freedesktop.Notifications", **answers) as desktop,
        window_on(folder) as window,
    ):
        integration, app = DesktopIntegration(window), window.session.app
        assert not window.stays_open()
        add_reminder(app, "Stretch", "tomorrow")
        await until(lambda: app.scheduler.outlook.schedules)
        assert window.stays_open()
        add_work(app, folder, "Make it", steps=0)
        assert (await until(lambda: desktop.called("Notify")))[0][3] == "Needs you: Make it"
        assert not window.isVisible()
        assert not QApplication.activeModalWidget()
        assert "1 conversation waiting" in integration.tray.toolTip()

        integration.handle_signal("")
        assert window.conversations.scheduled.accessibleName() == "Scheduled · 1 new"
        await user.click(window.pane.notices, "Review")
        approval = await until(lambda: window.session.chat.approval)
        await until(QApplication.activeModalWidget)
        window.session.chat.decide(approval.id, Decision(True))
        await user.shows(window, "Made.")
        await until(lambda: window.conversations.scheduled.accessibleName() == "Scheduled")
        assert (folder / "a").exists()


@linux
@on_qt_loop
async def test_start_at_login_keeps_the_home(qtbot, server, folder, home, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    entry = tmp_path / "autostart" / "desktop-agent.desktop"
    async with window_on(folder) as window:
        window.session.schedules_wanted.emit()
        view = await opened("Scheduled")
        await user.click(view, "Start at login")
        await until(lambda: entry.exists() and entry.stat().st_size and view.at_login.isChecked())
        (parsed := configparser.ConfigParser()).read(entry)
        command = shlex.split(parsed["Desktop Entry"]["Exec"])
        assert (command[0], command[-2:]) == (sys.executable, ["--hidden", f"--home={home}"])
        await user.click(view, "Start at login")
        await until(lambda: not entry.exists())
        view.accept()
