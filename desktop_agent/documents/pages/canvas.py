"""Qt's painting and text layout, with no screen. Only ever in a worker."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from PySide6.QtCore import QBuffer, QMarginsF, QSizeF
from PySide6.QtGui import QFont, QGuiApplication, QImage, QPageSize, QPainter, QPdfWriter

INK, MUTED, RULE = "#1c1d24", "#616473", "#d5d7df"
FAMILIES = ["Calibri", "Carlito", "Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"]


@cache
def start() -> QGuiApplication:
    if windows := os.environ.get("WINDIR"):  # where the screenless platform finds no fonts itself
        os.environ["QT_QPA_FONTDIR"] = os.path.join(windows, "Fonts")
    return QGuiApplication(["pages", "-platform", "offscreen"])


def font(size: float, *, bold: bool = False) -> QFont:
    made = QFont(FAMILIES)
    made.setPixelSize(max(1, round(size)))
    made.setBold(bold)
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return made


class Paper:
    """A PDF that is being painted. Its unit is a 96th of an inch."""

    def __init__(self, width: float, height: float) -> None:
        start()
        self._buffer = QBuffer()
        self._buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        self._writer = QPdfWriter(self._buffer)
        self._writer.setResolution(96)
        size = QSizeF(width, height) * 0.75
        exact = QPageSize.SizeMatchPolicy.ExactMatch
        self._writer.setPageSize(QPageSize(size, QPageSize.Unit.Point, "", exact))
        self._writer.setPageMargins(QMarginsF())
        self._painter = QPainter()

    @contextmanager
    def page(self) -> Iterator[QPainter]:
        if self._painter.isActive():
            self._writer.newPage()
        else:
            self._painter.begin(self._writer)
        try:
            with saved(self._painter):
                yield self._painter
        except BaseException:
            self._painter.end()  # Qt crashes if the paper goes while it is being painted
            raise

    def finish(self) -> bytes:
        if not self._painter.isActive():  # a deck without slides gets a blank page
            self._painter.begin(self._writer)
        self._painter.end()
        return bytes(self._buffer.data().data())


@contextmanager
def saved(painter: QPainter) -> Iterator[None]:
    painter.save()
    try:
        yield
    finally:
        painter.restore()


def picture(data: bytes) -> QImage:
    """A picture of a document, or a grey one where its format is not known."""
    if (image := QImage.fromData(data)).isNull():
        image = QImage(1, 1, QImage.Format.Format_RGB32)
        image.fill(RULE)
    return image
