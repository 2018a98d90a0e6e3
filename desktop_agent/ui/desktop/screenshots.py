"""Takes screenshots, with the app's own windows out of the way."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from PySide6.QtCore import QBuffer, QByteArray, QRect, Qt
from PySide6.QtGui import QCursor, QImage, QScreen
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Desktop
from desktop_agent.ui.desktop.keyboard_focus import holding_focus
from desktop_agent.ui.desktop.region_picker import SMALLEST, FrozenScreen, pick

NAME = "Screenshot"
_FADING = 0.35  # seconds for a desktop to animate a window away, and redraw what lay behind it


class Screenshots:
    def __init__(self, desktop: Desktop) -> None:
        self._desktop = desktop
        self._one_at_a_time = asyncio.Lock()

    async def choose(self) -> QImage | None:
        """The region, window or screen that the person picks; None if they cancel."""
        if self._one_at_a_time.locked():
            return None
        async with self._one_at_a_time, _own_windows_hidden(unbidden=False):
            if self._desktop.takes_screenshots:
                data = await self._desktop.screenshot(choose=True)
                return None if data is None else await _decoded(data)
            return await pick(await self._freeze(), self._desktop)

    async def take(self, window: bool) -> bytes:
        """A PNG of the screen; or of the front window, where the desktop says where that is."""
        async with self._one_at_a_time, _own_windows_hidden(unbidden=True):
            if self._desktop.takes_screenshots:
                picture = await _decoded(await self._desktop.screenshot(choose=False) or b"")
            else:
                picture = await self._front(window)
        return await asyncio.to_thread(_encoded, picture)

    async def _front(self, window: bool) -> QImage:
        screens = await self._freeze()
        pointed = QApplication.screenAt(QCursor.pos())
        shown = next((frozen for frozen in screens if frozen.screen is pointed), screens[0])
        return shown.picture.copy(shown.windows[0]) if window and shown.windows else shown.picture

    async def _freeze(self) -> list[FrozenScreen]:
        boxes = [QRect(*box) for box in await self._desktop.windows()]
        return [_frozen(screen, boxes) for screen in QApplication.screens()]


def _frozen(screen: QScreen, boxes: list[QRect]) -> FrozenScreen:
    picture = screen.grabWindow(0).toImage()
    if picture.isNull():
        raise Problem("This desktop lets no app take a screenshot.")
    picture.setDevicePixelRatio(1)
    # Qt scales a screen's size, but leaves its corner where the system has it.
    inside = (box.translated(-screen.geometry().topLeft()) & picture.rect() for box in boxes)
    return FrozenScreen(
        screen, picture, [b for b in inside if min(b.width(), b.height()) > SMALLEST]
    )


@asynccontextmanager
async def _own_windows_hidden(*, unbidden: bool) -> AsyncIterator[None]:
    active, field = QApplication.activeWindow(), QApplication.focusWidget()
    windows = list(filter(_may_show, QApplication.topLevelWidgets()))
    windows.sort(key=lambda window: window.parentWidget() is not None)  # dialogs come back last
    in_front = (active, active.parentWidget()) if active else ()
    places = [window.saveGeometry() for window in windows]
    async with AsyncExitStack() as meanwhile:
        try:
            for window in reversed(windows):
                window.hide()
            if active and unbidden:  # or what the person is typing would go to the program behind
                await meanwhile.enter_async_context(holding_focus(field))
            await asyncio.sleep(_FADING if windows else 0)
            yield
        finally:
            passing = (Qt.WindowType.Popup, Qt.WindowType.ToolTip)
            for window, place in zip(windows, places, strict=True):
                if isValid(window) and window.windowType() not in passing:
                    _show_again(window, place, in_front=window in in_front)
    if active and isValid(active):
        active.activateWindow()


def _may_show(window: QWidget) -> bool:
    """One on another desktop would come back on this one. Only X11 tells that for sure."""
    if not window.isVisible() or window.isMinimized():
        return False
    return QApplication.platformName() != "xcb" or window.windowHandle().isExposed()


def _show_again(window: QWidget, place: QByteArray, *, in_front: bool) -> None:
    quietly = Qt.WidgetAttribute.WA_ShowWithoutActivating
    before = window.testAttribute(quietly)
    window.setAttribute(quietly, before or not in_front)
    window.restoreGeometry(place)
    window.show()
    window.setAttribute(quietly, before)
    if not (in_front or window.windowFlags() & Qt.WindowType.WindowStaysOnTopHint):
        window.lower()  # or it would cover the program that the person is in


async def _decoded(data: bytes) -> QImage:
    if (picture := await asyncio.to_thread(QImage.fromData, data)).isNull():
        raise Problem("The desktop's screenshot is not a picture that can be read.")
    return picture


def _encoded(picture: QImage) -> bytes:
    buffer = QBuffer()
    picture.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())
