import io
import random
from datetime import datetime

import openpyxl
import pytest
import xlsxwriter

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.patches.packages import package_of
from desktop_agent.documents.making.specs import CellChart, Formula, Source
from desktop_agent.documents.making.workbook_references import Shift
from tests.support.making import budget, changed_parts, parts

pytestmark = pytest.mark.filterwarnings("ignore:.*extension is not supported")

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


@pytest.mark.parametrize(
    ("written", "kept", "result"),
    [
        ('concat(A2,"IFS(")', '_xlfn.CONCAT(A2,"IFS(")', "3IFS("),
        ("=LET(x,A2,y,x,x+y)", "_xlfn.LET(_xlpm.x,A2,_xlpm.y,_xlpm.x,_xlpm.x+_xlpm.y)", 6),
        ("[@Column1]*2", "Table1[[#This Row],[Column1]]*2", 6),
    ],
)
def test_a_formula_is_stored_as_excel_needs_it(make, written, kept, result):
    source = workbook(lambda sheet: sheet.add_table("A1:B2", {"data": [[3, 4]]}))
    made = make("workbook:set_cells", source, "", "B2", [[Formula(written)]], {})
    assert opened(made).active["B2"].value == f"={kept}" and rows(made)[1] == [3, result]


def test_a_table_follows_its_headings(make):
    made = make("workbook:set_cells", workbook(crowded), "", "D1", [["All"]], {})
    assert opened(made).active.tables["Costs"].column_names[3] == "All"
    made = make("workbook:set_cells", Source("a.xlsx", made.files[0]), "", "C1", [["Mar"]], {})
    assert rows(made)[3][:4] == ["Total", 5, 10, 15]


def test_errors_are_told_and_an_unknown_function_gets_no_false_result(make):
    made = make("workbook:set_cells", None, "", "A1", [[Formula("1/0")]], {})
    assert "#DIV/0!, as in Sheet1!A1" in made.notes[-1]
    made = make("workbook:set_cells", None, "", "A1", [[Formula("IFERROR(OURS(1),0)")]], {})
    assert rows(made) == [[None]] and "OURS is not known" in made.notes[-1]


def test_a_workbook_with_macros_is_calculated_and_keeps_its_kind(make):
    own, kind = parts(BUDGET.data), b"vnd.ms-excel.sheet.macroEnabled"
    plain = b"vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    own["[Content_Types].xml"] = own["[Content_Types].xml"].replace(plain + b".", kind + b".")
    made = make("workbook:set_cells", Source("a.xlsm", package_of(own)), "Budget", "B2", [[0]], {})
    assert rows(made)[3][3] == 160 and kind in parts(made.files[0])["[Content_Types].xml"]


@pytest.mark.parametrize("at", ["B1", "C1", "D1"])
def test_a_month_joins_the_totals_and_the_chart(make, at):
    made = make("workbook_lines:add_column", BUDGET, "Budget", at, ["New", 1000, 2000], True)
    assert [row[4] for row in rows(made)] == ["Total", 1210, 2050, 3260]
    assert opened(made, data_only=True)["Summary"]["A1"].value == 3260
    sheet = opened(made, data_only=True)["Budget"]
    assert sheet[at].font.b and sheet[f"{at[0]}2"].number_format == "#,##0.00"
    assert sheet[f"{at[0]}4"].value == 3000
    assert b"$B$4:$D$4" in parts(made.files[0])["xl/charts/chart1.xml"]


@pytest.mark.parametrize("at", ["C1", "D1"])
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


def test_a_row_in_the_midst_of_a_running_balance_is_counted(make):
    def fill(sheet):
        sheet.write_column("A1", [1, 2, 4])
        sheet.write_column("B1", ["=A1", "=B1+A2", "=B2+A3"])

    made = make("workbook_lines:add_rows", workbook(fill), "", [[10]], 3, True)
    assert rows(made) == [[1, 1], [2, 3], [10, 13], [4, 17]]


