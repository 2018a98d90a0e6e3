"""The scrolled column of all messages, of which only the blocks in view are laid out.

The view is held by the block at its top, not by a distance from the start, so it stays put
whatever changes size elsewhere. Heights out of view are guesses that serve only the scroll bar.
"""

from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.undo import RequestCard
from desktop_agent.core.workspace import Workspace
from desktop_agent.ui.chat.display_list import Block, DisplayList
from desktop_agent.ui.chat.message_blocks import MessageBlocks, ends_turn, searchable
from desktop_agent.ui.chat.request_card import RequestCards

MARGIN = 16  # above the first message and below the last
CACHED_LAYOUTS = 150
CACHED_MESSAGES = 300

BlockIndex = tuple[int, int]  # the numbers of a message and of one of its blocks


class PlacedBlock(NamedTuple):
    place: BlockIndex
    y: int
    display: DisplayList


class Column:
    """The messages, their cached layouts, and the scroll position. It has no widget."""

    def __init__(self, offered: frozenset[str]) -> None:
        self._offered = offered
        self.workspace: Workspace | None = None
        self.shows_code = False  # whether the cards of commands start unfolded
        self.width = self.height = 0
        self._layouts: OrderedDict[Block, DisplayList] = OrderedDict()
        self.show(())

    def show(self, messages: Sequence[Message], requests: Iterable[RequestCard] = ()) -> None:
        self.messages = list(messages)
        self.requests = RequestCards(requests, self.messages)
        self.numbers = {message.id: number for number, message in enumerate(messages)}
        self.in_view: list[PlacedBlock] = []
        self.at_end = True
        self._entries: dict[int, MessageBlocks] = {}
        self._lowered: list[str] = []  # the first so many messages, for searching
        self._heights = [_guess_height(message) for message in messages]
        self._anchor: BlockIndex = (0, 0)
        self._anchor_y = MARGIN
        self.forget_layout()

    def put(self, message: Message) -> None:
        """Add a message, or replace the one that has its id."""
        number = self.numbers.setdefault(message.id, len(self.messages))
        if number == len(self.messages):
            self.messages.append(message)
            self._heights.append(_guess_height(message))
        self.messages[number] = message
        if number < len(self._lowered):
            self._lowered[number] = searchable(message)
        if entry := self._entries.get(number):
            entry.replace(message)

    def redraw_around(self, card: RequestCard) -> None:
        """Make anew the message that a request's card follows, and the cards of its steps."""
        steps = set(card.step_ids)
        for entry in self._entries.values():
            own = entry.message.card
            if entry.message.id == card.after or (own and not steps.isdisjoint(own.checkpoints)):
                entry.stale = True

    def redraw(self, message: str) -> None:
        if entry := self._entries.get(self.numbers.get(message, -1)):
            entry.stale = True

    def index(self, count: int) -> bool:
        """Make more messages quick to search. Returns whether any are left."""
        start = len(self._lowered)
        self._lowered += map(searchable, self.messages[start : start + count])
        return len(self._lowered) < len(self.messages)

    def may_contain(self, word: str, numbers: Iterable[int]) -> Iterator[int]:
        """Those of these messages that may contain a word, given in lower case."""
        self.index(len(self.messages))
        lowered, messages = self._lowered, self.messages
        return (n for n in numbers if word in lowered[n] or messages[n].state == "running")

    def entry(self, number: int) -> MessageBlocks:
        if number not in self._entries:
            self._entries[number] = MessageBlocks(
                self.messages[number], self._earlier_usage(number), self.requests, self.shows_code
            )
        return self._entries[number]

    def blocks(self, number: int) -> list[Block]:
        entry = self.entry(number)
        if entry.stale and not entry.blocks:
            entry.refresh()
        return entry.blocks

    def display(self, place: BlockIndex) -> DisplayList:
        block = self.blocks(place[0])[place[1]]
        if block not in self._layouts:
            display = self._layouts[block] = DisplayList(self.width, self._offered, self.workspace)
            block.draw(display)
            block.height = display.height
            if len(self._layouts) > CACHED_LAYOUTS:
                self._layouts.popitem(last=False)
        self._layouts.move_to_end(block)
        return self._layouts[block]

    def after(self, place: BlockIndex) -> Iterator[BlockIndex]:
        """The blocks from this place on."""
        for number in range(place[0], len(self.messages)):
            start = place[1] if number == place[0] else 0
            yield from ((number, index) for index in range(start, len(self.blocks(number))))

    def before(self, place: BlockIndex) -> Iterator[BlockIndex]:
        """The blocks before this place, nearest first."""
        for number in range(min(place[0], len(self.messages) - 1), -1, -1):
            count = len(self.blocks(number))
            end = min(place[1], count) if number == place[0] else count
            yield from ((number, index) for index in range(end - 1, -1, -1))

    def resize(self, width: int, height: int) -> None:
        if width != self.width:
            self.forget_layout()
        self.width, self.height = width, height

    def forget_layout(self) -> None:
        self._layouts.clear()

    def pin(self, place: BlockIndex, y: int) -> None:
        """Scroll so that a block's top is at this height in the view."""
        self._anchor, self._anchor_y, self.at_end = place, y, False

    def scroll(self, distance: int) -> None:
        self.pin(self._anchor, self._anchor_y - distance)

    def seek(self, position: int) -> None:
        """Go to a position of the scroll bar."""
        number, rest = _locate(self._heights, position - MARGIN)
        heights = [block.height for block in self.blocks(number)]
        index, rest = _locate(heights, rest * sum(heights) // max(1, self._heights[number]))
        self.pin((number, index), -rest)

    def extent(self) -> tuple[int, int]:
        """The position and the maximum for the scroll bar."""
        if not self.in_view:
            return 0, 0
        (number, index), y, _ = self.in_view[0]
        above = sum(self._heights[:number]) + sum(b.height for b in self.blocks(number)[:index])
        position = max(0, MARGIN + above - y)
        most = sum(self._heights) + 2 * MARGIN - self.height
        return position, position if self.at_end else max(position + 1, most)

    def arrange(self, *, follow: bool) -> bool:
        """Lay out the blocks in view. Returns whether another call has more to do."""
        for entry in self._entries.values():
            if entry.stale:
                entry.refresh()
        if (self.at_end and follow) or not self._fill():
            self._anchor, self._anchor_y = (len(self.messages), 0), self.height - MARGIN
            self._fill()
        seen = {placed.place[0] for placed in self.in_view}
        for number in seen:
            self._heights[number] = sum(block.height for block in self.blocks(number))
        for number in list(self._entries)[:-CACHED_MESSAGES]:
            if number not in seen and self._entries[number].disposable:
                del self._entries[number]
        return any(entry.stale for entry in self._entries.values())

    def _fill(self) -> bool:
        """Place blocks around the anchor. Returns false if that leaves a gap at the bottom."""
        anchor, y = self._anchor, self._anchor_y
        for place in self.before(anchor):
            if y <= 0:
                break
            anchor, y = place, y - self.display(place).height
        y = min(y, MARGIN)
        self.in_view, self.at_end = [], False
        for place in self.after(anchor):
            if y >= self.height:
                break
            display = self.display(place)
            if y + display.height > 0:
                self.in_view.append(PlacedBlock(place, y, display))
            y += display.height
        else:
            self.at_end = y <= self.height - MARGIN
        if self.in_view:
            self._anchor, self._anchor_y, _ = self.in_view[0]
        return y >= self.height - MARGIN

    def _earlier_usage(self, number: int) -> list[Usage]:
        usages = []
        if self.messages[number].role == "assistant" and not self.messages[number].calls:
            for earlier in (self.messages[index] for index in range(number - 1, -1, -1)):
                if earlier.role == "user" or ends_turn(earlier):
                    break
                usages += [earlier.usage] if earlier.usage else []
        return usages


def _guess_height(message: Message) -> int:
    return 70 + (len(message.text) // 2 if message.role == "assistant" else 30)


def _locate(heights: list[int], position: int) -> tuple[int, int]:
    """The index of the item at a position in a stack of heights, and the offset into it."""
    tops = [0, *accumulate(heights[:-1])]
    index = max(0, bisect_right(tops, position) - 1)
    return index, position - tops[index]
