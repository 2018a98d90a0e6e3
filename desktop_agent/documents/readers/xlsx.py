"""Reads XLSX and XLSB: each sheet's cells, and what lies over them."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.documents import extras, readers
from desktop_agent.documents.notation import column_name, unread
from desktop_agent.documents.readers import File, Reading, package, stored_values
from desktop_agent.documents.readers.drawings import shape_text
from desktop_agent.documents.readers.markup import attribute, child, local_name, parse
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.sheets import Sheet, printed, tabulate
from desktop_agent.documents.readers.xlsx_cells import Cells, rich_text

MAX_FORMATTED_BYTES = 8_000_000  # of a sheet's XML: about 200,000 cells
_LARGE = "[This large sheet has its values as stored: formatting, links and printed headers are"
_LARGE += " unread, unless formulas are asked for.]"
_BINARY = "[Values are as stored: formatting, links, formulas, comments and drawings are unread.]"
_RESULT = re.compile(rb"</f>(</c>|<v>[^<]+)?")


def read(file: File) -> Reading:
    with ExitStack() as stack:
        file = stack.enter_context(calculated(file))
        top = stack.enter_context(package.opened(file))
        (book,) = top.related("officeDocument") or [top.at("xl/workbook.xml")]
        cells = Cells(book)
        stored = cache(lambda: stack.enter_context(stored_values.opened(file)))

        def sheets() -> Iterator[Sheet]:
            for entry in book.root.iterfind("{*}sheets/*"):
                name, hidden = entry.get("name"), entry.get("state", "visible") != "visible"
                if not (part := book.follow(attribute(entry, "id"))):
                    yield Sheet(name, hidden, (), [unread("missing from the file")])
                elif part.size <= MAX_FORMATTED_BYTES or file.details:
                    yield Sheet(name, hidden, cells.rows(part), _remarks(part))
                else:
                    rows = stored_values.rows(file, stored(), name)
                    yield Sheet(name, hidden, rows, _over_cells(part), _LARGE)

        return (yield from tabulate(file, sheets()))


def read_binary(file: File) -> Reading:
    with stored_values.opened(file) as book:
        sheets = (
            Sheet(
                s.name,
                s.visible != type(s.visible).Visible,
                stored_values.rows(file, book, s.name),
                (),
                _BINARY,
            )
            for s in book.sheets_metadata
        )
        return (yield from tabulate(file, sheets))


@contextmanager
def calculated(file: File) -> Iterator[File]:
    """Give the workbook with the results of its formulas, which a script may have left out."""
    data = b""
    if lacks_results(file):
        from desktop_agent.documents.making.libraries import DOCUMENTS

        with suppress(Problem):  # then its formulas read as not computed
            extras.use(DOCUMENTS)
            data = _recalculated(Path(file.path).read_bytes())
    if data:
        with readers.in_scratch(file, data) as copy:
            yield copy
    else:
        yield file


def lacks_results(file: File) -> bool:
    """Whether a result is missing, or all are the zeros that some libraries write."""
    with package.opened(file) as top:
        book = top.at("xl/workbook.xml")
        results = {r for sheet in book.related("worksheet") for r in _RESULT.findall(sheet.data)}
        # An empty result may be a true one, unless the workbook asks to be calculated.
        asks = bool(results and attribute(child(book.root, "calcPr"), "fullCalcOnLoad"))
    return b"</c>" in results or (asks and (b"" in results or results == {b"<v>0"}))


def _recalculated(data: bytes) -> bytes:
    import formualizer

    try:
        return bytes(formualizer.recalculate_xlsx_bytes(data)["bytes"])
    except Exception as error:  # it refuses workbooks that it cannot keep whole
        raise Problem(str(error)) from None


def _remarks(sheet: Part) -> Iterator[str]:
    yield from _over_cells(sheet)
    for margin in sheet.root.iterfind("{*}headerFooter/*"):
        yield printed(local_name(margin)[-6:].lower(), margin.text or "")
    for found in sheet.root.iter("{*}oleObject", "{*}sparkline"):
        yield unread(
            "embedded object" if local_name(found) == "oleObject" else "small chart in a cell"
        )


def _over_cells(sheet: Part) -> Iterator[str]:
    for drawing in sheet.related("drawing"):
        for anchor in drawing.root:
            if text := shape_text(anchor, drawing).strip():
                column, row = (
                    anchor.findtext(f".//{{*}}from/{{*}}{tag}") for tag in ("col", "row")
                )
                place = f"At {column_name(int(column))}{int(row) + 1}" if row else "On the sheet"
                yield f"{place}: {text}"
    for comments in sheet.related("comments"):  # which also hold a copy of each threaded one
        for comment in comments.root.iter("{*}comment"):
            yield f"Comment on {comment.get('ref')}: {' '.join(rich_text(comment[0]).split())}"
    for controls in sheet.related("vmlDrawing"):
        with suppress(SyntaxError):  # Excel leaves some of these malformed
            for shape in parse(controls.data).iter("{*}shape"):
                kind = attribute(child(shape, "ClientData"), "ObjectType")
                label = "".join(text for box in shape.iter("{*}textbox") for text in box.itertext())
                ticked = shape.findtext("{*}ClientData/{*}Checked", "").strip() == "1"
                if kind not in ("", "Note", "Pict"):
                    yield f"{kind}{' (ticked)' * ticked}: {' '.join(label.split())}"