def test_a_table_grows(make):
    source = workbook(lambda sheet: sheet.add_table("A1:B3", {"data": [[1, 2], [3, 4]]}))
    made = make("workbook_lines:add_rows", source, "", [[5, 6]], 0, True)
    source = Source("a.xlsx", made.files[0])
    made = make("workbook_lines:add_column", source, "", "C1", ["Note", "x"], False)
    source = Source("a.xlsx", made.files[0])
    made = make("workbook_lines:add_column", source, "", "B1", ["Second", 7], False)
    (table,) = opened(made).active.tables.values()
    assert (table.ref, table.autoFilter.ref) == ("A1:D4", "A1:D4")
    assert table.column_names == rows(made)[0] == ["Column1", "Second", "Column2", "Note"]


def test_a_chart_is_native_and_leaves_the_one_that_is_there(make):
    chart = CellChart("line", "A2:A3", ("B2:C3",), "Costs", False)
    made = make("workbook_charts:add_chart", BUDGET, "Budget", chart, "")
    assert "xl/charts/chart1.xml" not in changed_parts(BUDGET.data, made.files[0])
    (added,) = [each for each in opened(made)["Budget"]._charts if each.tagname == "lineChart"]
    assert [each.tx.strRef.f for each in added.series] == ["'Budget'!$B$1", "'Budget'!$C$1"]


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


@pytest.mark.parametrize("text", ["SUM(A2:A3", "SUM(A2;A3)", "1+"])
def test_a_formula_that_excel_would_have_to_repair_is_refused(make, text):
    with pytest.raises(Problem, match="is no formula"):
        make("workbook:set_cells", None, "", "A1", [[Formula(text)]], {})


def test_an_oversized_workbook_is_refused_unread(make):
    source = Source("a.xlsx", package_of(parts(BUDGET.data) | {"big.xml": bytes(61 << 20)}))
    with pytest.raises(Problem, match="too big"):
        make("workbook:set_cells", source, "", "A1", [[1]], {})


def crowded(sheet):
    """A table with totals, and all else that is tied to cells."""
    columns = [{"header": "Item", "total_string": "Total"}]
    columns += [{"header": name, "total_function": "sum"} for name in ("Jan", "Feb")]
    columns += [{"header": "Year", "formula": "=SUM(Costs[@[Jan]:[Feb]])", "total_function": "sum"}]
    data = [["Rent", 1, 2], ["Food", 4, 8]]
    sheet.add_table("A1:D4", {"name": "Costs", "data": data, "columns": columns, "total_row": 1})
    sheet.write_comment("D4", "Check")
    sheet.add_sparkline("E3", {"range": "B3:C3"})
    sheet.write_formula("F6", '=VLOOKUP("Food",A2:D3,4,0)&" D4"')
    sheet.conditional_format("D2:D3", {"type": "data_bar", "data_bar_2010": True})
    sheet.merge_range("A8:D8", "Notes")
    sheet.insert_button("F9", {"caption": "Go"})
    sheet.set_h_pagebreaks([7])
    sheet.print_area("A1:F9")


def test_a_column_joins_a_table_and_all_else_follows(make):
    made = make("workbook_lines:add_column", workbook(crowded), "", "D1", ["Mar", 16, 32], True)
    sheet, own = opened(made, data_only=True).active, parts(made.files[0])
    assert rows(made)[3][:5] == ["Total", 5, 10, 48, 63] and sheet["G6"].value == "44 D4"
    assert sheet["E4"].comment.text == "Check" and "A8:E8" in sheet.merged_cells
    assert sheet.tables["Costs"].column_names == rows(made)[0][:5]
    assert b"Sheet1!B3:D3</xm:f><xm:sqref>F3<" in own["xl/worksheets/sheet1.xml"]
    assert b"<x:Column>4<" in own["xl/drawings/vmlDrawing1.vml"]
    assert sheet.print_area.endswith("$A$1:$G$9")


