"""What the pages have in common."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from desktop_agent.ui.dialogs import kit
from desktop_agent.ui.dialogs.kit import Text
from desktop_agent.ui.widgets import Item, column


class Page(QWidget):
    chosen = Signal(str)  # a model that the person wants to use

    def fill(self, title: str, *parts: Item) -> None:
        layout = column(Text(title, "title"), *parts, None, spacing=18)
        layout.setContentsMargins(24, 20, 24, 20)
        self.setLayout(column(kit.scrolled(layout, title)))


def group(title: str, about: str, *parts: Item) -> QLayout:
    head = column(Text(title, "heading"), Text(about, "muted"), spacing=2)
    return column(head, *parts, spacing=10)


def listed(*lines: QWidget | QLayout) -> QFrame:
    """A card with a rule between its lines."""
    return kit.card(*[part for line in lines for part in (kit.rule(), line)][1:])
