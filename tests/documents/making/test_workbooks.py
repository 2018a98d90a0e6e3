import io
from datetime import datetime

import openpyxl
import pytest
import xlsxwriter

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.patches.packages import package_of
from desktop_agent.documents.making.specs import Formula, Source
from tests.support.making import budget, changed_parts, parts

BUDGET = Source("budget.xlsx", budget())


def opened(made, **options):
    return openpyxl.load_workbook(io.BytesIO(made.files[0]), **options)


def rows(made):
    return [list(row) for row in opened(made, data_only=True).worksheets[0].values]


def workbook(fill):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        fill(book.add_worksheet())
    return Source("a.xlsx", data.getvalue())


def test_one_cell_changes_its_totals_and_no_other_part(make):
    made = make("workbook:set_cells", BUDGET, "budget", "B2", [[200]], {})
    assert rows(made)[3] == ["Total", 220, 140, 360]
    assert opened(made, data_only=True)["Summary"]["A1"].value == 360
    sheets = {"xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml"}
    assert changed_parts(BUDGET.data, made.files[0]) <= {*sheets, "xl/workbook.xml"}


def test_text_never_becomes_a_formula(make):
    texts = ['=HYPERLINK("http://example.org")', "+1", "@A1", "#N/A", "007", "2030-02-30"]
    made = make("workbook:set_cells", None, "", "A1", [[*texts, "2030-02-28", Formula("2*3")]], {})
    assert rows(made) == [[*texts, datetime(2030, 2, 28), 6]]
    assert parts(made.files[0])["xl/worksheets/sheet1.xml"].count(b"<f>") == 1
    assert "stayed text" in made.notes[0]


def test_a_newer_function_is_stored_as_excel_needs_it(make):
    made = make("workbook:set_cells", None, "", "A1", [["a", Formula('CONCAT(A1,"b")')]], {})
    assert opened(made).active["B1"].value == '=_xlfn.CONCAT(A1,"b")' and rows(made) == [
        ["a", "ab"]
    ]


def test_a_workbook_with_macros_is_calculated_and_keeps_its_kind(make):
    own, kind = parts(BUDGET.data), b"vnd.ms-excel.sheet.macroEnabled"
    plain = b"vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    own["[Content_Types].xml"] = own["[Content_Types].xml"].replace(plain + b".", kind + b".")
    made = make("workbook:set_cells", Source("a.xlsm", package_of(own)), "Budget", "B2", [[0]], {})
    assert rows(made)[3][3] == 160 and kind in parts(made.files[0])["[Content_Types].xml"]


@pytest.mark.parametrize("at", ["C1", "D1"])
def test_a_month_joins_the_totals_and_the_chart(make, at):
    made = make("workbook_lines:add_column", BUDGET, "Budget", at, ["New", 1000, 2000], True)
    assert [row[4] for row in rows(made)] == ["Total", 1210, 2050, 3260]
    assert opened(made, data_only=True)["Summary"]["A1"].value == 3260
    sheet = opened(made, data_only=True)["Budget"]
    assert sheet[at].font.b and sheet[f"{at[0]}2"].number_format == "#,##0.00"
    assert sheet[f"{at[0]}4"].value == 3000
    assert b"$B$4:$D$4" in parts(made.files[0])["xl/charts/chart1.xml"]


@pytest.mark.parametrize("at", ["D1"])
def test_a_column_of_another_kind_stays_out_of_the_totals(make, at):
    made = make("workbook_lines:add_column", BUDGET, "Budget", at, ["Rank", 1, 2], False)
    assert [row[4] for row in rows(made)] == ["Total", 210, 50, 260]


@pytest.mark.parametrize("before", [2, 3, 4])
def test_a_row_gets_its_neighbours_formula_and_joins_the_totals(make, before):
    made = make("workbook_lines:add_rows", BUDGET, "Budget", [["Gas", 1, 2]], before, True)
    assert rows(made)[before - 1] == ["Gas", 1, 2, 3]
    assert rows(made)[4] == ["Total", 121, 142, 263]


def test_a_running_total_goes_on(make):
    def fill(sheet):
        sheet.write_column("A1", [1, 2])
        sheet.write_column("B1", ["=SUM(A$1:A1)", "=SUM(A$1:A2)"])

    made = make("workbook_lines:add_rows", workbook(fill), "", [[4]], 0, True)
    assert rows(made) == [[1, 1], [2, 3], [4, 7]]


def merged(sheet):
    sheet.merge_range("A1:B2", "x")


@pytest.mark.parametrize(
    ("source", "sheet", "sentence"),
    [
        (Source("a.xlsx", BUDGET.data[:900]), "", "a.xlsx is damaged"),
        (Source("a.xlsx", b"\xd0\xcf\x11\xe0" + bytes(600)), "", "has a password"),
        (workbook(lambda sheet: sheet.protect()), "", "B2 is locked"),
        (workbook(merged), "", "B2 is merged"),
        (BUDGET, "", "Budget, Summary"),
        (BUDGET, "a/b", "A sheet's name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_done_gets_a_sentence(make, source, sheet, sentence):
    with pytest.raises(Problem, match=sentence):
        make("workbook:set_cells", source, sheet, "B2", [[1]], {})


def test_an_oversized_workbook_is_refused_unread(make):
    source = Source("a.xlsx", package_of({"big.xml": bytes(61 << 20)}))
    with pytest.raises(Problem, match="too big"):
        make("workbook:set_cells", source, "", "A1", [[1]], {})
