"""Compares workbooks. Rows and columns are paired first, so an insertion is one change."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from math import isclose

from desktop_agent.core.documents import Cell, CellEdit, Edit, PartEdit, Table, Verb
from desktop_agent.core.text import headline
from desktop_agent.documents.compare.same_rows import same_rows, shared_strings
from desktop_agent.documents.compare.text import paired
from desktop_agent.documents.notation import column_name, column_number
from desktop_agent.documents.structure.workbook import REFERENCE, Row, Sheet, Workbook

_Entry = tuple[int, Row, list[int]]  # a row's number, its cells, and the columns that stay

_SAMPLE = 40  # rows by which columns are recognised
_MOST_ROWS = 10_000  # changed ones of a sheet, that are compared
_BLANK = Cell("")
_RANGE = re.compile(
    r"""("[^"]*")|(?:('(?:[^']|'')+'|[\w.]+)!)?([$A-Z]+\d+(?::[$A-Z]+\d+)?(?![\w(]))"""
)


def workbook_edits(old: Workbook, new: Workbook) -> Iterator[Edit]:
    names = {name: name for name in old.sheets if name in new.sheets}
    for place, (name, sheet) in enumerate(old.sheets.items()):
        heir = "".join(list(new.sheets)[place : place + 1])
        if name in names:
            continue
        if heir and heir not in old.sheets and _top(sheet)[:1] == _top(new.sheets[heir])[:1]:
            names[name] = heir
            yield PartEdit("renamed", "sheet", heir, detail=name)
        else:
            yield PartEdit("removed", "sheet", name)
    strings = shared_strings(old), shared_strings(new)
    pairs = {
        was: _SheetPair(now, old.sheets[was], new.sheets[now], strings)
        for was, now in names.items()
    }
    for pair in pairs.values():
        yield from pair.edits(pairs)
    for name, sheet in new.sheets.items():
        if name not in names.values():
            yield PartEdit("added", "sheet", name)
            yield corner(name, sheet)


def corner(name: str, sheet: Sheet) -> Table:
    rows = _top(sheet)[:8]
    width = max((max(row) + 1 for row in rows), default=0)
    cells = ([row.get(x, _BLANK) for x in range(min(width, 6))] for row in rows)
    texts = tuple(tuple(headline(c.text or c.formula) for c in row) for row in cells)
    return Table(name, texts, sheet.height, width)


