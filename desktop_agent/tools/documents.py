"""Word files, workbooks, charts and PDFs."""

import asyncio
import re
from typing import Literal

from desktop_agent.core.actions import Action
from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.libraries import CHARTS, TYPESETTING
from desktop_agent.documents.making.specs import (
    Cell,
    CellChart,
    Chart,
    ChartKind,
    Pages,
    PageSetup,
    WordEdit,
)
from desktop_agent.tools.making import Draft, document_tool

_WORKBOOKS = (".xlsx", ".xlsm")
_PAPERS = {"A4": (8.268, 11.693), "letter": (8.5, 11.0)}

tool = document_tool("documents")


@tool
async def make_document(
    draft: Draft,
    path: str,
    markdown: str,
    paper: Literal["A4", "letter"] = "A4",
    landscape: bool = False,
) -> Action:
    """Write a .docx or .pdf from Markdown, with tables and `![caption](picture.png)`. Line breaks
    are kept, and a line with `\\newpage` starts a page.
    """
    from desktop_agent.documents.making.markdown import picture_paths

    target = await draft.target(path, ".docx", ".pdf")
    if not markdown.strip():
        raise Problem("The document is empty.")
    pictures = await draft.pictures(await asyncio.to_thread(picture_paths, markdown), target)
    page = PageSetup(*sorted(_PAPERS[paper], reverse=landscape))
    if target.suffix.lower() == ".pdf":
        made = await draft.make("pdf:make", markdown, pictures, page, needs=[TYPESETTING])
    else:
        made = await draft.make("word:make", markdown, pictures, page)
    return await draft.saving(made, target)


@tool
async def edit_word(
    draft: Draft, path: str, edits: list[WordEdit], tracked: bool = True, save_as: str = ""
) -> Action:
    """Replace text in a .docx, add paragraphs, or comment. All else in it stays as it is.

    Args:
        tracked: As changes that the user can accept or reject in Word.
    """
    target = await draft.target(save_as or path, ".docx")
    made = await draft.make("word_edits:edit", await draft.read(path), edits, tracked)
    return await draft.saving(made, target)


@tool
async def set_cells(
    draft: Draft,
    path: str,
    rows: list[list[Cell]],
    at: str = "A1",
    sheet: str = "",
    formats: dict[str, str] | None = None,
) -> Action:
    """Set a block of cells in an .xlsx, making the workbook or sheet if need be. A string is always
    text, except dates like 2030-12-31; a formula is {"formula": "SUM(B2:B9)"}; null empties a cell.

    Args:
        formats: Number formats by range, like {"B2:B9": "#,##0.00"}.
    """
    target = await draft.target(path, *_WORKBOOKS)
    source = await (draft.read_if_there if target.suffix.lower() == ".xlsx" else draft.read)(path)
    made = await draft.make("workbook:set_cells", source, sheet, at, rows, formats or {})
    return await draft.saving(made, target, verb="Set cells in")


@tool
async def add_rows(
    draft: Draft,
    path: str,
    rows: list[list[Cell]],
    before: int = 0,
    sheet: str = "",
    in_totals: bool = True,
) -> Action:
    """Insert rows, from column A, styled like their neighbour. A cell that is null or left out gets
    the neighbour's formula, if it has one. References follow.

    Args:
        before: A row's number. By default they go at the end, above a last row of totals.
        in_totals: Widen the sums and charts that end next to them.
    """
    target, source = await draft.target(path, *_WORKBOOKS), await draft.read(path)
    made = await draft.make("workbook_lines:add_rows", source, sheet, rows, before, in_totals)
    return await draft.saving(made, target, verb="Add rows to")


@tool
async def add_column(
    draft: Draft, path: str, at: str, cells: list[Cell], in_totals: bool, sheet: str = ""
) -> Action:
    """Insert a column, styled like its neighbour. Those from there on move right, and references
    follow. Write formulas as for after the move.

    Args:
        at: Where the first of the cells, its heading, goes: like E1.
        in_totals: True for one more of its kind, such as a month: the sums and charts beside it
            take it in, and it gets its neighbour's totals. False for notes, shares or subtotals.
    """
    target, source = await draft.target(path, *_WORKBOOKS), await draft.read(path)
    made = await draft.make("workbook_lines:add_column", source, sheet, at, cells, in_totals)
    return await draft.saving(made, target, verb="Add a column to")


@tool
async def add_chart(
    draft: Draft,
    path: str,
    kind: ChartKind,
    labels: str,
    values: list[str],
    title: str = "",
    sheet: str = "",
    at: str = "",
    stacked: bool = False,
) -> Action:
    """Add a native chart of a sheet's cells to that sheet.

    Args:
        labels: A range without its heading, like A2:A7.
        values: Ranges as long as that, like ["B2:C7"]. Their headings name the series.
    """
    target, source = await draft.target(path, *_WORKBOOKS), await draft.read(path)
    chart = CellChart(kind, labels, tuple(values), title, stacked)
    made = await draft.make("workbook_charts:add_chart", source, sheet, chart, at)
    return await draft.saving(made, target, verb="Add a chart to")


@tool
async def make_chart(draft: Draft, path: str, chart: Chart) -> Action:
    """Draw a chart as a .png, for a document or your reply."""
    target = await draft.target(path, ".png")
    chart.check()
    return await draft.saving(await draft.make("chart_picture:draw", chart, needs=[CHARTS]), target)


@tool
async def combine_pdfs(draft: Draft, path: str, sources: list[Pages]) -> Action:
    """Write a PDF from pages of others: to merge, extract, reorder or rotate."""
    target = await draft.target(path, ".pdf")
    if not sources:
        raise Problem("Name a PDF at least to take pages from.")
    parts = [(await draft.read(pages.path), pages) for pages in sources]
    return await draft.saving(await draft.make("pdf_pages:combine", parts), target)


@tool
async def split_pdf(draft: Draft, path: str, ranges: tuple[str, ...] = ()) -> Action:
    """Write a PDF beside this one for each of its pages, or for each range, like ["1-3", "4-"]."""
    whole, source = await draft.target(path, ".pdf"), await draft.read(path)
    ranges = tuple(dict.fromkeys(re.sub(r"\s", "", each) for each in ranges))
    made = await draft.make("pdf_pages:split", source, ranges)
    digits = len(str(len(made.files)))
    names = ranges or [f"{number + 1:0{digits}}" for number in range(len(made.files))]
    return await draft.saving(made, *(whole.with_stem(f"{whole.stem} p{name}") for name in names))


@tool
async def fill_pdf(
    draft: Draft, path: str, fields: dict[str, str | bool], save_as: str = ""
) -> Action:
    """Fill in a PDF form, by the names of its fields. With no fields, it lists them."""
    target = await draft.target(save_as or path, ".pdf")
    made = await draft.make("pdf_pages:fill", await draft.read(path), fields)
    return await draft.saving(made, target, verb="Fill in")
