"""Unified diffs in colour. The + and - marks stay, so that colour is never the only sign."""

import re
from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from desktop_agent.core.text import counted, diff_body, listed, visible
from desktop_agent.ui.chat.text import clipped
from desktop_agent.ui.widgets import theme

MOST_LINES = 2_000
_COLORS = {"+": "success", "-": "danger", "@": "muted", "\\": "muted"}
_RIGHTS = {4: "read", 2: "change", 1: "run"}

DiffLine = tuple[str, str]  # its text, and the role of its colour


def diff_lines(diff: str) -> Iterator[DiffLine]:
    """The lines to show, without the opening file names, which a title has already given."""
    body = diff_body(diff).removesuffix("\n")
    lines = body.split("\n", MOST_LINES) if body else []
    for line in lines[:MOST_LINES]:
        yield _in_words(line.removesuffix("\r")), _COLORS.get(line[:1], "text")
    for rest in lines[MOST_LINES:]:
        yield f"… {counted(len(rest.splitlines()), 'more line')} not shown", "muted"


def _in_words(line: str) -> str:
    """A line of the diff's own notation in plain words. A file's lines stay as they are."""
    if hunk := re.fullmatch(r"@@ -(\d+)\S* \+(\d+)\S* @@", line):
        return f"From line {int(hunk[2]) or int(hunk[1]):,}"
    if mode := re.fullmatch(r"(old|new) mode ([0-7]+)", line):
        return f"{'Before' if mode[1] == 'old' else 'After'}: {_permissions(int(mode[2], 8))}"
    return line.removeprefix("\\ ")


def _permissions(mode: int) -> str:
    parts = []
    for who, shift in (("its owner", 6), ("its group", 3), ("others", 0)):
        rights = [word for bit, word in _RIGHTS.items() if mode >> shift & bit]
        parts.append(f"{who} may {listed(rights) or 'do nothing'}")
    return f"{'; '.join(parts)} ({mode & 0o7777:03o})"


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
        formats = {color: _formats(color) for color in (*_COLORS.values(), "text")}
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
