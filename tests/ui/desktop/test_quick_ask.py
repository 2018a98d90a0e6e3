import asyncio
import threading

import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from desktop_agent.ui.desktop.integration import DesktopIntegration
from desktop_agent.ui.desktop.quick_ask import QuickAsk
from tests.support import window as user
from tests.support.server import Reply, call
from tests.support.window import Key, click, dialog, on_qt_loop, shows, until, window_on


@pytest.fixture(autouse=True)
def no_desktop(qapp, monkeypatch):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)


async def opened(integration):
    await asyncio.sleep(0.02)  # for whatever it was doing to end
    integration.handle_signal("ask")
    await until(lambda: isinstance(QApplication.activeWindow(), QuickAsk))
    await asyncio.sleep(0.02)
    return QApplication.activeWindow()


async def ask(quick, text):
    user.write(text)
    user.press(Key.Key_Return)
    return await until(lambda: quick.chat)


@on_qt_loop
async def test_it_keeps_its_text_answers_in_place_and_goes_on_in_the_window(qtbot, server, folder):
    server.script("Hello.", "Paris.", "Rome.")
    async with window_on(folder) as window:
        integration, first = DesktopIntegration(window), window.session.chat
        await user.converse(window, "Hi")
        await opened(integration)
        user.write("Capital of")
        user.press(Key.Key_Escape)
        window.activateWindow()  # as a window manager would
        await until(window.isActiveWindow)
        quick = await opened(integration)
        chat = await ask(quick, " France?")
        await until(lambda: "Paris." in quick.transcript.text_in_view() and not chat.busy)
        await ask(quick, "Italy?")
        await until(lambda: "Rome." in quick.transcript.text_in_view())
        assert window.session.chat is first

        await click(quick, "Continue in the window")
        await shows(window, "Rome.")
        assert not quick.isVisible()
        said = [message.text for message in window.session.chat.conversation.messages]
        assert said == ["Capital of France?", "Paris.", "Italy?", "Rome."]


@on_qt_loop
async def test_copy_takes_the_answer_and_the_conversation_stays_in_the_list(qtbot, server, folder):
    server.script("Paris.")
    async with window_on(folder) as window:
        quick, app = await opened(DesktopIntegration(window)), window.session.app
        chat = await ask(quick, "Capital?")
        await click(quick, "Copy")
        assert QApplication.clipboard().text() == "Paris." and not quick.isVisible()
        await until(lambda: chat.id not in app.chats)
        assert "Capital?" in [listed.title for listed in await app.conversations()]


@on_qt_loop
async def test_an_approval_moves_to_the_window(qtbot, server, folder):
    server.script(Reply(calls=[call("write_file", path="a.txt", content="a")]))
    async with window_on(folder) as window:
        quick = await opened(DesktopIntegration(window))
        user.write("Write it")
        user.press(Key.Key_Return)
        await dialog(window, "Approve")
        assert window.session.chat.approval and not quick.isVisible()


@on_qt_loop
async def test_esc_stops_a_reply_before_it_closes(qtbot, server, folder):
    server.script(Reply("Slowly", hold=(hold := threading.Event())))
    async with window_on(folder) as window:
        quick = await opened(DesktopIntegration(window))
        chat = await ask(quick, "Go")
        await until(lambda: server.requests)
        user.press(Key.Key_Escape)
        await chat.wait()
        hold.set()
        assert chat.stopped and quick.isVisible()
        user.press(Key.Key_Escape)
        assert not quick.isVisible()


@on_qt_loop
async def test_a_pasted_picture_is_a_chip_that_is_sent_unless_removed(qtbot, server, folder):
    server.script("Red.")
    async with window_on(folder) as window:
        quick = await opened(DesktopIntegration(window))
        (picture := QImage(40, 30, QImage.Format.Format_RGB32)).fill("red")
        QApplication.clipboard().setImage(picture)
        for _ in range(2):
            user.press(Key.Key_V, user.CONTROL)
        await click(quick, "Remove the screenshot")
        await ask(quick, "Colour?")
        await until(lambda: server.requests)
        parts = server.requests[0]["messages"][-1]["content"]
        assert [part["type"] for part in parts].count("image_url") == 1
        QApplication.clipboard().clear()


@on_qt_loop
async def test_global_keys_are_offered_at_the_first_start_and_off_until_taken(qtbot, server):
    async with window_on() as window:
        settings = window.session.app.settings
        assert not (settings.now.quick_ask_keys or settings.now.talk_keys)
        await click(window, "Turn on keys that work in any program")
        assert settings.now.quick_ask_keys == "Ctrl+Alt+Space" != settings.now.talk_keys != ""
