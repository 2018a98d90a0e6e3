"""What the readers of spreadsheets share: every sheet, as numbered rows."""

from collections.abc import Generator, Iterable
from typing import NamedTuple

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers import MAX_TEXT_BYTES, File, too_large
from desktop_agent.documents.readers.markup import row
from desktop_agent.documents.readers.text import table_header

MAX_CELLS = 10_000_000
Rows = Iterable[tuple[int, list[str]]]  # each with its number
SheetReading = Generator[Progress, None, Content]


class Sheet(NamedTuple):
    name: str
    hidden: bool
    rows: Rows
    remarks: Iterable[tuple[str, str]]  # "Comment on B2" or "Text box", and its text


def tabulate(file: File, sheets: Iterable[Sheet]) -> SheetReading:
    """Turn sheets into sections of numbered rows, within the limits of size."""
    sections = []
    size = count = 0
    for name, hidden, rows, remarks in sheets:
        lines = []
        for seen, (number, cells) in enumerate(rows):
            if seen % 1000 == 0:
                yield Progress(f"Sheet {name}, row {number:,}")
            if (count := count + len(cells)) > MAX_CELLS:
                raise Problem(f"{file.name} has more than {MAX_CELLS:,} cells, too many to read.")
            if (size := size + sum(map(len, cells))) > MAX_TEXT_BYTES:
                raise too_large(file, MAX_TEXT_BYTES)
            if line := row(cells):
                lines.append(f"{number}: {line}")
        label = f"{'hidden ' * hidden}sheet {name}"
        header = table_header(lines)
        lines += (f"{what}: {row([text])}" for what, text in remarks if text.strip())
        sections.append(Section("\n".join(lines), label, header=header))
    return Content(sections)
