"""Starts and ends the window's process: the Qt application, its event loop and the app."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from importlib import import_module
from pathlib import Path
from typing import cast

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.app.window_folders import WindowFolders
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.system.instance import LaunchRequest
from desktop_agent.system.platform import host
from desktop_agent.ui import background, garbage
from desktop_agent.ui.event_loop import EventLoop
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets import focus, theme
from desktop_agent.ui.window import shortcuts
from desktop_agent.ui.window.main_window import NAME, Window


def run(launch: LaunchRequest, listener: socket.socket | None) -> None:
    with qt_loop() as runner:
        runner.run(_serve(launch, listener))


@contextmanager
def qt_loop() -> Iterator[asyncio.Runner]:
    """Create the Qt application, and yield a runner for the asyncio loop that runs on it."""
    # Qt gives up the interpreter's lock at almost every call, many times for one key, and each
    # time a busy thread may keep it this long.
    sys.setswitchinterval(0.00005)
    qt = QApplication(["desktop-agent"])
    qt.setApplicationName(NAME)
    qt.setDesktopFileName("desktop-agent")
    qt.setQuitOnLastWindowClosed(False)  # the loop has to outlive the window, to clean up
    qt.setCursorFlashTime(0)  # Qt would blink it for ever, and an idle window would never sleep
    focus.FocusRestorer(qt)
    with (
        garbage.collect_on_ui_thread(after=2),  # until then there are only imports to walk through
        asyncio.Runner(loop_factory=lambda: EventLoop(qt)) as runner,
    ):
        yield runner


@asynccontextmanager
async def open_window(
    workspace: Path | None = None,
    model: str = "",
    files: Sequence[str] = (),
    *,
    hidden: bool = False,
) -> AsyncIterator[Window]:
    """Open the app and its window. Both are saved and closed on leaving."""
    async with AsyncExitStack() as cleanup:
        app = App()
        cleanup.push_async_callback(background.cancel_all)
        cleanup.push_async_callback(app.close)
        _follow_theme(app.settings)
        chat = None if workspace or model or files else await _last_chat(app)
        folders = WindowFolders(app, workspace, Path.cwd())
        session = Session(app, chat or folders.new_chat(model), folders, model)
        window = Window(session)
        shortcuts.install(window)
        session.setParent(window)
        cleanup.push_async_callback(window.finish)
        cleanup.push_async_callback(session.end)
        cleanup.callback(window.hide)
        window.setVisible(not hidden)
        if files:
            session.remember(files)
        yield window


async def _serve(launch: LaunchRequest, listener: socket.socket | None) -> None:
    ended = asyncio.Event()
    if host.has_signals:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
    workspace = Path(launch.workspace) if launch.workspace else None
    hidden = launch.signal == "hidden"
    async with open_window(workspace, launch.model, launch.files, hidden=hidden) as window:
        painted = asyncio.Event()
        window.closed.connect(ended.set)
        window.painted.connect(painted.set, Qt.ConnectionType.SingleShotConnection)
        # One that opens on another desktop is not painted, yet has to answer later launches.
        asyncio.get_running_loop().call_later(0 if hidden else 2, painted.set)
        seen = asyncio.Event() if hidden else painted  # in the tray, it loads no model ahead
        window.painted.connect(seen.set, Qt.ConnectionType.SingleShotConnection)
        window.session.start(_warm_up_after_paint(window, seen))
        window.session.start(_integrate_with_desktop(window, painted, listener, launch.signal))
        await ended.wait()


async def _warm_up_after_paint(window: Window, painted: asyncio.Event) -> None:
    await painted.wait()
    await warm_up(window)


async def warm_up(window: Window) -> None:
    """Load what the first turn will need."""
    await window.session.chat.warm()
    from desktop_agent.ui.chat import transcript

    await asyncio.to_thread(transcript.warm_up)
    await window.pane.composer.steps.probe()
    import_module("desktop_agent.ui.approval.dialog")
    gc.freeze()  # what is loaded by now stays, and each full collection would pause to walk it


async def _integrate_with_desktop(
    window: Window, painted: asyncio.Event, listener: socket.socket | None, signal: str
) -> None:
    await painted.wait()
    await asyncio.to_thread(import_module, "desktop_agent.app.schedules.scheduler")
    from desktop_agent.ui.desktop.integration import DesktopIntegration

    integration = DesktopIntegration(window)
    if signal != "toggle":  # starting has already shown the window
        integration.handle_signal(signal)
    await integration.serve(listener)


async def _last_chat(app: App) -> Chat | None:
    try:
        return await app.open_chat(str(app.settings.now.window.get("conversation", "")))
    except Problem:  # there is none, or it has been deleted
        pass
    except Exception as error:  # a damaged one must not lock the person out of all the others
        app.report(Problem(f"The last conversation could not be opened. {as_problem(error)}"))
    return None


def _follow_theme(settings: SettingsFile) -> None:
    qt, applied = cast("QApplication", QApplication.instance()), ""

    def apply_theme() -> None:
        nonlocal applied
        if applied != settings.now.theme:
            applied = settings.now.theme
            theme.apply(qt, cast("theme.Mode", applied))

    apply_theme()
    settings.listeners.append(apply_theme)
