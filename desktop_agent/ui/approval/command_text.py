"""Shows a command or other source text in full, with invisible characters spelled out."""

import asyncio
import math
import re

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCharFormat,
    QTextCursor,
    QTextOption,
)
from PySide6.QtWidgets import QTextEdit

from desktop_agent.core.text import units, visible
from desktop_agent.ui.background import spawn
from desktop_agent.ui.chat.code import highlighted
from desktop_agent.ui.chat.paragraph import Runs
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import set_style_property
from desktop_agent.ui.widgets.theme import color

_MARK = re.compile(r"⟨U\+[0-9A-F]{4,6}⟩")
_MOST_COLORED = 20_000  # characters


class CommandText(QTextEdit):
    """An editable text box as tall as its text, so that only the dialog around it scrolls."""

    def __init__(self, text: str, name: str, language: str = "", *, prose: bool = False) -> None:
        super().__init__()
        self._original = text
        self._language = language
        self.setAccessibleName(name)
        self.setAcceptRichText(False)
        self.setTabChangesFocus(True)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFont(theme.ui_font(14) if prose else theme.mono_font(13))
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        option.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.document().setDefaultTextOption(option)
        self.document().setDocumentMargin(10)
        self.document().documentLayout().documentSizeChanged.connect(self._grow)
        self._colors = _Highlighter(self.document())
        theme.changed.connect(self._colors.rehighlight)
        self.show_text(text)

    @property
    def text(self) -> str:
        """The exact original, or the edited text with each ⟨U+…⟩ turned back into its character."""
        typed = self.toPlainText()
        if typed == visible(self._original):
            return self._original
        spelled = {visible(character): character for character in set(self._original)}
        return _MARK.sub(lambda mark: spelled.get(mark[0], mark[0]), typed)

    def show_text(self, text: str) -> None:
        """Show a text read-only, which ends any editing."""
        self._original = text
        self.setPlainText(visible(text))
        self.setReadOnly(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        set_style_property(self, "editing", False)
        if self._language and len(text) <= _MOST_COLORED:
            spawn(self, self._color(visible(text)))

    def edit(self) -> None:
        self.setReadOnly(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        set_style_property(self, "editing", True)
        self.setFocus()
        self.moveCursor(QTextCursor.MoveOperation.End)

    def fit(self, width: int) -> None:
        """Set the height for this width, before the widget is shown."""
        self.document().setTextWidth(width)
        self._grow()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._grow()

    def _grow(self) -> None:
        frame = self.contentsMargins().top() + self.contentsMargins().bottom()
        self.setFixedHeight(math.ceil(self.document().size().height()) + frame)

    async def _color(self, text: str) -> None:
        self._colors.lines = await asyncio.to_thread(highlighted, text, self._language)
        self._colors.rehighlight()


class _Highlighter(QSyntaxHighlighter):
    lines: tuple[Runs, ...] = ()

    def highlightBlock(self, text: str) -> None:
        number = self.currentBlock().blockNumber()
        runs = self.lines[number] if number < len(self.lines) else ()
        if "".join(run.text for run in runs) == text:
            start = 0
            for run in runs:
                self.setFormat(start, units(run.text), color(run.color or "text"))
                start += units(run.text)
        marked = QTextCharFormat()
        marked.setForeground(color("danger"))
        marked.setBackground(color("danger_soft"))
        start = end = 0
        for mark in _MARK.finditer(text):
            start += units(text[end : mark.start()])
            self.setFormat(start, len(mark[0]), marked)
            start, end = start + len(mark[0]), mark.end()
