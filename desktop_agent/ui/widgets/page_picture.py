"""A live picture of the page that a conversation's browser shows."""

import asyncio
from collections.abc import Callable

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QHideEvent, QImage, QPainter, QPainterPath, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from desktop_agent.app.chat import Chat
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.theme import color

_PAUSE_SECONDS = 0.1  # between pictures, so that a video costs little


class PagePicture(QWidget):
    """Pictures are taken only while it is on screen."""

    def __init__(self, chat: Chat, height: int) -> None:
        super().__init__()
        self.image = QImage()
        self._chat = chat
        self._filming: asyncio.Task[None] | None = None
        self.setAccessibleName("The page in the browser")
        self.set_height(height)

    def set_height(self, height: int) -> None:
        self.setFixedSize(QSize(height * 8 // 5, height))

    def showEvent(self, event: QShowEvent) -> None:
        self._filming = self._filming or spawn(self, self._film(self._chat.browser.view))

    def hideEvent(self, event: QHideEvent) -> None:
        if self._filming:
            self._filming.cancel()
        self._filming, self.image = None, QImage()

    def paintEvent(self, event: QPaintEvent) -> None:
        box, outline = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), QPainterPath()
        outline.addRoundedRect(box, 6, 6)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, color("raised"))
            painter.setClipPath(outline)
            painter.drawImage(0, 0, self.image)
            painter.setClipping(False)
            painter.strokePath(outline, color("border"))

    async def _film(self, view: Callable[[Callable[[bytes], None]], Callable[[], None]]) -> None:
        latest, arrived = b"", asyncio.Event()

        def take(jpeg: bytes) -> None:
            nonlocal latest
            latest = jpeg
            arrived.set()

        stop = view(take)
        try:
            while await arrived.wait():
                arrived.clear()
                scale = self.devicePixelRatioF()
                self.image = await asyncio.to_thread(_decoded, latest, self.width(), scale)
                self.update()
                await asyncio.sleep(_PAUSE_SECONDS)
        finally:
            stop()


def _decoded(jpeg: bytes, width: int, scale: float) -> QImage:
    smooth = Qt.TransformationMode.SmoothTransformation
    image = QImage.fromData(jpeg).scaledToWidth(round(width * scale), smooth)
    image.setDevicePixelRatio(scale)
    return image
