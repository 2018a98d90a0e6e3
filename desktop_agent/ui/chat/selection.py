"""Selecting and finding text in the column."""

import re
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from PySide6.QtCore import QTextBoundaryFinder

from desktop_agent.core.text import units
from desktop_agent.ui.chat.column import BlockIndex, Column
from desktop_agent.ui.chat.display_list import PlacedText
from desktop_agent.ui.chat.message_blocks import searchable

RENDERED_BLOCKS = 150  # the middle of a longer selection is copied as its source, to stay quick
FAR = 1 << 30


class TextPosition(NamedTuple):
    place: BlockIndex
    text: int  # which of the block's texts
    offset: int


NOWHERE = TextPosition((0, 0), 0, -1)


class Selection:
    def __init__(self, column: Column) -> None:
        self._column = column
        self.clear()

    def __bool__(self) -> bool:
        return self._from != self._to

    def clear(self) -> None:
        self._from = self._to = NOWHERE

    def start(self, x: float, y: float) -> None:
        self._from = self._to = self._point_at(x, y)

    def extend(self, x: float, y: float) -> None:
        self._to = self._point_at(x, y)

    def select_word(self) -> None:
        if text := self._text_of(self._to):
            words = QTextBoundaryFinder(QTextBoundaryFinder.BoundaryType.Word, text.paragraph.text)
            words.setPosition(min(self._to.offset, text.paragraph.length - 1))
            end = max(0, words.toNextBoundary())
            self._from = self._to._replace(offset=max(0, words.toPreviousBoundary()))
            self._to = self._to._replace(offset=end)

    def select_paragraph(self) -> None:
        self._from, self._to = self._to._replace(offset=0), self._to._replace(offset=FAR)

    def select_message(self) -> None:
        """Select the message that was last clicked if it is in view, or else the lowest one."""
        if numbers := [placed.place[0] for placed in self._column.in_view]:
            clicked = self._to != NOWHERE and self._to.place[0] in numbers
            number = self._to.place[0] if clicked else numbers[-1]
            self._from, self._to = (
                TextPosition((number, 0), 0, 0),
                TextPosition((number, FAR), 0, 0),
            )

    def within(self, place: BlockIndex) -> dict[int, range]:
        """The selected stretch of each text of a block."""
        start, end = sorted((self._from, self._to))
        if not self or not start.place <= place <= end.place:
            return {}
        chosen = {}
        for number, text in enumerate(self._column.display(place).texts):
            first = max(start, TextPosition(place, number, 0))
            last = min(end, TextPosition(place, number, text.paragraph.length))
            if first <= last:
                chosen[number] = range(first.offset, last.offset)
        return chosen

    def text(self) -> str:
        start, end = sorted((self._from, self._to))
        column, parts = self._column, []
        places = takewhile(lambda place: place <= end.place, column.after(start.place))
        for count, place in enumerate(places):
            if count > RENDERED_BLOCKS and place != end.place:
                source = column.blocks(place[0])[place[1]].source
                parts += ["\n", source] if source else []
                continue
            for number, span in self.within(place).items():
                text = column.display(place).texts[number]
                # Words picked from within one item are wanted without its bullet.
                several = (start.place, start.text) != (end.place, end.text)
                marker = text.marker if several and span and not span.start else ""
                parts += [text.separator, marker + text.paragraph.between(span.start, span.stop)]
        return "".join(parts[1:])

    def find(self, needle: str, *, backwards: bool) -> bool:
        """Select the next match, going round at the end, and bring it into view."""
        column = self._column
        if not needle.strip() or not column.in_view:
            self.clear()
            return False
        edge = TextPosition(
            column.in_view[-1 if backwards else 0].place, FAR if backwards else 0, 0
        )
        here = min(self._from, self._to) if self else edge
        # As the person types on, the match that they are looking at is kept while it fits.
        again = bool(self) and self.text().lower() == needle.lower()
        count, step = len(column.messages), -1 if backwards else 1
        # Markup can lie between words, so the source rules out only what lacks one of them.
        words = re.findall(r"\w+", needle.lower()) or needle.split()
        longest = max(words, key=len)
        first = min(here.place[0], count - 1)
        onwards = range(first + step, -1 if backwards else count, step)
        round_again = range(count - 1 if backwards else 0, first + step, step)
        others = column.may_contain(longest, chain(onwards, round_again))
        for turn, number in enumerate(chain([first], others)):
            for start, end in self._matches(number, needle, words, step, None if turn else here):
                passed = start > here if backwards else start < here
                if turn or not (passed or (again and start == here)):
                    self._from, self._to = start, end
                    self._bring_into_view(start)
                    return True
        self.clear()
        return False

    def _matches(
        self, number: int, needle: str, words: list[str], step: int, origin: TextPosition | None
    ) -> Iterator[tuple[TextPosition, TextPosition]]:
        column = self._column
        entry = column.entry(number)
        source = searchable(entry.message)
        if entry.message.state != "running" and not all(word in source for word in words):
            return
        entry.reveal(needle.lower())
        while entry.stale:
            entry.refresh()
        pattern = re.compile(re.escape(needle), re.IGNORECASE)
        for index, block in list(enumerate(entry.blocks))[::step]:
            behind = origin is not None and (index - origin.place[1]) * step < 0
            if behind or not all(word in block.source.lower() for word in words):
                continue
            place = number, index
            for at, text in list(enumerate(column.display(place).texts))[::step]:
                whole = text.paragraph.text
                for match in list(pattern.finditer(whole))[::step]:
                    start, end = (units(whole[:offset]) for offset in match.span())
                    yield TextPosition(place, at, start), TextPosition(place, at, end)

    def _bring_into_view(self, point: TextPosition) -> None:
        column = self._column
        text = column.display(point.place).texts[point.text]
        down = int(text.y + next(text.paragraph.boxes(point.offset, point.offset + 1)).y())
        tops = [each.y for each in column.in_view if each.place == point.place]
        shown = tops and 0 <= tops[0] + down <= column.height - 40
        column.pin(point.place, tops[0] if shown else column.height // 3 - down)

    def _text_of(self, point: TextPosition) -> PlacedText | None:
        for place, _, display in self._column.in_view:
            if place == point.place and point.text < len(display.texts):
                return display.texts[point.text]
        return None

    def _point_at(self, x: float, y: float) -> TextPosition:
        """The place between two letters that is nearest to a position in the view."""
        candidates = [
            (place, number, text, x - text.x, y - top - text.y)
            for place, top, display in self._column.in_view
            for number, text in enumerate(display.texts)
        ]
        if not candidates:
            return self._to
        place, number, text, x, y = min(candidates, key=lambda each: _distance(*each[2:]))
        if not 0 <= y <= text.paragraph.height:
            return TextPosition(place, number, 0 if y < 0 else text.paragraph.length)
        return TextPosition(place, number, text.paragraph.offset_at(x, y))


def _distance(text: PlacedText, x: float, y: float) -> tuple[float, float]:
    # Of the cells in a row, the one meant is the last that starts before x.
    return max(-y, y - text.paragraph.height, 0), x if x >= 0 else FAR - x
