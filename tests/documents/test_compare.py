"""Two versions of a document are compared by what they mean, and told in words."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from typing import Any
from zipfile import ZipFile

import docx
import openpyxl
import pptx
import pytest
import pytest_asyncio
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from desktop_agent.app import document_wording as wording
from desktop_agent.core.documents import PictureEdit, Versions
from desktop_agent.core.workspace import Change
from desktop_agent.documents.compare import Comparer
from desktop_agent.documents.pages import Pages
from desktop_agent.documents.timed_worker import TimedWorker
from tests.support import showcase
from tests.support.documents import pdf

pytestmark = pytest.mark.asyncio(loop_scope="module")
TERM = "The buyer pays within 30 days of delivery."
BUDGET = [["Item", "Cost"], ["Rent", 900], ["Food", 300], ["Total", ("=SUM(B2:B3)", 1200)]]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def compare() -> AsyncIterator[Any]:
    comparer = Comparer()

    async def compared(name: str, before: bytes | None, after: bytes | None) -> Change:
        change = Change("modified", name, versions=Versions(before, after))
        return (await comparer.compared([change]))[0]

    yield compared
    await comparer.close()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def pages() -> AsyncIterator[Pages]:
    yield (made := Pages({}))
    await made.close()


def saved(document: Any) -> bytes:
    document.save(data := io.BytesIO())
    return data.getvalue()


def contract(term: str = TERM, edit: Callable[[Any, Any], object] = lambda *_: None) -> bytes:
    document = docx.Document()
    document.add_heading("Payment", 1)
    edit(document, document.add_paragraph(term))
    return saved(document)


def track(_: Any, paragraph: Any) -> None:
    for tag, inner, text in (("del", "delText", "30"), ("ins", "t", "45")):
        run = f"<w:r><w:{inner}>{text}</w:{inner}></w:r>"
        paragraph._p.append(parse_xml(f'<w:{tag} {nsdecls("w")} w:author="Agent">{run}</w:{tag}>'))
    paragraph.add_run(" days of delivery.")


def workbook(rows: list[list[Any]], *, chart: bool = False) -> bytes:
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet("Budget")
        for y, row in enumerate(rows):
            for x, value in enumerate(row):
                sheet.write(
                    y, x, *((value[0], None, value[1]) if type(value) is tuple else [value])
                )
        if chart:
            (bars := book.add_chart({"type": "column"})).add_series({"values": "=Budget!$B$2:$B$3"})
            sheet.insert_chart("D2", bars)
    return data.getvalue()


def deck(*titles: str) -> bytes:
    made = pptx.Presentation()
    for title in titles:
        made.slides.add_slide(made.slide_layouts[1]).shapes.title.text = title
    return saved(made)


async def test_a_changed_term_is_shown_in_its_sentence(compare):
    change = await compare("a.docx", contract(), contract(TERM.replace("30", "45")))
    assert wording.lines(change) == ["Payment: The buyer pays within [30 → 45] days of delivery."]
    assert wording.headline(change) == "30 → 45 days"


async def test_tracked_changes_are_named_and_hide_no_other_edit(compare):
    tracked = contract("The buyer pays within ", track)
    assert wording.lines(await compare("a.docx", contract(), tracked)) == [
        "Payment · Tracked change by Agent: The buyer pays within [30 → 45] days of delivery."
    ]
    sly = await compare("a.docx", contract(), contract("The seller pays within ", track))
    assert "[buyer → seller]" in wording.lines(sly)[1]
    accepted = await compare("a.docx", tracked, contract(TERM.replace("30", "45")))
    assert "Tracked change accepted" in wording.lines(accepted)[0]


async def test_a_comment_is_shown_and_its_loss_is_a_warning(compare):
    noted = contract(edit=lambda document, p: document.add_comment(p.runs, "Too short?", "Agent"))
    (line,) = wording.lines(await compare("a.docx", contract(), noted))
    assert line == f"Comment by Agent on “{TERM}”: Too short?"
    assert wording.warnings(await compare("a.docx", noted, contract())) == [
        "a.docx loses 1 comment."
    ]


async def test_a_changed_cell_comes_with_the_total_that_follows(compare):
    after = [*BUDGET[:1], ["Rent", 950], BUDGET[2], ["Total", ("=SUM(B2:B3)", 1250)]]
    assert wording.lines(await compare("b.xlsx", workbook(BUDGET), workbook(after))) == [
        "Budget B2 · Rent, Cost: 900 → 950",
        "Budget B4 · Total, Cost · recalculated: 1200 → 1250",
    ]


async def test_an_inserted_row_or_column_is_one_change(compare):
    row = [*BUDGET[:2], ["Gas", 50], BUDGET[2], ["Total", ("=SUM(B2:B4)", 1250)]]
    assert wording.lines(await compare("b.xlsx", workbook(BUDGET), workbook(row))) == [
        "Budget · Row 3 added: Gas · 50",
        "Budget B5 · Total, Cost · recalculated: 1200 → 1250",
    ]
    column = [["Item", "Who", "Cost"], ["Rent", "Us", 900], ["Food", "", 300]]
    column.append(["Total", "", ("=SUM(C2:C3)", 1200)])
    assert wording.lines(await compare("b.xlsx", workbook(BUDGET), workbook(column))) == [
        "Budget · Column B added: Who · Us"
    ]


async def test_scattered_edits_of_a_long_sheet_are_found_and_nothing_else(compare):
    def sheet(rows: list[list[Any]]) -> bytes:
        return workbook([[*row, (f"=B{y}*2", row[1] * 2)] for y, row in enumerate(rows, 1)])

    rows = [[f"Item {n}", n] for n in range(1, 1501)]
    after = [rows[0], ["New", 7], *rows[1:699], *rows[700:1199], ["Item 1200", 5], *rows[1200:]]
    assert wording.lines(await compare("b.xlsx", sheet(rows), sheet(after))) == [
        "Budget · Row 700 removed: Item 700 · 700 · 1400",
        "Budget · Row 2 added: New · 7 · 14",
        "Budget B1200 · Item 1200, 1: 1200 → 5",
        "Budget C1200 · Item 1200, 2 · recalculated: 2400 → 10",
    ]


async def test_a_script_that_drops_formulas_or_a_chart_is_warned_of(compare):
    flat = saved(openpyxl.load_workbook(io.BytesIO(workbook(BUDGET)), data_only=True))
    assert wording.warnings(await compare("b.xlsx", workbook(BUDGET, chart=True), flat)) == [
        "b.xlsx loses 1 chart and 1 formula (B4)."
    ]


async def test_slides_are_told_and_drawn_side_by_side(compare):
    change = await compare(
        "d.pptx", deck("Sales up 5%", "End"), deck("Sales up 8%", "End", "Notes")
    )
    assert wording.lines(change) == ["Slide 1: Sales up [5 → 8]%", "Slide 3 added: Notes"]
    first = next(edit for edit in change.document.edits if isinstance(edit, PictureEdit))
    assert first.old_image and first.new_image not in (b"", first.old_image)


async def test_pictures_and_pdfs_are_compared(compare):
    def drawn(kind: str, size: int, color: str) -> bytes:
        Image.new("RGB", (size, 50), color).save(data := io.BytesIO(), kind)
        return data.getvalue()

    picture = await compare("p.png", drawn("PNG", 100, "red"), drawn("PNG", 60, "red"))
    assert wording.lines(picture) == ["100 × 50 pixels → 60 × 50 pixels"]
    page = await compare("p.pdf", drawn("PDF", 100, "red"), drawn("PDF", 100, "blue"))
    assert wording.lines(page) == ["Page 1 changed: it looks different"]


async def test_a_picture_that_was_swapped_in_a_word_file_is_shown(compare):
    def holding(color: str) -> bytes:
        Image.new("RGB", (20, 20), color).save(data := io.BytesIO(), "PNG")
        return contract(edit=lambda document, _: document.add_picture(data))

    change = await compare("a.docx", holding("red"), holding("blue"))
    assert wording.lines(change) == ["1 picture changed"]
    assert change.document.edits[-1].new_image


async def test_a_form_is_compared_by_its_fields(compare, tmp_path):
    filled = showcase.form(tmp_path / "form.pdf").read_bytes()
    lines = wording.lines(await compare("f.pdf", filled, filled.replace(b"Jane Doe", b"Jane Roe")))
    assert len(lines) == 1 and lines[0].endswith("Jane [Doe → Roe]")
    blank = pdf(tmp_path / "blank.pdf", ["Name:"]).read_bytes()
    assert "form fields" in wording.warnings(await compare("f.pdf", filled, blank))[0]


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx", "a.pdf", "a.png"])
async def test_a_damaged_file_gets_a_sentence(compare, name):
    (line,) = wording.lines(await compare(name, None, b"PK\x03\x04 and no more"))
    assert line.startswith(f"Not compared. {name} is damaged")


async def test_a_change_that_breaks_a_document_is_warned_of(compare):
    (warning,) = wording.warnings(await compare("a.docx", contract(), contract()[:900]))
    assert warning.startswith("The new version of a.docx is damaged")
    assert not wording.warnings(await compare("a.docx", contract()[:900], contract()))
    with ZipFile(data := io.BytesIO(contract()), "a") as archive:
        archive.writestr("word/added.xml", "<note>R&D</note>")
    assert wording.warnings(await compare("a.docx", contract(), data.getvalue())) == [warning]


async def test_a_slide_that_goes_is_warned_of(compare):
    change = await compare("d.pptx", deck("Start", "End"), deck("Start"))
    assert wording.warnings(change) == ["d.pptx loses 1 slide (2)."]


async def test_words_are_found_on_their_page_of_a_word_file(pages, tmp_path):
    def lengthen(document: Any, _: Any) -> None:
        document.add_page_break()
        document.add_paragraph("Either side may <cancel> in writing.")

    (path := tmp_path / "a.docx").write_bytes(contract(edit=lengthen))
    found = await pages.find(str(path), "may cancel in")
    assert found.page == 2 and found.boxes
    assert "<cancel>" in await pages.text(str(path), 2)


async def test_any_rows_of_a_sheet_can_be_had_alone(pages, tmp_path):
    (path := tmp_path / "b.xlsx").write_bytes(workbook(BUDGET, chart=True))
    (grid,) = (await pages.outline(str(path))).grids
    assert (grid.name, grid.rows, grid.charts) == ("Budget", 4, 1)
    (row,) = await pages.rows(str(path), "Budget", range(4, 5))
    assert (row[1].text, row[1].formula) == ("1200", "=SUM(B2:B3)")
    assert Image.open(io.BytesIO(await pages.picture(str(path), 1, 200))).width == 200


async def test_closing_ends_a_call_that_is_under_way():
    worker = TimedWorker("sleeper", idle=5, seconds=500)
    await worker.call("time:sleep", 0)
    calls = [asyncio.create_task(worker.call("time:sleep", 500)) for _ in range(2)]
    await asyncio.sleep(0)
    await worker.close()
    ended = await asyncio.gather(*calls, return_exceptions=True)
    assert [type(error) for error in ended] == [TimeoutError] * 2
