"""Loads the sheets of a workbook, or a CSV file, into SQLite."""

import csv
import io
import math
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted
from desktop_agent.documents import readers
from desktop_agent.documents.notation import column_name
from desktop_agent.documents.readers import File, stored_values, xlsx
from desktop_agent.documents.readers.sheets import MAX_CELLS
from desktop_agent.documents.readers.stored_values import as_text
from desktop_agent.documents.tables import WORKBOOKS, columns

FIRST = "data"  # the name of a CSV file's table, and a second name of a workbook's first
MAX_COLUMNS = 1000
_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|totale|sum|summe|gesamt|合计|合計|итого)\W*")
_UNIT = re.compile(r"\D{1,10}")
_YEAR = re.compile(r"(19|20)\d\d")

Row = tuple[int, list[Any]]  # with its number in the file


@dataclass
class Database:
    connection: sqlite3.Connection
    schema: list[str] = field(default_factory=list)  # a line for each table
    notes: list[str] = field(default_factory=list)  # on what could make an answer wrong


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def load(file: File) -> Database:
    database = Database(sqlite3.connect(":memory:"))
    with readers.unwrapped(file) as real:
        sheets = _sheets(real, database) if real.suffix in WORKBOOKS else _delimited(real, database)
        names = []
        for name, cells, mark in sheets:
            if rows := [(n, row) for n, row in enumerate(cells, 1) if row.count("") < len(row)]:
                names.append(name)
                _add(database, name, rows, mark)
    if not names:
        raise Problem(f"{file.name} holds no table.")
    view = f"CREATE VIEW IF NOT EXISTS {FIRST} AS SELECT * FROM {quoted(names[0])}"
    database.connection.execute(view)
    return database


def _sheets(file: File, database: Database) -> Iterator[tuple[str, list[list[Any]], str]]:
    with ExitStack() as stack:
        if file.suffix == ".xlsx":
            saved, file = file, stack.enter_context(xlsx.calculated(file))
            if file is saved and xlsx.lacks_results(file):
                database.notes.append("Its formulas could not be computed, and read as NULL or 0.")
        book = stack.enter_context(stored_values.opened(file))
        for name in book.sheet_names:
            yield name, stored_values.values(file, book, name), ""


def _delimited(file: File, database: Database) -> Iterator[tuple[str, list[list[Any]], str]]:
    if not readers.is_plain(file.suffix):
        raise Problem(f"{file.name} is not a spreadsheet or CSV file.")
    decoded = file.decoded()
    database.notes += filter(None, [decoded.doubt])
    csv.field_size_limit(readers.MAX_TEXT_BYTES)

    def rows(delimiter: str) -> Iterator[list[str]]:
        lines = io.StringIO(decoded.text.removesuffix("\x1a"), newline=None)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def fit(delimiter: str) -> int:
        """How many of the first rows have the same number of cells, above one."""
        widths = Counter(len(row) for row in islice(rows(delimiter), 50) if row[1:])
        return max(widths.values(), default=0)

    delimiter = max("\t;,|", key=fit)
    if not fit(delimiter):  # one column
        delimiter = ","
    yield FIRST, list(rows(delimiter)), "." if delimiter == "," else ""


def _add(database: Database, table: str, rows: list[Row], mark: str) -> None:
    names, rows, notes = _split_header(rows)
    if len(names) > MAX_COLUMNS or len(names) * len(rows) > MAX_CELLS:
        raise Problem(f"{table} has more than {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")
    rows, totals = _without_total(rows)
    cells = list(zip_longest(*(row for _, row in rows), fillvalue=""))
    cells += [("",) * len(rows)] * (len(names) - len(cells))
    if proven := columns.decimal_marks(chain.from_iterable(row for _, row in rows[:200])):
        mark = proven.pop() if len(proven) == 1 else ""
    typed: dict[str, columns.Column] = {}
    taken = {"rowid"}
    for at, (heading, values) in enumerate(zip(names, cells, strict=True)):
        if heading or any(value != "" for value in values):
            name = heading or column_name(at)
            while name.lower() in taken:
                name += f"_{column_name(at)}"
            taken.add(name.lower())
            typed[name] = columns.typed(values, mark)
    kinds = ", ".join(
        f"{quoted(n)} {'REAL' if c.kind == 'number' else 'TEXT'}" for n, c in typed.items()
    )
    database.connection.execute(f"CREATE TABLE {quoted(table)} ({kinds})")
    database.connection.executemany(
        f"INSERT INTO {quoted(table)} (rowid, {', '.join(map(quoted, typed))})"
        f" VALUES (?{', ?' * len(typed)})",
        zip((number for number, _ in rows), *(c.values for c in typed.values()), strict=True),
    )
    described = ", ".join(f"{quoted(name)} {column.kind}" for name, column in typed.items())
    database.schema.append(f"{quoted(table)} ({counted(len(rows), 'row')}): {described}")
    notes += totals + [f"{quoted(name)} {c.note}" for name, c in typed.items() if c.note]
    database.notes += (f"In {quoted(table)}, {note}." for note in notes)


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row], list[str]]:
    """Find the columns' names, the rows below them, and a note on the rows above."""
    counts = [sum(as_text(cell).strip() != "" for cell in row) for _, row in rows[:30]]
    at = next((n for n, count in enumerate(counts) if count > max(counts) / 2), 0)
    names = [" ".join(as_text(cell).split()) for cell in rows[at][1]]
    notes = [f"what stands above row {rows[at][0]} is left out as a title"] if at else []
    if any(columns.is_number(name) and not _YEAR.fullmatch(name) for name in names):
        names, at = [], at - 1
        notes.append("no row of headings was found")
    body = [row for row in rows[at + 1 :] if row[1] != rows[at][1] or not names]
    if names and body[1:] and _holds_units(body[0][1], body[1][1]):
        number, units = body.pop(0)
        notes.append(f"row {number} is left out as units: {' | '.join(map(as_text, units))}")
    width = max(len(row) for _, row in rows[max(at, 0) :])
    return names + [""] * (width - len(names)), body, notes


def _holds_units(row: list[Any], below: list[Any]) -> bool:
    """Whether a row has only short words, and those only above numbers."""
    filled = [(as_text(cell), b) for cell, b in zip_longest(row, below, fillvalue="") if cell != ""]
    return all(columns.is_number(b) and _UNIT.fullmatch(cell) for cell, b in filled)


def _without_total(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Leave out a last row of totals, which a sum would count twice, and name any like it."""
    labelled = [
        number
        for number, row in rows
        if any(type(cell) is str and len(cell) < 16 and _TOTAL.fullmatch(cell) for cell in row[:3])
    ]
    if labelled and labelled == [rows[-1][0]] and _adds_up(rows):
        return rows[:-1], [f"the totals in row {labelled[0]} are left out"]
    listed = ", ".join(map(str, labelled[:20]))
    return rows, [f"these rowids may be totals, which a sum must leave out: {listed}"] * bool(
        listed
    )


def _adds_up(rows: list[Row]) -> bool:
    for cells in zip_longest(*(row for _, row in rows), fillvalue=""):
        kind, values, _ = columns.typed(cells, ".")
        if (
            kind == "number"
            and values[-1]
            and math.isclose(sum(filter(None, values)), 2 * values[-1])
        ):
            return True
    return False