class _SheetPair:
    """One sheet as it was and as it is."""

    def __init__(
        self, name: str, old: Sheet, new: Sheet, strings: tuple[list[bytes], list[bytes]]
    ) -> None:
        self.name, self._sheets = name, (old, new)
        same = same_rows(old, new, strings)
        others = [sorted(old.spans.keys() - same), sorted(new.spans.keys() - same.values())]
        self._passed_over = others[1][_MOST_ROWS:] or others[0][_MOST_ROWS:]
        self._old, self._new = (
            {n: row for n in numbers[:_MOST_ROWS] if (row := sheet.row(n))}
            for sheet, numbers in zip((old, new), others, strict=True)
        )
        self._tops = _top(old), _top(new)
        self._heads = [max(top[:5], key=len, default={}) for top in self._tops]
        self._column_pairs = _pair_columns(self._tops, (self._old, self._new))
        self.columns = {a: b for a, b in self._column_pairs if a is not None and b is not None}

        def constants(entry: _Entry) -> list[str]:
            cells = (entry[1].get(x, _BLANK) for x in entry[2])
            return [cell.value for cell in cells if cell.value and not cell.formula]

        was, now = list(self.columns), list(self.columns.values())
        # A row can only have become one that lies between the same two unchanged rows.
        gaps: dict[int, tuple[list[_Entry], list[_Entry]]] = defaultdict(lambda: ([], []))
        sides = (self._old, list(same), was), (self._new, list(same.values()), now)
        for side, (rows, fixed, columns) in enumerate(sides):
            for n, row in rows.items():
                gaps[bisect(fixed, n)][side].append((n, row, columns))
        entries = (pair for gap in sorted(gaps) for pair in paired(*gaps[gap], constants))
        self._row_pairs = [(a and a[0], b and b[0]) for a, b in entries]
        if min(map(len, others)) > _MOST_ROWS:  # the last rows may have partners past the limit
            while self._row_pairs and not all(self._row_pairs[-1]):
                self._row_pairs.pop()
        self._changed = {a: b for a, b in self._row_pairs if a and b}
        self.rows = same | self._changed

    def edits(self, pairs: "dict[str, _SheetPair]") -> Iterator[Edit]:
        if self._sheets[0].hidden != self._sheets[1].hidden:
            state = "now hidden" if self._sheets[1].hidden else "no longer hidden"
            yield PartEdit("changed", "sheet", self.name, detail=state)
        verbs: tuple[Verb, Verb] = "removed", "added"
        for side, verb in enumerate(verbs):
            for x in (pair[side] for pair in self._column_pairs if pair[1 - side] is None):
                assert x is not None
                cells = [row[x].text for row in self._tops[side] if x in row]
                if cells or any(x in row for row in (self._old, self._new)[side].values()):
                    yield PartEdit(verb, "column", column_name(x), self.name, 1, _start(cells))
            numbers = [pair[side] or 0 for pair in self._row_pairs if pair[1 - side] is None]
            for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0]):
                first, *more = (number for _, number in run)
                cells = [c.text for c in (self._old, self._new)[side][first].values()]
                name = f"{first}–{more[-1]}" if more else str(first)
                yield PartEdit(verb, "row", name, self.name, len(more) + 1, _start(cells))
        if rest := self._passed_over:
            name, why = f"{rest[0]}–{rest[-1]}", "too many to compare one by one"
            yield PartEdit("changed", "row", name, self.name, len(rest), why)
        sources = {b: a for a, b in self.columns.items()}
        for a, b in self._changed.items():
            before, row = self._old[a], self._new[b]
            for x in sorted(sources.keys() & {*row, *(self.columns.get(x, -1) for x in before)}):
                was, now = before.get(sources[x], _BLANK), row.get(x, _BLANK)
                kept = self._moved(was.formula, pairs) == _plain(now.formula)
                if not kept or (not _same_value(was, now) and (now.value or not now.formula)):
                    unseen = was.text == now.text and not _same_value(was, now)  # by rounding
                    old, new = (was.value, now.value) if unseen else (was.text, now.text)
                    formulas = ("", "") if kept else (was.formula, now.formula)
                    place, label = f"{column_name(x)}{b}", self._label(row, x)
                    follows = kept and bool(now.formula)
                    yield CellEdit(
                        self.name, place, label, old[:300], new[:300], *formulas, follows
                    )

    def _label(self, row: Row, x: int) -> str:
        side = next((c.text for at, c in row.items() if at < x and not c.number), "")
        head = self._heads[1].get(x, _BLANK).text if row != self._heads[1] else ""
        return ", ".join(headline(text, 30) for text in (side, head) if text)

    def _moved(self, formula: str, pairs: "dict[str, _SheetPair]") -> str:
        """An old formula, with its references where their cells are now."""

        def move(found: re.Match[str]) -> str:
            sheet = (found[2] or "").strip("'").replace("''", "'")
            if found[1] or not (pair := pairs.get(sheet) if sheet else self):
                return found[0]

            def cell(ref: re.Match[str]) -> str:
                x, y = column_number(ref[2]), int(ref[4])
                return f"{column_name(pair.columns.get(x, x))}{pair.rows.get(y, y)}"

            return f"{pair.name}!" * bool(sheet) + REFERENCE.sub(cell, found[3])

        return formula and _plain(_RANGE.sub(move, formula.replace("$", "")))


def _pair_columns(
    tops: tuple[list[Row], list[Row]], changed: tuple[dict[int, Row], dict[int, Row]]
) -> list[tuple[int | None, int | None]]:
    sides = []
    for top, rows in zip(tops, changed, strict=True):
        width = max((max(row) + 1 for row in (*top, *rows.values())), default=0)
        own = [
            [c.value for row in top if (c := row.get(x)) and not c.formula] for x in range(width)
        ]
        sides.append(list(enumerate(own)))
    # Rows come and go as well, so a column is known by its heading above all.
    pairs = paired(sides[0], sides[1], lambda column: column[1][:1] * _SAMPLE + column[1][:3])
    return [(a and a[0], b and b[0]) for a, b in pairs]


def _top(sheet: Sheet) -> list[Row]:
    return list(filter(None, map(sheet.row, list(sheet.spans)[:_SAMPLE])))


def _same_value(old: Cell, new: Cell) -> bool:
    if old.number and new.number and old.value and new.value:
        return isclose(float(old.value), float(new.value), rel_tol=1e-14) and old.text == new.text
    return old.value == new.value


def _plain(formula: str) -> str:
    return formula.replace("$", "").replace("'", "")


def _start(texts: list[str]) -> str:
    return headline(" · ".join(filter(None, texts[:12])), 90)
