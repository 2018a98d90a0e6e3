"""Turns words with positions, from a PDF or a scan, into lines and tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from desktop_agent.documents.notation import row

# Distances are in heights of a line.
_CELL_GAP = 0.65
_WIDEST_SPACE = 2.5  # in justified text
_PROSE_WIDTH = 10
_COLUMN_JUMP = 8
_TABLE_GAP = 3
_AMOUNT = re.compile(r"\d[.,]\d\d\b")
_LIST_MARK = re.compile(r"[^\w\s]|o|\(?\w{1,3}\)|\w{1,3}\.|\d{1,2}(\.\d{1,2})+\.")


class Box(NamedTuple):
    """Some text and where it stands, measured from the top left."""

    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def area(self) -> float:
        return (self.right - self.left) * self.height

    @property
    def is_wide(self) -> bool:
        return self.right - self.left > _PROSE_WIDTH * self.height

    def holds(self, other: "Box") -> bool:
        """Whether the centre of the other lies in this."""
        centre = (other.left + other.right) / 2
        return self.left <= centre <= self.right and self.top <= other.middle <= self.bottom

    def gap_to(self, other: "Box") -> float:
        """The horizontal distance, which is negative where they overlap."""
        return max(other.left - self.right, self.left - other.right)


def joined(boxes: Sequence[Box]) -> Box:
    texts, lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(" ".join(texts), min(lefts), min(tops), max(rights), max(bottoms))


class Ruler:
    """Remembers the last table's columns, since its next part may leave one of them empty."""

    def __init__(self) -> None:
        self._spans: list[Box] = []

    def written(self, table: list[list[Box]]) -> list[str]:
        texts = [cell.text for cell in table[0]]
        if len(table) == 1 and len(texts) < 3 and not _AMOUNT.search(" ".join(texts[1:])):
            return [row(texts)] if texts[1:] else texts
        columns = _columns(table)
        hits = [[n for n, s in enumerate(self._spans) if s.gap_to(c.span) < 0] for c in columns]
        places = [own[0] for own in hits if len(own) == 1]
        if len(set(places)) < len(columns):
            places = list(range(len(columns)))
            if len(columns) > 2 and len(table) > 1:
                self._spans = [column.span for column in columns]
        cells = {place: column.cells for place, column in zip(places, columns, strict=True)}
        across = [cells.get(place, {}) for place in range(max(places) + 1)]
        return [row(column.get(n, "") for column in across) for n in range(len(table))]


def arrange(words: Iterable[Box], notes: Iterable[Box] = (), ruler: Ruler | None = None) -> str:
    """The text of a page, from its words in the order in which they were drawn.

    Columns of prose stay apart, and a table keeps its empty cells. Each of `notes` gets a line
    of its own, at its place. One `ruler` for all pages lets a table go on over them.
    """
    ruler = ruler or Ruler()
    blocks = _blocks([phrase for line in _lines(words) for phrase in _phrases(line)])
    placed: list[list[Box]] = [[] for _ in blocks]
    for note in notes:
        distances = [
            min((max(note.gap_to(box), 0) + abs(note.top - box.top) for box in block), default=0)
            for block in blocks
        ]
        placed[distances.index(min(distances))].append(note)
    lines = []
    for block, own in zip(blocks, placed, strict=True):
        rows = _rows(block)
        texts = [text for table in _tables(rows) for text in ruler.written(table)]
        found = [(cells[0].top, text) for cells, text in zip(rows, texts, strict=True)]
        for note in sorted(own, key=lambda note: note.top):
            found.insert(sum(top <= note.top for top, _ in found), (note.top, note.text))
        lines += [text for _, text in found]
    return "\n".join(lines)


def _level(a: Box, b: Box) -> bool:
    """Whether two boxes are on one line."""
    shared = min(a.bottom, b.bottom) - max(a.top, b.top)
    low, high = sorted((a.bottom - a.top, b.bottom - b.top))
    return shared >= low / 2 and high <= 3 * low


def _lines(words: Iterable[Box]) -> Iterator[list[Box]]:
    line: list[Box] = []
    for word in words:
        if line and not _level(line[-1], word):
            yield line
            line = []
        line.append(word)
    if line:
        yield line


