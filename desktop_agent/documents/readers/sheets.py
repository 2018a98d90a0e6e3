"""What the readers of spreadsheets share: every sheet, as numbered rows."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import row, unread
from desktop_agent.documents.readers import MAX_TEXT_BYTES, File, Reading, too_large
from desktop_agent.documents.readers.text import table_header

MAX_CELLS = 10_000_000
Rows = Iterable[tuple[int, list[str]]]  # each with its number
_PAGE_CODE = re.compile(r'&(?:"[^"]*"|K\w{6}|\d+|[A-Z&])')
_PAGE_FIELDS = {"&G": unread("picture"), "&&": "&"}


class Sheet(NamedTuple):
    name: str
    hidden: bool
    rows: Rows
    remarks: Iterable[str]  # on what lies over the cells, such as comments and charts
    note: str = ""  # on how the rows are to be read


def printed(margin: str, code: str) -> str:
    """The remark for a "header" or "footer", without the codes for fonts and page numbers."""
    text = _PAGE_CODE.sub(lambda found: _PAGE_FIELDS.get(found[0], " "), code)
    return text.strip() and f"Printed {margin}: {' '.join(text.split())}"


def with_formula(shown: str, formula: str) -> str:
    """A cell's text with its formula, which starts with `=`."""
    return f"{shown} {{{formula}}}".strip()


def tabulate(file: File, sheets: Iterable[Sheet]) -> Reading:
    """Turn sheets into sections of numbered rows, within the limits of size."""
    sections = []
    size = count = 0
    for name, hidden, rows, remarks, note in sheets:
        lines = []
        for seen, (number, cells) in enumerate(rows):
            if seen % 1000 == 0:
                yield Progress(f"Sheet {name}, row {number:,}")
            if (count := count + len(cells)) > MAX_CELLS:
                raise Problem(f"{file.name} has more than {MAX_CELLS:,} cells, too many to read.")
            if line := row(cells):
                lines.append(f"{number}: {line}")
            if (size := size + len(line)) > MAX_TEXT_BYTES:
                raise too_large(file, MAX_TEXT_BYTES)
        label = f"{'hidden ' * hidden}sheet {name}"
        header = table_header(lines)
        text = "\n".join(filter(None, [note, *lines, *map(str.strip, remarks)]))
        sections.append(Section(text, label, header=header))
    return Content(sections)
