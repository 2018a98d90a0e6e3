"""Form fields, and a dialog that saves them."""

import asyncio
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QKeySequence, QPainter, QPaintEvent, QPen, QShortcut, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDialog,
    QLayout,
    QPlainTextEdit,
    QWidget,
)
from shiboken6 import isValid

from desktop_agent.app.agents.routing import AUTO
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.text import visible
from desktop_agent.models.registry import Models
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import Item, column, row
from desktop_agent.ui.widgets.confirm import confirm
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    IconTile,
    Text,
    apply_dialog_style,
    dialog_header,
    dialog_layout,
    panel,
    scroll_area,
)
from desktop_agent.ui.widgets.dimmer import Dimmer
from desktop_agent.ui.widgets.theme import color

UNSAVED = "What you have written here is not saved."


class FormDialog(QDialog):
    """A dialog with Save and Cancel. If `save` raises `Problem`, it stays open and shows it."""

    def __init__(self, parent: QWidget | None, title: str, verb: str = "Save") -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        self.setWindowTitle(visible(title))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        Dimmer(self)
        self.problem = Banner()
        self.save_button = Button(verb, self.submit, "primary")
        self.save_button.setToolTip("Ctrl+Enter")
        for key in ("Ctrl+Return", "Ctrl+Enter"):
            QShortcut(QKeySequence(key), self).activated.connect(self.save_button.click)

    def fill(self, picture: str, subtitle: str, *parts: Item, extra: Iterable[Item] = ()) -> None:
        title = Text(self.windowTitle(), "title")
        head = dialog_header(IconTile(picture), title, Text(subtitle, "muted"))
        fields = scroll_area(column(*parts, spacing=14, margins=(0, 0, 2, 0)), "Fields")
        fields.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        body = panel(column(fields, self.problem, spacing=10))
        cancel = Button("Cancel", super().reject)
        self.setLayout(dialog_layout(head, body, *extra, None, cancel, self.save_button))

    def reject(self) -> None:
        """Close, but ask first if that would discard the text in a text area."""

        async def ask() -> None:
            if await confirm(self, "Discard your changes?", UNSAVED, "Discard"):
                self.done(QDialog.DialogCode.Rejected)

        if any(area.document().isModified() for area in self.findChildren(TextArea)):
            spawn(self, ask())
        else:
            super().reject()

    def save(self) -> Coroutine[Any, Any, None] | None:
        raise NotImplementedError

    def submit(self) -> None:
        if not self.save_button.isEnabled():  # Enter again, while it is being saved
            return
        try:
            saving = self.save()
        except (Problem, OSError) as error:
            self._show_error(as_problem(error))
            return
        if saving:
            self.accept_after(saving)
        else:
            self.accept()

    def accept_after(self, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            if isValid(self) and not (task.cancelled() or task.exception()):
                self.accept()

        self.save_button.setEnabled(False)
        # It is the task itself: inside another that is cancelled early, it would never be awaited.
        spawn(self, work, self._show_error).add_done_callback(ended)

    def _show_error(self, problem: Problem) -> None:
        self.problem.show_text(str(problem), "danger")
        self.save_button.setEnabled(True)


class Switch(QCheckBox):
    """A check box drawn as an on/off switch."""

    def __init__(self, name: str, on: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setChecked(on)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFixedSize(40, 26)

    def hitButton(self, pos: QPoint) -> bool:
        return self.rect().contains(pos)

    def paintEvent(self, event: QPaintEvent) -> None:
        on, track = self.isChecked(), QRectF(self.rect()).adjusted(3, 3, -3, -3)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.hasFocus():
                painter.setPen(QPen(color("accent"), 1.5))
                painter.drawRoundedRect(track.adjusted(-2, -2, 2, 2), 12, 12)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(color("accent" if on else "faint"))
            painter.drawRoundedRect(track, 10, 10)
            painter.setBrush(color("surface"))
            painter.drawEllipse(QRectF(track.left() + (17 if on else 3), track.top() + 3, 14, 14))


class Dropdown(QComboBox):
    """A combo box of values with titles. An unknown initial value is added as a choice."""

    def __init__(self, name: str, titles: dict[str, str], value: str = "") -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setAccessibleDescription(name)  # on Linux, Qt gives the chosen title as the name
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.add_choices(titles if value in titles else titles | {value: value})
        self.setCurrentIndex(self.findData(value))

    @property
    def value(self) -> str:
        return str(self.currentData())

    def add_choices(self, titles: dict[str, str]) -> None:
        for value, title in titles.items():
            if (known := self.findData(value)) < 0:
                self.addItem(visible(title), value)
            else:
                self.setItemText(known, visible(title))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling a page must not change what passes under the pointer


class ModelDropdown(Dropdown):
    """A dropdown of all models. `unset` is the title for choosing none."""

    def __init__(self, models: Models, unset: str, value: str = "", *, auto: bool = True) -> None:
        titles = {"": unset} | ({AUTO: "Auto"} if auto else {})
        super().__init__("Model", titles | {e.name: e.title for e in models.entries()}, value)
        for provider in models.providers():
            spawn(self, self._load(models, provider))

    async def _load(self, models: Models, provider: str) -> None:
        with suppress(Problem):  # the message box's picker says why a server is missing
            self.add_choices({name: name for name in await models.list(provider)})


class TextArea(QPlainTextEdit):
    """A text field of three lines, or more where there is room."""

    def __init__(self, name: str, text: str = "", placeholder: str = "") -> None:
        super().__init__(text)
        self.setAccessibleName(name)
        self.setPlaceholderText(placeholder)
        self.setTabChangesFocus(True)

    def sizeHint(self) -> QSize:
        return QSize(200, 3 * self.fontMetrics().lineSpacing() + 24)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


def labelled(title: str, *parts: Item, about: str = "") -> QBoxLayout:
    return column(Text(title, "strong"), *parts, Text(about, "hint"), spacing=5)


def side_by_side(*parts: QLayout) -> QLayout:
    line = row(*parts, spacing=12)
    for number, part in enumerate(parts):
        line.setStretch(number, 1)
        line.setAlignment(part, Qt.AlignmentFlag.AlignTop)
    return line
