import sys
import threading

import pytest

from desktop_agent.ui.desktop.integration import DesktopIntegration
from tests.support import window as user
from tests.support.desktop import service
from tests.support.server import Reply, call
from tests.support.window import on_qt_loop, until, window_on

NOTIFIER = "org.freedesktop.Notifications"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs D-Bus")


@pytest.fixture(autouse=True)
def no_desktop(qapp, monkeypatch):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)


def notifier():
    return service(NOTIFIER, GetCapabilities=("as", (["body-markup"],)), Notify=("u", (7,)))


@linux
@on_qt_loop
async def test_only_a_reply_out_of_sight_notifies_and_a_click_leads_to_it(
    qtbot, server, folder, session_bus
):
    server.script("Seen.", Reply("<a href='x'>Done</a> & dusted", hold=(hold := threading.Event())))
    async with notifier() as desktop, window_on(folder) as window:
        DesktopIntegration(window)
        chat = window.session.chat
        chat.rename("First\u202e")
        await user.converse(window, "First")
        user.say(window, "Second")
        await until(lambda: len(server.requests) == 2)
        window.session.new()
        hold.set()
        ((_, _, _, title, body, *_),) = await until(lambda: desktop.called("Notify"))
        assert title == "First⟨U+202E⟩"
        assert body == "Finished: &lt;a href='x'&gt;Done&lt;/a&gt; &amp; dusted"

        await desktop.emit("/", NOTIFIER, "ActionInvoked", "us", 7, "default")
        await until(lambda: window.session.chat.id == chat.id)
        assert await until(lambda: desktop.called("CloseNotification")) == [(7,)]


@linux
@pytest.mark.parametrize(
    ("asking", "words", "state"),
    [
        (call("run_command", command="rm x"), "Needs your approval: rm x", "your approval"),
        (call("ask_user", question="Which?"), "Asks you: Which?", "an answer"),
    ],
)
@on_qt_loop
async def test_what_needs_the_person_notifies_and_is_marked_until_it_is_over(
    qtbot, server, folder, session_bus, asking, words, state
):
    server.script(Reply(calls=[asking]))
    async with notifier() as desktop, window_on(folder) as window:
        presence, chat = DesktopIntegration(window), window.session.chat
        user.say(window, "Go")
        window.session.new()
        assert (await until(lambda: desktop.called("Notify")))[0][4] == words
        rows = window.conversations.list
        await until(lambda: f"waiting for {state}" in [row.state for row in rows.rows])
        assert "1 conversation waiting" in presence.tray.toolTip()
        chat.stop()
        await until(lambda: desktop.called("CloseNotification"))
        assert len(desktop.called("Notify")) == 1


@on_qt_loop
async def test_with_no_tray_the_window_is_never_hidden(qtbot, server, folder):
    async with window_on(folder) as window:
        presence = DesktopIntegration(window)
        window.session.app.settings.change(keep_in_tray=True)
        assert not window.stays_open()
        presence.handle_signal("toggle")
        assert window.isVisible() and window.isMinimized()
        presence.handle_signal("toggle")
        assert not window.isMinimized()


@on_qt_loop
async def test_keys_that_cannot_be_had_are_told_of(qtbot, server, folder):
    async with window_on(folder) as window:
        DesktopIntegration(window)
        window.session.app.settings.change(talk_keys="T")
        assert "needs Ctrl" in (await until(lambda: window.pane.notices.sentences))[0]
