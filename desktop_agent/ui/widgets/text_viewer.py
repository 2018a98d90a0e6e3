"""A dialog that shows a text of any length, a part at a time."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor, QTextFormat, QTextOption
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QTextEdit, QWidget

from desktop_agent.core.text import units
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import ElidedLabel, button, column, icon_button, label, row

PART = 40_000  # characters; Qt is slow to lay out more if they are all on one line


class TextViewer(QDialog):
    def __init__(self, parent: QWidget, title: str, text: str, note: str = "") -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._text = text
        self._starts = _part_starts(text)
        self.page = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.page.setObjectName("page")
        self.page.setAccessibleName(title)
        self.page.setFont(theme.mono_font())
        self.page.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.page.setTextInteractionFlags(
            self.page.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self._position = label(role="muted")
        self._previous = icon_button(
            "chevron-left", "Previous part", lambda: self._show_part(self._part - 1)
        )
        self._next = icon_button(
            "chevron-right", "Next part", lambda: self._show_part(self._part + 1)
        )
        close = button("Close", self.reject)
        self._buttons = row(self._previous, self._position, self._next, None, close)
        note_label = label(note, "muted", wrap=True)
        heading = ElidedLabel(title, "heading")
        self.setLayout(
            column(heading, note_label, self.page, self._buttons, spacing=10, margins=(18,) * 4)
        )
        close.setDefault(True)
        note_label.setVisible(bool(note))
        for paging in (self._previous, self._position, self._next):
            paging.setVisible(len(self._starts) > 1)
        self.resize(min(820, parent.window().width() - 40), parent.window().height() - 80)
        self._show_part(0)
        self.page.setFocus()

    def add_button(self, words: str, act: Callable[[], object]) -> None:
        self._buttons.insertWidget(self._buttons.count() - 1, button(words, act))

    def go_to(self, offset: int) -> None:
        """Scroll to the line that holds this character, and mark it."""
        self._show_part(sum(start <= offset for start in self._starts) - 1)
        before = self._text[self._starts[self._part] : offset].replace("\r\n", "\n")
        cursor = self.page.textCursor()
        cursor.setPosition(units(before))
        self.page.moveCursor(QTextCursor.MoveOperation.End)  # coming from below puts it on top
        self.page.setTextCursor(cursor)
        bar = self.page.verticalScrollBar()
        if bar.value() < bar.maximum():
            bar.setValue(bar.value() - 3)
        mark = QTextEdit.ExtraSelection()
        mark.cursor = cursor
        mark.format.setBackground(theme.color("selection"))
        mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.page.setExtraSelections([mark])

    def _show_part(self, part: int) -> None:
        self._part, count = part, len(self._starts)
        end = self._starts[part + 1] if part + 1 < count else None
        self.page.setExtraSelections([])
        self.page.setPlainText(self._text[self._starts[part] : end])
        self._position.setText(f"Part {part + 1:,} of {count:,}")
        self._previous.setEnabled(part > 0)
        self._next.setEnabled(part + 1 < count)


def _part_starts(text: str) -> list[int]:
    """The offset at which each part starts: after a line break, where there is one."""
    starts = [0]
    while (end := starts[-1] + PART) < len(text):
        starts.append(text.rfind("\n", end - PART // 2, end) + 1 or end)
    return starts
