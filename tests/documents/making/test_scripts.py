"""What ordinary scripts get from the patched libraries."""

import io
import subprocess
import sys

import openpyxl
import pytest

from desktop_agent.documents.making.libraries import DOCUMENTS
from tests.support.making import budget, changed_parts

START = "import sys; sys.path.insert(0, {!r}); from desktop_agent.documents.making import patches"
OUTSIDE = ["=1+1", "=SUM(B2:B3)", '=HYPERLINK("http://example.org","x")', "=cmd|' /C calc'!A0"]


@pytest.fixture
async def run(tmp_path):
    start = START.format(str(await DOCUMENTS.provide()))
    (tmp_path / "a.xlsx").write_bytes(budget())

    def run(code):
        script = f"{start}; patches.install()\n{code}"
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stderr.decode()

    return run


def test_only_what_a_script_composes_is_a_formula(run, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(OUTSIDE))
    (tmp_path / "in.hex").write_text("\n".join(OUTSIDE[::2]).encode().hex())
    told = run("""
import openpyxl, xlsxwriter
book = openpyxl.load_workbook("a.xlsx")
old, sheet, n = book["Budget"], book.create_sheet("New"), 3
outside = open("in.txt").read().splitlines()
sheet.append(outside + bytes.fromhex(open("in.hex").read()).decode().splitlines())
sheet.append(["=7*6", f"=SUM(C5:C{n + 5})", f"={'AB'[n % 2]}{n}*2", "=MAX(A%d,1)" % n])
sheet.append([old["D3"].value.replace("3", "9"), old["D2"].value + "+1"])
book.save("a.xlsx")
with xlsxwriter.Workbook("b.xlsx") as other:
    other.add_worksheet().write_row(0, 0, [*outside, f"=MAX(A{n},1)"])
""")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx")["New"]
    kinds = ["".join(cell.data_type for cell in row if cell.value) for row in sheet.rows]
    assert kinds == ["ssssss", "ffff", "ff"] and "stayed text" in told
    (row,) = openpyxl.load_workbook(tmp_path / "b.xlsx").active.rows
    assert [cell.data_type for cell in row] == list("ssssf")


def test_a_new_sheet_may_come_first_and_hold_a_table(run, tmp_path):
    before = (tmp_path / "a.xlsx").read_bytes()
    run("""
import openpyxl
from openpyxl.worksheet.table import Table
book = openpyxl.load_workbook("a.xlsx")
sheet = book.create_sheet("First", 0)
sheet.append(["Name", "Sum"])
sheet.append(["All", "=Budget!D4"])
sheet.add_table(Table(displayName="Sums", ref="A1:B2"))
book.save("a.xlsx")
""")
    after = (tmp_path / "a.xlsx").read_bytes()
    book = openpyxl.load_workbook(io.BytesIO(after), data_only=True)
    assert book.sheetnames == ["First", "Budget", "Summary"] and book["First"]["B2"].value == 260
    assert list(book["First"].tables) == ["Sums"]
    assert [sheet for sheet in book if sheet.sheet_view.tabSelected] == [book.active]
    assert "xl/charts/chart1.xml" not in changed_parts(before, after)
