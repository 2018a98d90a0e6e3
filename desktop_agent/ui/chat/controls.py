"""Real widgets for the controls in view, so that each has focus, a tip and an accessible name."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from PySide6.QtCore import (
    QMimeData,
    QObject,
    QPoint,
    QPointF,
    QRect,
    QRectF,
    Qt,
    QTimerEvent,
    QUrl,
    Signal,
)
from PySide6.QtGui import (
    QDrag,
    QHideEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QShowEvent,
)
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit, QWidget

from desktop_agent.ui.chat import pictures
from desktop_agent.ui.chat.column import BlockIndex
from desktop_agent.ui.chat.display_list import BUTTON, Control, paint_icon, paint_image
from desktop_agent.ui.chat.paragraph import LABEL, SMALL, font
from desktop_agent.ui.chat.text import format_duration
from desktop_agent.ui.widgets.basic import ENTER_KEYS, discard, owned_timer, plain_tooltip
from desktop_agent.ui.widgets.icons import icon
from desktop_agent.ui.widgets.theme import color

SMOOTH = QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform


class Playing(NamedTuple):
    """What the speaker is playing, and how far it has got."""

    what: str  # the text of a reply, or the path of a recording
    seconds: float = 0
    length: float = 0


class ControlButton(QAbstractButton):
    def __init__(self, control: Control, parent: QWidget) -> None:
        super().__init__(parent)
        self.zoom = 1.0
        self.revealed = False
        self._pressed_at = QPoint()
        self.playing: Playing | None = None
        self._confirming = owned_timer(self)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.describe(control)
        if control.kind == "picture":
            pictures.decoded.connect(self._repaint)

    def describe(self, control: Control) -> None:
        self.control = control
        label = f"Stop {control.caption or 'reading'}" if self.playing else control.label
        self.setAccessibleName(label)
        tip = control.tip or ("" if control.caption or control.kind == "area" else label)
        self.setToolTip(tip and plain_tooltip(tip))

    def follow(self, playing: Playing | None) -> None:
        """Turn into a stop button while this button's text or recording is playing."""
        control = self.control
        mine = playing and control.name in ("speak", "play") and playing.what == control.value
        if mine or self.playing:
            self.playing = playing if mine else None
            self.describe(control)
            self.update()

    def confirm(self) -> None:
        """Show a tick for a moment."""
        self._confirming.start(1_200, self)
        self.update()

    def timerEvent(self, event: QTimerEvent) -> None:
        self._confirming.stop()
        self.update()
        super().timerEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            if not event.isAutoRepeat():  # held on Undo, it would go on to press Redo
                self.click()
        elif event.key() == Qt.Key.Key_Space:
            super().keyPressEvent(event)
        else:
            event.ignore()  # arrows scroll the transcript

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """A file or picture can be dragged out. It is always copied, so that it stays for Undo."""
        far = (event.position().toPoint() - self._pressed_at).manhattanLength()
        is_file = self.control.kind in ("file", "picture")
        if not (is_file and self.isDown() and far >= QApplication.startDragDistance()):
            super().mouseMoveEvent(event)
            return
        self.setDown(False)
        (data := QMimeData()).setUrls([QUrl.fromLocalFile(self.control.value)])
        drag = QDrag(self.window())  # this button goes if it scrolls away meanwhile
        drag.setMimeData(data)
        drag.setPixmap(icon("file-text", "accent").pixmap(32))
        drag.exec(Qt.DropAction.CopyAction)

    def paintEvent(self, event: QPaintEvent) -> None:
        control = self.control
        hidden = control.kind == "on-hover" and not (self.revealed or self.underMouse())
        if (hidden or control.kind in ("area", "file")) and not self.hasFocus():
            return
        with QPainter(self) as painter:
            painter.setRenderHints(SMOOTH)
            painter.scale(self.zoom, self.zoom)
            rect = QRectF(0, 0, self.width() / self.zoom, self.height() / self.zoom)
            if control.kind == "picture":
                self._paint_picture(painter, rect)
            elif control.kind == "player":
                self._paint_player(painter, rect)
            elif control.kind not in ("area", "file"):
                self._paint_face(painter, rect)
            if self.hasFocus():
                painter.setPen(QPen(color("accent"), 2))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(rect.adjusted(1, 1, -1, -1), 7, 7)

    def _paint_face(self, painter: QPainter, rect: QRectF) -> None:
        control, hovered = self.control, self.underMouse()
        outlined, floating = control.kind == "outlined", control.kind == "floating"
        if hovered or outlined or floating:
            radius = rect.height() / 2 if floating else 7
            painter.setPen(color("outline") if outlined or floating else Qt.PenStyle.NoPen)
            painter.setBrush(color("hover" if hovered else "surface"))
            painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius)
        ink = "text" if hovered or outlined or floating else "muted"
        ink = "accent" if control.name == "run" else ink
        glyph = ("check", "success") if self._confirming.isActive() else (control.icon, ink)
        glyph = ("circle-stop", "accent") if self.playing else glyph
        left = 9 if control.caption else round(rect.width() - 14) // 2
        paint_icon(painter, *glyph, QRect(left, round(rect.height() - 14) // 2, 14, 14))
        if control.caption:
            painter.setPen(color(ink))
            painter.setFont(font(BUTTON))
            painter.drawText(QPointF(28, rect.height() // 2 + 4), control.caption)

    def _paint_player(self, painter: QPainter, rect: QRectF) -> None:
        playing, room = self.playing, rect.adjusted(50, 7, -14, -20)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color("raised"))
        painter.drawRoundedRect(rect, 10, 10)
        painter.setBrush(color("accent_hover" if self.underMouse() else "accent"))
        painter.drawEllipse(QRectF(9, 9, 30, 30))
        paint_icon(
            painter, "square-filled" if playing else "play", "on_accent", QRect(17, 17, 14, 14)
        )
        track = QRectF(room.left(), 32, room.width(), 4)
        painter.setBrush(color("outline"))
        painter.drawRoundedRect(track, 2, 2)
        if playing and playing.length:
            track.setWidth(track.width() * playing.seconds / playing.length)
            painter.setBrush(color("accent"))
            painter.drawRoundedRect(track, 2, 2)
            time = f"{format_duration(playing.seconds)} / {format_duration(playing.length)}"
            painter.setFont(font(SMALL))
            painter.setPen(color("muted"))
            painter.drawText(
                room, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, time
            )
            room.setWidth(room.width() - painter.fontMetrics().horizontalAdvance(time) - 8)
        painter.setFont(font(LABEL))
        painter.setPen(color("text"))
        middle, width = Qt.TextElideMode.ElideMiddle, int(room.width())
        name = painter.fontMetrics().elidedText(self.control.caption, middle, width)
        painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, name)

    def _paint_picture(self, painter: QPainter, rect: QRectF) -> None:
        outline = QPainterPath()
        outline.addRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
        painter.fillPath(outline, color("raised"))
        if image := pictures.picture(self.control.value):
            painter.setClipPath(outline)
            paint_image(painter, image, rect.toRect())
            painter.setClipping(False)
        painter.strokePath(outline, QPen(color("border")))

    def _repaint(self) -> None:
        self.update()


class BusyDots(QWidget):
    """An animated busy indicator. Its timer runs only while it is visible."""

    def __init__(self, label: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAccessibleName(label)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._timer = owned_timer(self)
        self._ticks = 0

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start(120, self)

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def timerEvent(self, event: QTimerEvent) -> None:
        self._ticks += 1
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        step = self.width() / 3
        with QPainter(self) as painter:
            painter.setRenderHints(SMOOTH)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(color("accent"))
            for dot in range(3):
                painter.setOpacity(0.6 + 0.4 * math.cos((self._ticks - 2 * dot) * math.pi / 5))
                centre = QPointF(step * (dot + 0.5), self.height() / 2)
                painter.drawEllipse(centre, step * 0.32, step * 0.32)


class ControlWidgets(QObject):
    """Creates, moves and deletes the widgets as controls scroll in and out of view."""

    used = Signal(object, object)  # a control, and the place of its block
    prompted = Signal(QWidget)  # a field whose command has just asked for something
    answered = Signal()  # the field that had the focus has gone

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._parent = parent
        self._widgets: dict[tuple[object, ...], QWidget] = {}
        self._places: dict[QWidget, tuple[Control, BlockIndex]] = {}
        self._hovered = -1
        self._playing: Playing | None = None

    def show(self, wanted: Iterable[tuple[Control, BlockIndex, QRect]], zoom: float) -> None:
        old, before = self._widgets, self._places
        self._widgets, self._places = {}, {}
        order = list(old)
        for control, place, rect in wanted:
            key = _identity(control, place)
            while key in self._widgets:
                key = (*key, "again")
            widget = self._widgets[key] = old.pop(key) if key in old else self._make(control)
            self._places[widget] = control, place
            if isinstance(widget, ControlButton):
                widget.zoom, widget.revealed = zoom, place[0] == self._hovered
                if widget.control != control:
                    widget.describe(control)
                widget.follow(self._playing)
            widget.setGeometry(rect)
            widget.show()
            if control.kind == "field" and control.value and control not in before.get(widget, ()):
                self.prompted.emit(widget)
        for widget in old.values():
            if self._parent.window().focusWidget() is widget:
                self._parent.setFocus()
                if isinstance(widget, QLineEdit):
                    self.answered.emit()
            discard(widget)
        if order != list(self._widgets):
            previous = self._parent
            for widget in self._widgets.values():
                if not isinstance(widget, BusyDots):
                    QWidget.setTabOrder(previous, widget)
                    previous = widget

    def hover(self, number: int) -> None:
        """Reveal the buttons of the message under the pointer."""
        if number != self._hovered:
            self._hovered = number
            for widget, (control, place) in self._places.items():
                if isinstance(widget, ControlButton) and control.kind == "on-hover":
                    widget.revealed = place[0] == number
                    widget.update()

    def show_playing(self, playing: Playing | None) -> None:
        self._playing = playing
        for widget in self._places:
            if isinstance(widget, ControlButton):
                widget.follow(playing)

    def focus_field(self, number: int) -> None:
        for widget, (control, place) in self._places.items():
            if control.kind == "field" and place[0] == number:
                widget.setFocus()

    def _make(self, control: Control) -> QWidget:
        if control.kind == "dots":
            return BusyDots(control.label, self._parent)
        if control.kind == "field":
            field = QLineEdit(self._parent)
            field.setEchoMode(QLineEdit.EchoMode.Password)
            field.setAccessibleName(control.label)
            field.setPlaceholderText("Type an answer and press Enter")
            field.returnPressed.connect(self._on_activated)
            return field
        button = ControlButton(control, self._parent)
        button.setEnabled(bool(control.name))
        button.lower()  # below the scroll bar and the button that floats
        button.clicked.connect(self._on_activated)
        return button

    def _on_activated(self) -> None:
        widget = self.sender()
        if isinstance(widget, QWidget) and widget in self._places:
            control, place = self._places[widget]
            if isinstance(widget, QLineEdit):
                control = control._replace(value=widget.text())
                widget.setText("")  # unlike clear(), this leaves nothing to undo
            elif isinstance(widget, ControlButton) and control.name.startswith("copy"):
                widget.confirm()
            self.used.emit(control, place)


def _identity(control: Control, place: BlockIndex) -> tuple[object, ...]:
    """A control's key, stable while its message changes, so that it keeps focus and text."""
    if control.name == "toggle":
        return place[0], control.name, control.value
    if control.name in ("undo", "redo"):  # one takes the other's place
        return place[0], "undo", control.value
    if control.name in ("copy-code", "run"):
        return place, control.name
    return place[0], control.name, control.kind, control.label if control.name == "copy" else ""
