"""Makes room for new rows or a column in a workbook's XML, and moves all that refers to cells.

openpyxl refuses this for a sheet with a table, notes, sparklines or page breaks, as most have.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils import get_column_letter
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.patches.packages import TYPES, package_of, parts_of
from desktop_agent.documents.making.workbook_references import LAST_COLUMN, Shift

_FORMULAS = ("f", "formula", "formula1", "formula2", "calculatedColumnFormula", "totalsRowFormula")
_INHERITED = ("conditionalFormatting", "dataValidation")  # from the line before, as in Excel
_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True)


def with_room(workbook: bytes, shift: Shift, headings: Mapping[int, object]) -> bytes:
    """`headings` has a new column's cells by row, since a table must know its columns' names."""
    package = _Package(parts_of(workbook), shift)
    package.make_room(headings)
    return package_of(package.parts)


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _all(root: Any, *names: str) -> list[Any]:
    return list(root.iter(*(f"{{*}}{name}" for name in names)))


class _Package:
    def __init__(self, parts: dict[str, bytes], shift: Shift) -> None:
        self.parts = parts
        self.shift = shift

    def make_room(self, headings: Mapping[int, object]) -> None:
        (book,) = self._related("", "officeDocument").values()
        paths, root = self._related(book, "worksheet"), etree.fromstring(self.parts[book], _PARSER)
        sheets = {
            sheet.get("name"): paths[key]
            for sheet in _all(root, "sheet")
            for name, key in sheet.items()
            if name.endswith("}id") and key in paths
        }
        own = sheets[self.shift.sheet]
        for table in self._each(own, "table"):
            self._table(table, headings)
        # The first pass only learns whether a range ends where the new lines start.
        for formula in _all(etree.fromstring(self.parts[own], _PARSER), "f"):
            if _name(cell := formula.getparent()) == "c" and cell.get("r"):
                line = self.shift.bounds(cell.get("r"))[0]
                self.shift.formula(formula.text or "", self.shift.sheet, line)
        for title, path in sheets.items():
            with self._editing(path) as sheet:
                self._formulas(sheet, title)
                if path == own:
                    self._cells(sheet)
                    self._ranges(sheet)
            for table in self._each(path, "table"):
                self._formulas(table, title)
        self._attachments(own)
        self._charts()
        self._workbook(book)

    def _related(self, part: str, *kinds: str) -> dict[str, str]:
        """The paths of a part's relations of these kinds, by their ids."""
        folder, name = posixpath.split(part)
        listing = self.parts.get(posixpath.join(folder, "_rels", f"{name}.rels"), b"<none/>")
        found = {
            each.get("Id", ""): posixpath.join(f"/{folder}", each.get("Target", ""))
            for each in etree.fromstring(listing, _PARSER)
            if each.get("Type", "").rpartition("/")[2] in kinds
        }
        paths = {key: posixpath.normpath(path).lstrip("/") for key, path in found.items()}
        return {key: path for key, path in paths.items() if path in self.parts}

    @contextmanager
    def _editing(self, path: str) -> Iterator[Any]:
        """A part's XML. It keeps its bytes unless that changes."""
        root = etree.fromstring(self.parts[path], _PARSER)
        before = etree.tostring(root)
        yield root
        if etree.tostring(root) != before:
            self.parts[path] = etree.tostring(root, encoding="UTF-8", standalone=True)

    def _each(self, part: str, *kinds: str) -> Iterator[Any]:
        for path in self._related(part, *kinds).values():
            with self._editing(path) as root:
                yield root

    def _formulas(self, root: Any, home: str) -> None:
        shift, shared = self.shift, dict[str, Translator]()
        changes, groups = list[tuple[Any, str]](), set()
        for formula in _all(root, *_FORMULAS):
            text, group = formula.text or "", formula.get("si")
            place = formula.getparent().get("r") if _name(formula.getparent()) == "c" else ""
            if group and text:
                shared[group] = Translator(f"={text}", place)
            elif group in shared:
                text = shared[group].translate_formula(place)[1:]
            new = shift.formula(text, home, shift.bounds(place)[0] if place else 0)
            changes.append((formula, new))
            if group and (new != text or home == shift.sheet):
                groups.add(group)
        for formula, new in changes:
            if formula.get("si") in groups:  # its cells may no longer be copies of one another
                for name in ("t", "si", "ref"):
                    formula.attrib.pop(name, None)
            if new and not formula.get("si"):
                formula.text = new
        for link in _all(root, "hyperlink"):
            if link.get("location") and not any(name.endswith("}id") for name in link.attrib):
                link.set("location", shift.formula(link.get("location"), home))

    def _cells(self, sheet: Any) -> None:
        shift, row = self.shift, 0
        for line in _all(sheet, "sheetData")[0].iterchildren("{*}row"):
            row, column = int(line.get("r", row + 1)), 0
            line.attrib.pop("spans", None)
            line.set("r", str(shift.moved(row) if shift.of_rows else row))
            for cell in line.iterchildren("{*}c"):
                column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
                cell.set("r", shift.cells(f"{get_column_letter(column)}{row}"))
        for span in () if shift.of_rows else _all(sheet, "cols"):
            for columns in span:
                for end in ("min", "max"):
                    columns.set(end, str(min(shift.moved(int(columns.get(end))), LAST_COLUMN)))
        for breaks in _all(sheet, "rowBreaks" if shift.of_rows else "colBreaks"):
            for each in breaks:
                each.set("id", str(shift.moved(int(each.get("id", 0)))))
        split = "ySplit" if shift.of_rows else "xSplit"
        for pane in _all(sheet, "pane"):
            frozen = int(float(pane.get(split, 0))) if "frozen" in pane.get("state", "") else 0
            if frozen >= shift.first:
                pane.set(split, str(frozen + shift.count))
                pane.set("topLeftCell", shift.cells(pane.get("topLeftCell", "A1")))

    def _ranges(self, root: Any, grow: bool = False) -> None:
        """Every range that a sheet or table names outside a formula."""
        shift = self.shift
        alike = shift.of_rows or shift.totals == "join"
        for element in root.xpath("descendant-or-self::*[@ref or @sqref]"):
            kind = _name(element)
            low, high = shift.bounds(element.get("ref", ""))
            if low < shift.first <= high and kind in ("f", "location"):
                what = "an array formula" if kind == "f" else "a pivot table"
                raise Problem(f"That would cut through {what}, at {element.get('ref')}.")
            for column in element if kind == "autoFilter" and not shift.of_rows else ():
                if number := column.get("colId"):
                    column.set("colId", str(shift.moved(low + int(number)) - shift.moved(low)))
            grows = (kind in _INHERITED and alike) or (kind in ("table", "autoFilter") and grow)
            for name in ("ref", "sqref", "r1", "r2") if kind != "selection" else ():
                if name in element.attrib:
                    element.set(name, shift.cells(element.get(name), grows))
        for element in _all(root, "sqref"):
            grows = alike and _name(element.getparent()) in _INHERITED
            element.text = shift.cells(element.text or "", grows)
        self._anchors(root)

    def _anchors(self, root: Any) -> None:
        """A picture, chart or button moves with its top left corner, and keeps its size."""
        for corner in _all(root, "from"):
            marks = _all(corner.getparent(), "row" if self.shift.of_rows else "col")
            if marks and int(marks[0].text) + 1 >= self.shift.first:
                for mark in marks:
                    mark.text = str(int(mark.text) + self.shift.count)

    def _table(self, table: Any, headings: Mapping[int, object]) -> None:
        """A table that ends just before the new lines grows, as when a person types there."""
        shift, (low, high) = self.shift, self.shift.bounds(table.get("ref"))
        if shift.of_rows:
            self._ranges(table, table.get("totalsRowCount", "0") == "0" or shift.first <= high)
            return
        columns, top = _all(table, "tableColumn"), range_boundaries(table.get("ref"))[1] or 1
        names, heading = [each.get("name").casefold() for each in columns], headings.get(top)
        if table.get("headerRowCount") == "0":
            heading = next(n for at in range(1, LAST_COLUMN) if (n := f"column{at}") not in names)
        fits = isinstance(heading, str) and heading.casefold() not in ("", *names)
        if low < shift.first <= high and not fits:
            raise Problem(
                f"The column would be inside the table {table.get('displayName')}, so it needs "
                f"a heading in row {top}: a text that no other column has."
            )
        if fits := fits and low < shift.first <= high + 1:
            self._table_column(table, columns[shift.first - low - 1], str(heading))
        self._ranges(table, fits)

    def _table_column(self, table: Any, neighbour: Any, heading: str) -> None:
        new, holder = deepcopy(neighbour), neighbour.getparent()
        new.clear()
        new.set("id", str(max(int(column.get("id")) for column in holder) + 1))
        new.set("name", heading.replace("\n", "_x000a_"))
        function = neighbour.get("totalsRowFunction", "custom")
        if self.shift.totals == "join" and function != "custom":
            new.set("totalsRowFunction", function)
        neighbour.addnext(new)
        holder.set("count", str(len(holder)))
        old, name = (re.sub(r"[\[\]#']", r"'\g<0>", n) for n in (neighbour.get("name"), heading))
        self.shift.renamed[table.get("displayName")] = (old, name)

    def _attachments(self, sheet: str) -> None:
        shift = self.shift
        for root in self._each(sheet, "comments", "threadedComment", "drawing"):
            self._ranges(root)
        for pivot in self._each(sheet, "pivotTable"):
            self._ranges(_all(pivot, "location")[0])
        for control in self._each(sheet, "ctrlProp"):
            for name in {"fmlaLink", "fmlaRange"} & set(control.attrib):
                control.set(name, shift.formula(control.get(name), shift.sheet))
        for path in self._related(sheet, "vmlDrawing").values():  # often no well-formed XML
            text = self.parts[path].decode("latin-1")
            text = re.sub(r"(?s)<\w+:ClientData\b.*?</\w+:ClientData>", self._old_shape, text)
            self.parts[path] = text.encode("latin-1")

    def _old_shape(self, found: re.Match[str]) -> str:
        """A note's box or a button. These count from 0."""
        shift, text = self.shift, found[0]
        cell = re.search(rf":{'Row' if shift.of_rows else 'Column'}>(\d+)<", text)
        if cell:
            text = (
                f"{text[: cell.start(1)]}{shift.moved(int(cell[1]) + 1) - 1}{text[cell.end(1) :]}"
            )
        if anchor := re.search(r":Anchor>([\d\s,]+)<", text):
            numbers, at = list(map(int, anchor[1].split(","))), 2 * shift.of_rows
            if (int(cell[1]) if cell else numbers[at]) + 1 >= shift.first:
                numbers[at::4] = [number + shift.count for number in numbers[at::4]]
                text = text.replace(anchor[1], ", ".join(map(str, numbers)), 1)
        linked = r"(:Fmla(?:Link|Range)>)([^<]+)(?=</)"
        return re.sub(linked, lambda each: each[1] + shift.formula(each[2], shift.sheet), text)

    def _charts(self) -> None:
        for path in [path for path in self.parts if re.search(r"charts/chart[^/]*\.xml$", path)]:
            with self._editing(path) as chart:
                for cells in _all(chart, "f"):
                    old, cells.text = cells.text, self.shift.formula(cells.text or "")
                    if _size(old or "") != _size(cells.text):  # the program fills these in again
                        for cache in _all(cells.getparent(), "numCache", "strCache"):
                            cache.getparent().remove(cache)

    def _workbook(self, book: str) -> None:
        shift = self.shift
        with self._editing(book) as root:
            for name in _all(root, "definedName"):
                own, plain = name.get("name"), shift.totals
                if own.startswith("_xlnm."):  # the area to print takes in any new line
                    shift.totals = "join" if own == "_xlnm.Print_Area" else "unasked"
                name.text, shift.totals = shift.formula(name.text or ""), plain
        for cache in self._each(book, "pivotCacheDefinition"):
            for source in _all(cache, "worksheetSource"):
                if source.get("sheet") == shift.sheet and source.get("ref"):
                    source.set("ref", shift.cells(source.get("ref"), shift.of_rows))
        # The order of calculation, which Excel works out again.
        for key, path in self._related(book, "calcChain").items():
            folder, file = posixpath.split(book)
            del self.parts[path]
            for listing in (TYPES, f"{folder}/_rels/{file}.rels"):
                with self._editing(listing) as root:
                    for entry in root.xpath("*[@Id=$key or @PartName=$at]", key=key, at=f"/{path}"):
                        root.remove(entry)


def _size(reference: str) -> tuple[int, int] | None:
    try:
        left, top, right, bottom = range_boundaries(reference.rpartition("!")[2])
    except ValueError:
        return None
    return (right or 0) - (left or 0), (bottom or 0) - (top or 0)
