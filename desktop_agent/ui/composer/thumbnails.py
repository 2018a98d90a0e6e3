"""The pictures that will go with the next message."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QWidget

from desktop_agent.ui.chat import links, pictures
from desktop_agent.ui.chat.controls import SMOOTH
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import discard, icon_button, label, row

SIDE = 60
MOST = 5


class Thumbnails(QWidget):
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: list[QWidget] = []
        self._row = row(None, spacing=8, margins=(4, 4, 4, 4))
        self.setLayout(self._row)
        self.setAccessibleName("Pictures to send")
        session.follow(self._refresh, "images")

    @property
    def paths(self) -> list[str]:
        return list(self._session.chat.state.images)

    def _refresh(self) -> None:
        for widget in self._shown:
            discard(widget)
        paths = self.paths
        self._shown = [self._thumbnail(number, path) for number, path in enumerate(paths[:MOST])]
        if len(paths) > MOST:
            self._shown.append(label(f"+{len(paths) - MOST}", "muted"))
        for place, widget in enumerate(self._shown):
            self._row.insertWidget(place, widget)
        self.setVisible(bool(paths))

    def _thumbnail(self, number: int, path: str) -> QWidget:
        made = _Thumbnail(path)
        made.setAccessibleName(f"Open picture {number + 1}")
        made.clicked.connect(lambda _: links.open_file(self._session, self, Path(path)))
        remove = icon_button("x", f"Remove picture {number + 1}", partial(self._remove, number))
        remove.setObjectName("corner")
        remove.setParent(made)
        remove.setIconSize(QSize(11, 11))
        remove.setGeometry(SIDE - 21, 3, 18, 18)
        return made

    def _remove(self, number: int) -> None:
        paths = self.paths
        del paths[number]
        self._session.chat.box.set_pictures(paths)
        self.finished.emit()


class _Thumbnail(QAbstractButton):
    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path
        self._square: QImage | None = None
        self.setFixedSize(SIDE, SIDE)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        pictures.decoded.connect(self._load_image)
        self._load_image()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, outline = theme.colors(), QPainterPath()
        outline.addRoundedRect(QRectF(self.rect()).adjusted(1, 1, -1, -1), 9, 9)
        with QPainter(self) as painter:
            painter.setRenderHints(SMOOTH)
            painter.fillPath(outline, QColor(colors.raised))
            if self._square:
                painter.setClipPath(outline)
                painter.drawImage(self.rect(), self._square)
                painter.setClipping(False)
            ring = (colors.accent, 2) if self.hasFocus() else (colors.outline, 1)
            painter.strokePath(outline, QPen(QColor(ring[0]), ring[1]))

    def _load_image(self) -> None:
        if not self._square and (image := pictures.picture(self._path)):
            side = min(image.width(), image.height())
            middle = image.copy(
                (image.width() - side) // 2, (image.height() - side) // 2, side, side
            )
            smooth = Qt.TransformationMode.SmoothTransformation
            self._square = middle.scaledToWidth(2 * SIDE, smooth)
            self.update()
