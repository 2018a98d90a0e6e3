"""Line icons that take their colour from the theme and are drawn afresh for each screen."""

from functools import cache, lru_cache

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QIcon, QIconEngine, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from desktop_agent.core.resources import resource
from desktop_agent.ui.widgets import theme


@cache
def icon(name: str, color_role: str = "text") -> QIcon:
    """The icon resources/icons/NAME.svg, in the colour of `theme.Colors` that has that role."""
    _source(name)  # a wrong name fails here, and not in the middle of a paint
    return QIcon(_TintedIconEngine(name, color_role))


def app_icon() -> QIcon:
    return icon("app")


class _TintedIconEngine(QIconEngine):
    def __init__(self, name: str, role: str) -> None:
        super().__init__()
        self._name = name
        self._role = role

    def clone(self) -> QIconEngine:
        return _TintedIconEngine(self._name, self._role)

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        return self.scaledPixmap(size, mode, state, 1)

    def scaledPixmap(
        self, size: QSize, mode: QIcon.Mode, state: QIcon.State, scale: float
    ) -> QPixmap:
        role = "faint" if mode == QIcon.Mode.Disabled else self._role
        side = min(size.width(), size.height())
        return _render(self._name, getattr(theme.colors(), role), side, scale)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        side = min(rect.width(), rect.height())
        drawn = self.scaledPixmap(rect.size(), mode, state, painter.device().devicePixelRatioF())
        left, top = rect.x() + (rect.width() - side) // 2, rect.y() + (rect.height() - side) // 2
        painter.drawPixmap(left, top, drawn)


@cache
def _source(name: str) -> str:
    return resource(f"icons/{name}.svg").read_text("utf-8")


@lru_cache(maxsize=256)
def _render(name: str, color: str, side: int, scale: float) -> QPixmap:
    pixmap = QPixmap(QSize(side, side) * scale)
    if not pixmap.isNull():
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            QSvgRenderer(_source(name).replace("currentColor", color).encode()).render(painter)
        pixmap.setDevicePixelRatio(scale)
    return pixmap
