"""What happens in each picture: a person's first requests, in one home."""

import asyncio
import os
import subprocess
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication

from desktop_agent.ui.application import open_window, qt_loop
from desktop_agent.ui.desktop.integration import DesktopIntegration
from desktop_agent.ui.desktop.quick_ask import QuickAsk
from tests.pictures.camera import Recording, still
from tests.support import window as user
from tests.support.making import budget
from tests.support.server import Reply, call

DOWNLOADS = (
    *("Boarding pass.pdf", "Invoice 0412.pdf", "Lease.pdf", "IMG_2041.jpg", "IMG_2042.jpg"),
    *("Holiday costs.xlsx", "Fonts.zip"),
)
CLEAN_UP = "cd ~/Downloads && rm *.zip && mkdir Paperwork && mv *.pdf Paperwork/"


def take_all(server):
    for name in ("Desktop", "Documents", "Downloads"):
        (Path.home() / name).mkdir()
    for name in DOWNLOADS:
        (Path.home() / "Downloads" / name).write_bytes(b"\0" + name.encode() * 4000)
    xdotool("mousemove", "0", "0")  # or it would highlight a row
    with qt_loop() as runner:
        runner.run(welcome())
        os.environ["OPENAI_BASE_URL"] = server.url
        for scene in (tidy, command, document, changes, quick_ask):
            runner.run(scene(server))


@asynccontextmanager
async def opened(model="scripted", theme="light", height=680):
    async with open_window(None, model) as window:
        window.session.app.settings.change(theme=theme)
        window.setGeometry(0, 0, 1080, height)
        await activate(window)
        yield window


async def activate(window):
    window.activateWindow()  # as a window manager would
    await until(window.isActiveWindow)


async def until(condition):
    return await user.until(condition, 120)


async def button(parent, name):
    def showing():
        found = parent.findChildren(QAbstractButton)
        return [
            b for b in found if b.isVisible() and name in (b.accessibleName(), b.text().strip())
        ]

    return (await until(showing))[-1]


async def approval(window):
    """The approval dialog, once it has its preview."""
    await until(lambda: window.session.chat.approval)
    dialog = await user.dialog(window, "Approve")
    await until(dialog.undo.isVisible)
    await activate(dialog)
    return dialog


async def answer(window, choice):
    QTest.mouseClick(choice, Qt.MouseButton.LeftButton)
    await window.session.chat.wait()
    await activate(window)


def listing():
    return sorted(os.listdir(Path.home() / "Downloads"))


async def welcome():
    async with opened("", height=900) as window:
        await until((await button(window, "Look again")).isEnabled)
        window.sidebars.toggle("right")
        await still("welcome.png", window.geometry())
        window.sidebars.toggle("right")


async def tidy(server):
    rule = {"action": "move", "path": "~/Downloads/*", "to": "~/Downloads/{kind}/"}
    server.script(
        Reply(calls=[call("manage_files", rules=[rule])]), "Your Downloads are sorted by kind."
    )
    async with opened() as window:
        recording = Recording(window)
        recording.caption = "1. Say what you want"
        window.editor.setFocus()
        await recording.frame(0.8)
        for letter in "Tidy my Downloads":
            user.write(letter)
            await recording.frame(0.06, settle=0.2)
        await recording.frame(0.6)
        user.press(Qt.Key.Key_Return)

        dialog = await approval(window)
        assert listing() == sorted(DOWNLOADS)
        recording.caption = "2. See what will happen, and approve it"
        await recording.frame(3.5)
        recording.point_at(dialog.approve_button)
        await answer(window, dialog.approve_button)

        assert listing() == ["Archives", "Documents", "Pictures", "Spreadsheets"]
        undo = await button(window, "Undo")
        recording.caption = "3. It is done. If you change your mind, press Undo"
        await recording.frame(2.5)
        await still("window.png", window.geometry())
        recording.point_at(undo)
        QTest.mouseClick(undo, Qt.MouseButton.LeftButton)

        await user.shows(window, "Undone")
        assert listing() == sorted(DOWNLOADS)
        recording.caption = "4. Every file is back where it was"
        await recording.frame(3.5)
    recording.save("tidy.webp")


async def command(server):
    reason = "Delete the archive, and file the PDFs"
    server.script(Reply(calls=[call("run_command", command=CLEAN_UP, reason=reason)]))
    async with opened(theme="dark", height=740) as window:
        user.say(window, "Delete the ZIP file in Downloads, and file the PDFs")
        dialog = await approval(window)
        await asyncio.sleep(1)  # it grows to fit the preview
        await still("approval.png", dialog.geometry())
        await answer(window, dialog.stop_button)


async def document(server):
    async with opened(height=740) as window:
        folder = window.session.chat.conversation.workspace.root
        (folder / "budget.xlsx").write_bytes(budget())
        row = call("add_rows", path="budget.xlsx", rows=[["Travel", 40, 65]], sheet="Budget")
        server.script(Reply(calls=[row]), "Travel is in the budget, and the totals include it.")
        user.say(window, "Add travel to my budget: 40 in January, 65 in February")
        dialog = await approval(window)
        await asyncio.sleep(20)  # the comparison comes from a worker, after the dialog
        await still("document.png", dialog.geometry())
        await answer(window, dialog.approve_button)


async def changes(_server):
    async with opened(theme="dark", height=740) as window:
        await user.click(window, "Changes")
        dialog = await user.dialog(window, "Changes")
        await asyncio.sleep(20)
        await still("changes.png", dialog.geometry())
        dialog.reject()


def xdotool(*words):
    return subprocess.run(["xdotool", *words], capture_output=True, text=True).stdout


async def quick_ask(server):
    server.script("Could you send me the figures by Friday, please?")
    (mail := Path.home() / "mail.txt").write_text("Hello,\n\nsend me the figures by friday.")
    editing = os.environ | {"GSETTINGS_BACKEND": "memory", "GDK_DPI_SCALE": "1.5"}
    with ExitStack() as running:

        def start(*words):
            process = subprocess.Popen(words, env=editing, stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.terminate)

        start("openbox")
        await until(lambda: xdotool("get_num_desktops"))
        async with opened() as window:
            start("mousepad", "--disable-server", mail)
            await until(lambda: "Mousepad" in xdotool("getwindowfocus", "getwindowname"))
            xdotool("getactivewindow", "windowsize", "1300", "900", "windowmove", "160", "0")
            await asyncio.sleep(2)
            xdotool("key", "ctrl+End", "shift+Home")
            await asyncio.sleep(2)
            integration = DesktopIntegration(window)
            integration.handle_signal("ask")
            await until(lambda: isinstance(QApplication.activeWindow(), QuickAsk))
            quick = QApplication.activeWindow()
            await asyncio.sleep(2)  # it takes no message while it fetches the selection
            user.write("Make this more polite")
            user.press(Qt.Key.Key_Return)
            await button(quick, "Replace")
            await still("quick-ask.png", QRect(107, 14, 865, quick.geometry().bottom() + 10))
