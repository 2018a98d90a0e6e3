"""A diff of any length, a page at a time."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from desktop_agent.ui.chat.diff import DiffView
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import Banner, Button

# Each is within what a DiffView shows whole.
PAGE_LINES = 1_000
PAGE_CHARACTERS = 100_000
LONGEST_LINE = 5_000
CONTINUED = "@@ continued @@"


class DiffPages(QWidget):
    def __init__(self, diff: str = "") -> None:
        super().__init__()
        self.view = DiffView()
        # With no caret, the arrow keys scroll.
        self.view.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._position = Banner()
        self._previous = Button("Previous", partial(self._turn_page, -1))
        self._next = Button("Next", partial(self._turn_page, 1))
        self._position.line.setAlignment(self._position.glyph, Qt.AlignmentFlag(0))
        self._position.line.addWidget(self._previous)
        self._position.line.addWidget(self._next)
        self.setLayout(column(self._position, self.view))
        self.setFocusProxy(self.view)
        self.set_diff(diff)

    def set_diff(self, diff: str) -> None:
        self._pages, self._number = list(pages(diff)), 0
        self._turn_page(0)

    def _turn_page(self, by: int) -> None:
        """Change the page. It wraps at the ends, so that no focused button gets disabled."""
        count = len(self._pages)
        self._number = (self._number + by) % count
        self.view.set_diff(self._pages[self._number])
        self._position.show_text(
            f"A long change: page {self._number + 1:,} of {count:,}" * (count > 1)
        )


def pages(diff: str) -> Iterator[str]:
    page: list[str] = []
    size = 0
    for line in _lines(diff):
        if len(page) >= PAGE_LINES or size >= PAGE_CHARACTERS:
            yield "\n".join(page)
            page, size = [CONTINUED], 0
        page.append(line)
        size += len(line)
    yield "\n".join(page)


def _lines(diff: str) -> Iterator[str]:
    for line in diff.removesuffix("\n").split("\n"):
        yield line[:LONGEST_LINE]
        for at in range(LONGEST_LINE, len(line), LONGEST_LINE):
            yield f"{line[0]}↪{line[at : at + LONGEST_LINE]}"
