"""Starting and ending the window's process."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import cast

import qasync
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.system.paths import default_workspace
from desktop_agent.ui import garbage, tasks, theme
from desktop_agent.ui.chat import transcript
from desktop_agent.ui.session import Session
from desktop_agent.ui.window import NAME, Window

_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def run(workspace: Path | None, model: str, files: Sequence[str]) -> int:
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAYS)):  # Qt would abort
        raise Problem("There is no display for the window. In a terminal, use `desktop-agent ask`.")
    sys.setswitchinterval(0.001)  # a thread that imports or counts must not hold up typing
    qt = QApplication(["desktop-agent"])
    qt.setApplicationName(NAME)
    qt.setDesktopFileName("desktop-agent")
    qt.setQuitOnLastWindowClosed(False)  # the loop has to outlive the window, to clean up
    with (
        garbage.collected_here(),
        asyncio.Runner(loop_factory=lambda: qasync.QEventLoop(qt)) as runner,
    ):
        runner.run(_serve(workspace, model, files))
    return 0


@asynccontextmanager
async def opened(
    workspace: Path | None = None, model: str = "", files: Sequence[str] = ()
) -> AsyncIterator[Window]:
    """The window and the app behind it, both saved and closed on leaving."""
    async with AsyncExitStack() as leaving:
        app = App()
        leaving.push_async_callback(tasks.cancel_all)
        leaving.push_async_callback(app.close)
        _follow_theme(app.settings)
        chat = None if workspace or model or files else await _last_chat(app)
        workspace = workspace or default_workspace(app.services.home, Path.cwd())
        session = Session(app, chat or app.new_chat(workspace, model), workspace, model)
        window = Window(session)
        session.setParent(window)
        leaving.push_async_callback(window.finish)
        leaving.push_async_callback(session.end)
        leaving.callback(window.hide)
        window.show()
        if files:
            session.remember(files)
        yield window


async def _serve(workspace: Path | None, model: str, files: Sequence[str]) -> None:
    ended = asyncio.Event()
    if sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
    async with opened(workspace, model, files) as window:
        window.closed.connect(ended.set)
        once = Qt.ConnectionType.SingleShotConnection
        window.painted.connect(lambda: window.session.start(_warm(window)), once)
        await ended.wait()


async def _warm(window: Window) -> None:
    await window.session.chat.warm()
    await asyncio.to_thread(transcript.warm)
    await window.pane.composer.steps.probe()
    gc.freeze()  # what is loaded by now stays, and each full collection would pause to walk it


async def _last_chat(app: App) -> Chat | None:
    try:
        return await app.open_chat(str(app.settings.now.window.get("conversation", "")))
    except Problem:  # there is none, or it has been deleted
        pass
    except Exception as error:  # a damaged one must not lock the person out of all the others
        app.report(Problem(f"The last conversation could not be opened. {as_problem(error)}"))
    return None


def _follow_theme(settings: SettingsFile) -> None:
    qt, worn = cast("QApplication", QApplication.instance()), ""

    def dress() -> None:
        nonlocal worn
        if worn != settings.now.theme:
            worn = settings.now.theme
            theme.apply(qt, cast("theme.Mode", worn))

    dress()
    settings.listeners.append(dress)
