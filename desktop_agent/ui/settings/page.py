"""The base class and layouts of the settings pages."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from desktop_agent.ui.widgets.basic import Item, column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Text,
    card,
    panel,
    scroll_area,
    separator,
    stretch_row,
)


class Page(QWidget):
    chosen = Signal(str)  # a model that the person wants to use

    def fill(self, title: str, *parts: Item, about: str = "", action: Item = None) -> None:
        words = column(Text(title, "title"), Text(about, "muted"), spacing=2)
        layout = column(stretch_row(None, words, *filter(None, [action])), *parts, None)
        layout.setSpacing(18)
        layout.setContentsMargins(24, 20, 24, 20)
        self.setLayout(column(scroll_area(layout, title)))


def group(title: str, about: str, *parts: Item) -> QLayout:
    head = column(Text(title, "heading"), Text(about, "muted"), spacing=2)
    return column(head, *parts, spacing=10)


def option_row(title: str, about: str | Text, *controls: Item) -> QWidget:
    """A row of a card: a title and description on the left, and the control on the right."""
    hint = Text(about, "muted") if isinstance(about, str) else about
    words = column(None, Text(title, "strong"), hint, None, spacing=2)
    line = stretch_row(None, words, row(*controls))
    line.setSpacing(24)
    return panel(line)


def list_card(*lines: QWidget | QLayout) -> QFrame:
    """A card with a separator between its rows."""
    return card(*[part for line in lines for part in (separator(), line)][1:])
