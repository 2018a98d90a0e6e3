"""What a conversation shows before its first message."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from desktop_agent.ui.widgets.basic import IconLabel, button, column, frame, label, row

TALL = 280  # pixels, below which the ideas are left out
CARD_WIDTH = 600
IDEAS = (
    ("folder", "Tidy my Downloads", "Tidy my Downloads: sort the files into folders by kind."),
    ("search", "Find the largest files", "Find the ten largest files in my folders."),
    ("file-text", "Summarise my files", "Summarise the files in memory."),
    ("list-checks", "Plan a piece of work", "Break this down into tasks: "),
)


class EmptyState(QWidget):
    suggested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        ideas = QGridLayout()
        ideas.setSpacing(8)
        for number, (glyph, words, text) in enumerate(IDEAS):
            idea = button(words, partial(self.suggested.emit, text), "idea", glyph)
            ideas.addWidget(idea, *divmod(number, 2))
        promise = label(
            "You see what will happen before it does,\nand you can undo it afterwards.",
            "muted",
        )
        promise.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        parts = (IconLabel("app", size=48), label("What shall we get done?", "title"), promise)
        layout = column(None, *(row(None, part, None) for part in parts), spacing=10)
        layout.addSpacing(14)
        self._ideas = frame("ideas", row(None, ideas, None))
        layout.addWidget(self._ideas)
        self._below = row(None, None, margins=(24, 8, 24, 0))
        layout.addLayout(self._below)
        layout.addStretch(1)
        self.setLayout(layout)

    def show_below(self, card: QWidget) -> None:
        card.setMaximumWidth(CARD_WIDTH)
        self._below.insertWidget(1, card, 1000)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)  # it gives way to the message box

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._ideas.setVisible(self.height() >= TALL)
