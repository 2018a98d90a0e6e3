"""Unified diffs in colour. The + and - marks stay, so that colour is never the only sign."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from desktop_agent.app.diff_wording import COLORS, diff_lines
from desktop_agent.app.output_tail import clipped
from desktop_agent.core.text import visible
from desktop_agent.ui.widgets import theme


def line_background(color: str) -> str:
    return f"{color}_soft" if color in ("success", "danger") else ""


class DiffView(QPlainTextEdit):
    """A read-only diff, for dialogs."""

    def __init__(self, diff: str = "", parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setTabChangesFocus(True)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse
            | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.setAccessibleName("Changes")
        self.setFont(theme.mono_font(12))
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.set_diff(diff)
        theme.changed.connect(self._fill)

    def set_diff(self, diff: str) -> None:
        self._diff = diff
        self._fill()

    def _fill(self) -> None:
        self.clear()
        formats = {color: _formats(color) for color in (*COLORS.values(), "text")}
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for number, (line, color) in enumerate(diff_lines(self._diff)):
            block, letters = formats[color]
            if number:
                cursor.insertBlock()
            cursor.setBlockFormat(block)
            cursor.insertText(visible(clipped(line, 10_000)), letters)
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)


def _formats(color: str) -> tuple[QTextBlockFormat, QTextCharFormat]:
    block, letters = QTextBlockFormat(), QTextCharFormat()
    letters.setFont(theme.mono_font(12))
    letters.setForeground(theme.color(color))
    if background := line_background(color):
        block.setBackground(theme.color(background))
    return block, letters