def test_a_row_joins_a_table_and_all_else_follows(make):
    made = make("workbook_lines:add_rows", workbook(crowded), "", [["Gas", 16, 32]], 4, True)
    sheet = opened(made, data_only=True).active
    assert [row[:4] for row in rows(made)[3:5]] == [["Gas", 16, 32, 48], ["Total", 21, 42, 63]]
    assert (sheet.tables["Costs"].ref, sheet.tables["Costs"].autoFilter.ref) == ("A1:D5", "A1:D4")
    assert sheet["D5"].comment and sheet.row_breaks.brk[0].id == 8
    assert [str(each.sqref) for each in sheet.conditional_formatting] == ["D2:D4"]


def test_rows_go_above_the_totals_by_default(make):
    made = make("workbook_lines:add_rows", BUDGET, "Budget", [["Gas", 1, 2]], 0, True)
    assert rows(made)[3:] == [["Gas", 1, 2, 3], ["Total", 121, 142, 263]]


def test_a_line_between_two_groups_joins_only_the_first(make):
    source = workbook(lambda s: s.write_row("A1", [1, 2, 4, 8, "=SUM(A1:B1)", "=SUM(C1:D1)"]))
    made = make("workbook_lines:add_column", source, "", "C1", [16], True)
    assert rows(made) == [[1, 2, 16, 4, 8, 19, 12]]


def test_shares_of_a_total_take_a_new_row_in(make):
    def fill(sheet):
        sheet.write_row("A1", [1, "=A1/SUM(A$1:A$2)"])
        sheet.write_row("A2", [3, "=A2/SUM(A$1:A$2)"])

    made = make("workbook_lines:add_rows", workbook(fill), "", [[4]], 0, True)
    assert rows(made) == [[1, 0.125], [3, 0.375], [4, 0.5]]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("SUM(A1:A9)+$B$5+LOG10(A2)", "SUM(A1:A11)+$B$7+LOG10(A2)"),
        ("'It''s'!A5+Other!A5+[1]Sheet!A5+A:A+5:6", "'It''s'!A7+Other!A5+[1]Sheet!A5+A:A+7:8"),
        ('"A5"&Tax_A5&T[[#All],[A5]]&1E5&A5#', '"A5"&Tax_A5&T[[#All],[A5]]&1E5&A7#'),
        ("HLOOKUP(1,A1:C9,5,0)+MAX(A5,5)", "HLOOKUP(1,A1:C11,7,0)+MAX(A7,5)"),
    ],
)
def test_only_references_to_the_sheet_move(before, after):
    assert Shift("It's", True, 3, 2, "unasked").formula(before, "It's") == after


@pytest.mark.parametrize("seed", range(4))
def test_a_line_of_text_changes_no_result(make, seed):
    """Column D holds one formula that its cells share, as Excel saves what was filled down."""
    pick = random.Random(seed)

    def cell():
        return "".join(map(pick.choice, (["", "$"], "ABC", ["", "$"], "123456")))

    def fill(sheet):
        for row in range(6):
            sheet.write_row(row, 0, [*pick.sample(range(999), 3), "=0"])
            sheet.write(row, 4, f"=SUM({cell()}:$C$6)*{cell()}-Sheet1!{cell()}")

    own, name = parts(workbook(fill).data), "xl/worksheets/sheet1.xml"
    first = b'<f t="shared" si="0" ref="D1:D6">A1+C$3+SUM(B$1:B1)</f>'
    own[name] = own[name].replace(b"<f>0</f>", first, 1)
    own[name] = own[name].replace(b"<f>0</f>", b'<f t="shared" si="0"/>')
    source = Source("a.xlsx", package_of(own))
    before, at = rows(make("workbook:set_cells", source, "", "F1", [[0]], {})), pick.randint(1, 5)
    if seed % 2:
        after = rows(make("workbook_lines:add_rows", source, "", [[*"abcde"]], at, False))
        del after[at - 1]
    else:
        made = make("workbook_lines:add_column", source, "", f"{' ABCDE'[at]}1", ["a"], False)
        after = [row[: at - 1] + row[at:] for row in rows(made)]
    assert after == [row[:5] for row in before] and None not in after[-1]
