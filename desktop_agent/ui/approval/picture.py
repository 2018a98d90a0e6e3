"""The picture that an approval is about."""

import asyncio

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.theme import color

HEIGHT = 420


class ApprovalPicture(QWidget):
    """Shows the whole of a picture, as large as there is room for."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.picture = QImage()
        self.setAccessibleName("Picture")
        self.setMinimumHeight(HEIGHT // 3)
        spawn(self, self._decode(data))

    def sizeHint(self) -> QSize:
        return QSize(HEIGHT, HEIGHT)

    async def _decode(self, data: bytes) -> None:
        self.picture = await asyncio.to_thread(QImage.fromData, data)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.picture.isNull():
            return
        ratio, fit = self.devicePixelRatioF(), Qt.AspectRatioMode.KeepAspectRatio
        room = (self.size() * ratio).boundedTo(self.picture.size())
        shown = self.picture.scaled(room, fit, Qt.TransformationMode.SmoothTransformation)
        place = QRect(QPoint(), shown.size() / ratio)
        place.moveCenter(self.rect().center())
        with QPainter(self) as painter:
            painter.drawImage(place, shown)
            painter.setPen(color("outline"))
            painter.drawRect(place.adjusted(0, 0, -1, -1))
