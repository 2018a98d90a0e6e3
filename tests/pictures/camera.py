"""Stills and a recording of what is on the X screen."""

import asyncio
from pathlib import Path

from PIL import ImageQt
from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QApplication

ASSETS = Path(__file__).resolve().parents[2] / "assets"
CAPTION_HEIGHT = 44
ARROW = ((0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12))
MOST_BYTES = 2_000_000


async def grab(area, settle=1.0):
    """That part of the screen, once the window has had `settle` seconds to draw."""
    await asyncio.sleep(settle)
    return QApplication.primaryScreen().grabWindow(0, *area.getRect()).toImage()


async def still(name, area):
    ImageQt.fromqimage(await grab(area)).convert("RGB").save(ASSETS / name, optimize=True)


class Recording:
    """Frames of one window, each shown for a chosen time, so its pace is not the app's.

    Only the pointer and the caption below the window are drawn here.
    """

    def __init__(self, window):
        self.caption = ""
        self._area = window.geometry()
        self._pointer = None
        self._screen = None
        self._frames, self._milliseconds = [], []

    async def frame(self, seconds, settle=1.0):
        self._screen = await grab(self._area, settle)
        self._add(seconds)

    def point_at(self, widget):
        end = QPointF(widget.mapToGlobal(widget.rect().center()) - self._area.topLeft())
        start = self._pointer or QPointF(self._area.center())
        for step in range(1, 13):
            self._pointer = start + (end - start) * (1 - (1 - step / 12) ** 2)
            self._add(0.04)
        self._add(0.7)

    def save(self, name):
        first, *rest = self._frames
        options = {"duration": self._milliseconds, "lossless": True, "minimize_size": True}
        first.save(ASSETS / name, save_all=True, append_images=rest, loop=0, **options)
        assert (ASSETS / name).stat().st_size < MOST_BYTES

    def _add(self, seconds):
        scale, size = self._screen.devicePixelRatio(), self._area.size()
        strip = QRect(0, size.height(), size.width(), CAPTION_HEIGHT)
        size.setHeight(size.height() + CAPTION_HEIGHT)
        image = QImage(size * scale, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(scale)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawImage(QPoint(), self._screen)
            self._draw_caption(painter, strip)
            if self._pointer:
                painter.setPen(QPen(QColor("white"), 1.2))
                painter.setBrush(QColor("black"))
                painter.drawPolygon(QPolygonF([self._pointer + QPointF(*xy) for xy in ARROW]))
        self._frames.append(ImageQt.fromqimage(image).convert("RGB"))
        self._milliseconds.append(round(1000 * seconds))

    def _draw_caption(self, painter, strip):
        painter.fillRect(strip, QColor("#20222b"))
        middle, font = Qt.AlignmentFlag.AlignVCenter, QApplication.font()
        for text, pixels, colour, side in (
            (self.caption, 19, "white", Qt.AlignmentFlag.AlignLeft),
            ("The real window, with a scripted model", 13, "#b4b8c7", Qt.AlignmentFlag.AlignRight),
        ):
            font.setPixelSize(pixels)
            painter.setFont(font)
            painter.setPen(QColor(colour))
            painter.drawText(strip.adjusted(18, 0, -18, 0), side | middle, text)
