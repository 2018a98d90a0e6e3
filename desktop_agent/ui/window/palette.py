"""The command palette: a list of actions, conversations or branches, filtered by typing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget
from shiboken6 import isValid

from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import TWO_LINES, Row
from desktop_agent.ui.widgets.basic import ENTER_KEYS, column, discard, frame, label, row
from desktop_agent.ui.widgets.icons import icon

WIDTH, LINE = 600, 34
_STEPS = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1, Qt.Key.Key_PageUp: -8, Qt.Key.Key_PageDown: 8}


class PaletteItem(NamedTuple):
    row: Row  # the palette sets its key
    act: Callable[[], object]


class Palette(QFrame):
    """An overlay that closes on a choice, on Esc, or when the focus goes elsewhere."""

    def __init__(self, window: QWidget, prompt: str, choices: Sequence[PaletteItem]) -> None:
        super().__init__(window)
        self.setObjectName("palette")
        self.setAccessibleName(prompt)
        self._choices = choices
        for other in window.findChildren(Palette):
            if other.isVisible():
                other._close()
        self._previous_focus = window.focusWidget() or window
        self._rows = [choice.row._replace(key=number) for number, choice in enumerate(choices)]
        height = TWO_LINES if any(row.detail for row in self._rows) else LINE
        self.field = QLineEdit(placeholderText=prompt)
        self.field.setAccessibleName(prompt)
        self.field.addAction(icon("search", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.list = ActionList(
            "Choices", height, max_rows=min(window.height() - 190, 380) // height
        )
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._nothing = label("Nothing found.", "muted")
        self._nothing.setContentsMargins(10, 8, 10, 8)
        found = frame("found", column(self.list, self._nothing, margins=(6,) * 4))
        sheet = frame("sheet", column(self.field, found, spacing=0))
        sheet.setFixedWidth(WIDTH)
        self.setLayout(column(row(None, sheet, None), None, margins=(0, 64, 0, 0)))
        self.setGeometry(window.rect())

        self.field.textChanged.connect(self._filter)
        self.list.triggered.connect(lambda _, number: self._use(number))
        self._filter("")
        self.show()
        self.field.setFocus()
        for watched in (window, self.field):
            watched.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.setGeometry(self.window().rect())
        elif event.type() == QEvent.Type.FocusOut and self.window().focusWidget() is not self.field:
            discard(self)
        return False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._close()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        rows, key = self.list.rows, Qt.Key(event.key())
        if rows and key in _STEPS:
            self._go_to(min(max(self.list.currentIndex().row() + _STEPS[key], 0), len(rows) - 1))
        elif rows and key in ENTER_KEYS:
            self._use(self.list.chosen)
        elif key == Qt.Key.Key_Escape:
            self._close()

    def _filter(self, typed: str) -> None:
        self.list.show_rows(rows := matching(self._rows, typed))
        self._nothing.setVisible(not rows)
        if rows:
            self._go_to(0)

    def _go_to(self, place: int) -> None:
        row = self.list.rows[place]
        self.list.chosen = row.key
        self.list.go_to(place)
        self.list.viewport().update()
        # The focus stays in the field, so a screen reader would not notice.
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, row.title))

    def _use(self, number: int) -> None:
        self._close()
        self._choices[number].act()

    def _close(self) -> None:
        (self._previous_focus if isValid(self._previous_focus) else self.window()).setFocus()
        discard(self)


def matching(rows: Sequence[Row], typed: str) -> list[Row]:
    """The rows that contain every typed word. Matches at the start of a word come first."""
    words = typed.casefold().split()
    texts = ((f" {row.title} {row.detail}".casefold(), row) for row in rows)
    found = [(text, row) for text, row in texts if all(word in text for word in words)]
    found.sort(key=lambda each: sum(f" {word}" not in each[0] for word in words))
    return [row for _, row in found]