def _phrases(line: list[Box]) -> Iterator[Box]:
    """Join a line's words, except across the gaps between cells."""
    gaps = [a.gap_to(b) / (max(a.height, b.height) or 1) for a, b in pairwise(line)]
    spaces = [gap for gap in gaps if gap < _WIDEST_SPACE]
    justified = len(spaces) > 1 and sum(word.text[0].islower() for word in line) > len(line) / 2
    widest = max(_CELL_GAP, 1.3 * min(spaces) if justified else 0)
    start = 0
    for end, gap in enumerate(gaps, 1):
        is_item = end == 1 and gap < _WIDEST_SPACE and _LIST_MARK.fullmatch(line[0].text)
        after_sentence = justified and line[end - 1].text[-1] in ".,:?!" and gap < 3 * widest
        if gap > widest and not (is_item or after_sentence):
            yield joined(line[start:end])
            start = end
    yield joined(line[start:])


def _is_prose(boxes: Sequence[Box]) -> bool:
    stacked = sum(a.is_wide and 0 < b.top - a.top < 1.8 * a.height for a, b in pairwise(boxes))
    return stacked >= max(2, len(boxes) / 2)


def _blocks(phrases: list[Box]) -> list[list[Box]]:
    """Split where the text goes back up the page for a new column, and not just for a cell."""
    ups = [n for n, (a, b) in enumerate(pairwise(phrases), 1) if b.middle < a.top]
    blocks: list[list[Box]] = [[]]
    for start, end in pairwise([0, *ups, len(phrases)]):
        run, block = phrases[start:end], blocks[-1]
        bottom = max((box.bottom for box in run), default=0)
        if beside := [box for box in block if run[0].top < box.middle < bottom]:
            last = block[-1]
            if last.top - run[0].top > _COLUMN_JUMP * last.height:
                apart = _is_prose(run) or _is_prose(beside) or (last.is_wide and run[0].is_wide)
            else:
                apart = _is_prose(beside) and _is_prose([b for b in run if b.top < last.bottom])
            if apart:
                blocks.append([])
        blocks[-1] += run
    return blocks


def _rows(block: list[Box]) -> list[list[Box]]:
    rows = []
    for line in _lines(sorted(block, key=lambda box: box.middle)):
        cells: list[Box] = []
        for box in sorted(line, key=lambda box: box.left):
            near = cells and cells[-1].gap_to(box) < _CELL_GAP * box.height
            cells.append(joined([cells.pop(), box]) if near else box)
        rows.append(cells)
    return rows


def _tables(rows: list[list[Box]]) -> Iterator[list[list[Box]]]:
    """Group the rows that share columns. A line of prose is a group of its own."""
    table: list[list[Box]] = []
    widest: list[Box] = []
    for cells in rows:
        first = cells[0]
        fits = len(cells) > 1 or sum(first.gap_to(cell) < 0 for cell in widest) < 2
        if table and not (
            len(widest) > 1 and fits and first.top - table[-1][0].bottom < _TABLE_GAP * first.height
        ):
            yield table
            table, widest = [], []
        table.append(cells)
        widest = max(widest, cells, key=len)
    if table:
        yield table


class _Column(NamedTuple):
    span: Box
    cells: dict[int, str]  # by row


def _columns(table: list[list[Box]]) -> list[_Column]:
    """The fullest rows set the columns, so that a cell which spans two does not join them."""
    columns: list[_Column] = []
    for number, cells in sorted(enumerate(table), key=lambda item: -len(item[1])):
        for cell in cells:
            hits = [n for n, column in enumerate(columns) if column.span.gap_to(cell) < 0]
            if not (free := [n for n in hits if number not in columns[n].cells]):
                columns.append(_Column(cell._replace(text=""), {number: cell.text}))
                columns.sort(key=lambda column: column.span.left)
                continue
            span, texts = columns[free[0]]
            texts[number] = cell.text
            if len(hits) == 1:
                columns[free[0]] = _Column(joined([span, cell])._replace(text=""), texts)
    # A heading on the left of its column may not overlap the numbers on the right of it.
    merged = columns[:1]
    for column in columns[1:]:
        heading = merged[-1].cells
        if heading.keys() == {0} and 0 not in column.cells:
            merged[-1] = _Column(joined([merged[-1].span, column.span]), heading | column.cells)
        else:
            merged.append(column)
    return merged
