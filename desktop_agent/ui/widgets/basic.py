"""Helpers for labels, buttons, layouts and timers. Text is never treated as markup."""

import html
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QBasicTimer, QObject, QSize, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QStyle,
    QStyleOptionFrame,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from desktop_agent.ui.widgets.icons import icon

ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
Box = TypeVar("Box", bound=QBoxLayout)
Item = QWidget | QLayout | None  # None stretches
Margins = tuple[int, int, int, int]


def plain_tooltip(text: str) -> str:
    """Escape text for a tool tip, so that Qt does not read it as HTML."""
    return f"<span style='white-space: pre-wrap'>{html.escape(text)}</span>" if text else ""


def escape_mnemonic(text: str) -> str:
    """Escape `&`, which would mark a shortcut in a button or menu."""
    return text.replace("&", "&&")


def short_count(number: int) -> str:
    for size, unit in ((1_000_000, "M"), (1_000, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{int(number < 10 * size)}f}".removesuffix(".0") + unit
    return str(number)


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    return made


class Debounce(QTimer):
    """A single-shot timer. `start` restarts the wait; `ensure_started` leaves a running one."""

    def __init__(self, owner: QObject, milliseconds: int, act: Callable[[], object]) -> None:
        super().__init__(owner, singleShot=True, interval=milliseconds)
        self.timeout.connect(act)

    def ensure_started(self) -> None:
        if not self.isActive():
            self.start()


def owned_timer(owner: QObject) -> QBasicTimer:
    """A timer that stops with its owner. One that outlived it would crash the process."""
    timer = QBasicTimer()
    owner.destroyed.connect(lambda: timer.stop())  # noqa: PLW0108 (it must not get the object)
    return timer


class ElidedLabel(QLabel):
    """A one-line label that ends in an ellipsis when there is too little room."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class ElidedEdit(QLineEdit):
    """A line whose text ends in an ellipsis when there is too little room, until it is edited."""

    def paintEvent(self, event: QPaintEvent) -> None:
        self.initStyleOption(option := QStyleOptionFrame())
        room = self.style().subElementRect(QStyle.SubElement.SE_LineEditContents, option, self)
        room.adjust(2, 0, -2, 0)  # the margin that QLineEdit keeps
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, room.width())
        if self.hasFocus() or text == self.text():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            self.style().drawPrimitive(
                QStyle.PrimitiveElement.PE_PanelLineEdit, option, painter, self
            )
            painter.drawText(room, self.alignment(), text)


class IconLabel(QWidget):
    """An icon that is only decoration, centred in a square if a `side` is given."""

    def __init__(self, name: str, color: str = "muted", size: int = 16, side: int = 0) -> None:
        super().__init__()
        side = side or size
        self._inset = (side - size) // 2
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setFixedSize(side, side)
        self.change(name, color)

    def change(self, name: str, color: str) -> None:
        self._icon = icon(name, color)
        set_style_property(self, "tone", color)

    def paintEvent(self, event: QPaintEvent) -> None:
        inset = self._inset
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect().adjusted(inset, inset, -inset, -inset))


def icon_button(name: str, words: str, act: Callable[[], object], keys: str = "") -> QToolButton:
    """A button with only an icon. `keys` is for its tool tip, and binds nothing."""
    made = QToolButton()
    made.setIcon(icon(name, "muted"))
    made.setIconSize(QSize(16, 16))
    made.setAccessibleName(words)
    made.setToolTip(plain_tooltip(f"{words} ({keys})" if keys else words))
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda _: act())
    return made


def button(words: str, act: Callable[[], object], kind: str = "", glyph: str = "") -> QPushButton:
    made = QPushButton(escape_mnemonic(f" {words}" if glyph else words))
    made.setProperty("kind", kind)
    made.setAccessibleName(words)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAutoDefault(True)  # so that Enter presses it while it has the focus
    if glyph:
        made.setIcon(icon(glyph, "muted"))
    made.clicked.connect(lambda _: act())
    return made


def row(*items: Item, spacing: int = 6, margins: Margins = (0, 0, 0, 0)) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, spacing, margins)


def column(*items: Item, spacing: int = 6, margins: Margins = (0, 0, 0, 0)) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margins)


def frame(name: str, layout: QLayout) -> QFrame:
    """A frame around a layout, with the object name that the style sheet selects it by."""
    made = QFrame()
    made.setObjectName(name)
    made.setLayout(layout)
    return made


def set_style_property(widget: QWidget, name: str, value: object) -> None:
    """Set a property that the style sheet selects by, and restyle the widget."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().polish(widget)
        widget.update()


def discard(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()


def _filled(box: Box, items: tuple[Item, ...], spacing: int, margins: Margins) -> Box:
    box.setSpacing(spacing)
    box.setContentsMargins(*margins)
    for item in items:
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item, int(isinstance(item, ElidedLabel) and isinstance(box, QHBoxLayout)))
    return box
