"""Borrows the clipboard to move text to or from another program, and puts back what it held."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from PySide6.QtCore import QMetaType, QMimeData
from PySide6.QtGui import QClipboard
from PySide6.QtWidgets import QApplication

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Desktop, Program, Shortcut
from desktop_agent.ui.desktop.keyboard_focus import holding_focus, soon

Mode = QClipboard.Mode

_SECRET = "x-kde-passwordManagerHint"
# The marks that keep an entry out of clipboard histories, on Linux and on Windows.
_TRANSIENT = {
    _SECRET: b"secret",
    'application/x-qt-windows-mime;value="ExcludeClipboardContentFromMonitorProcessing"': b"1",
}
_REFUSED = "The desktop did not let the app use the clipboard."
_QT_IMAGE = "application/x-qt-image"
_HANDOVER = 0.15  # seconds for the focus, or the last of a paste, to reach the other program


class Offer(QMimeData):
    """Text to be pasted, which counts how often it is fetched."""

    def __init__(self, text: str, fetches: list[str]) -> None:
        super().__init__()
        self._fetches = fetches
        self.setText(text)
        for kind, value in _TRANSIENT.items():
            self.setData(kind, value)

    def retrieveData(self, kind: str, preferred: QMetaType | QMetaType.Type) -> object:
        if kind.startswith("text/plain"):
            self._fetches.append(kind)
        return super().retrieveData(kind, preferred)


class BorrowedClipboard:
    """On Wayland each use takes the keyboard for a moment."""

    def __init__(self, desktop: Desktop, modes: Sequence[Mode]) -> None:
        self._board = QApplication.clipboard()
        self._modes = modes
        self._desktop = desktop
        self._saved: dict[Mode, QMimeData] = {}
        self._offered = ""
        self._fetches: list[str] = []
        self._fetched_early = False

    async def clear(self) -> None:
        """Empty it, so that a copy can be told from what was there."""
        await self.offer("")

    async def copied(self, seconds: float) -> str:
        """The text that another program copies within this time after `clear`, if any."""
        if self._desktop.clipboard_needs_focus:
            await asyncio.sleep(2 * _HANDOVER)
        async with self._access():
            await soon(self._board.text, seconds)
            self._offered = self._board.text()
        return self._offered

    async def offer(self, text: str) -> None:
        async with self._access():
            for mode in self._modes:
                if mode not in self._saved:
                    self._saved[mode] = _copy_of(self._board.mimeData(mode))
                self._board.setMimeData(Offer(text, self._fetches), mode)
            self._offered = text
            self._fetches.clear()
        await asyncio.sleep(_HANDOVER / 3)  # for a clipboard manager to have its turn
        if self._desktop.clipboard_needs_focus and not self._board.ownsClipboard():
            raise Problem(_REFUSED)  # or else what it still holds would be pasted
        self._fetched_early = bool(self._fetches)
        self._fetches.clear()

    async def pasted(self, seconds: float) -> bool:
        """Wait for the offer to be fetched. If a manager has it, the paste may pass us by."""
        fetched = await soon(lambda: self._fetches, seconds)
        await asyncio.sleep(_HANDOVER)
        return fetched or self._fetched_early

    async def restore(self) -> None:
        """Put back what it held, unless the person has copied something else meanwhile."""
        if not self._saved:
            return
        async with self._access():
            for mode, saved in self._saved.items():
                if self._board.text(mode) not in ("", self._offered):
                    continue
                if saved.formats():
                    self._board.setMimeData(saved, mode)
                else:
                    self._board.clear(mode)

    @asynccontextmanager
    async def _access(self) -> AsyncIterator[None]:
        if not self._desktop.clipboard_needs_focus:
            yield
            return
        async with holding_focus() as holder:
            # A compositor takes a change only in answer to input newer than the last change.
            if holder.isActiveWindow():
                await self._desktop.press(Shortcut.UNUSED, Program())
            if not await soon(lambda: holder.heard_a_key, 2):
                raise Problem(_REFUSED)
            yield
            await asyncio.sleep(_HANDOVER / 3)
        await asyncio.sleep(_HANDOVER)


@asynccontextmanager
async def borrowed(desktop: Desktop, *, primary: bool = False) -> AsyncIterator[BorrowedClipboard]:
    """Borrow the clipboard; with `primary`, the primary selection too."""
    both = primary and QApplication.clipboard().supportsSelection()
    board = BorrowedClipboard(desktop, [Mode.Clipboard, *[Mode.Selection] * both])
    try:
        yield board
    finally:
        await board.restore()


def _copy_of(data: QMimeData | None) -> QMimeData:
    """Every form of the content, but a picture only once: its owner would convert it for each."""
    copy = QMimeData()
    if not data:
        return copy
    kinds = [kind for kind in data.formats() if "/" in kind or kind == _SECRET]
    for kind in kinds:
        converted = kind.startswith("image/") and kind not in ("image/png", "image/svg+xml")
        if kind != _QT_IMAGE and not (converted and "image/png" in kinds):
            copy.setData(kind, data.data(kind))
    if _QT_IMAGE in kinds and not any(kind.startswith("image/") for kind in kinds):
        copy.setImageData(data.imageData())
    return copy
