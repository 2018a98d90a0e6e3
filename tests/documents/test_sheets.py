import datetime

import pytest
import xlsxwriter
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.documents.readers.number_formats import format_value
from tests.support import documents
from tests.support.documents import ods_cell, ods_row
from tests.support.reading import text_of

MARKED = "[hidden sheet Old]\n1: 10^6 | ~~gone~~\n"


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_every_sheet_is_read_as_shown(folder, kind):
    assert text_of(getattr(documents, kind)(folder / f"a.{kind}")) == (
        "[sheet Orders]\n1: Item | Due | Share | Price | Code\n"
        "2: Bolts | 2024-02-01 | 12.5% | $1,234.50 | 00501\n\n[sheet Totals]\n3:  | 2469\n\n"
    )


def test_a_formula_that_was_never_computed_gets_its_result(folder):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append([2, "=A1*2"])
    book.active["C9000"] = "far"
    book.save(folder / "a.xlsx")
    assert "1: 2 | 4\n9000:  |  | far" in text_of(folder / "a.xlsx")


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (2.675, "0.00", "2.68"),
        (0.07, "0%", "7%"),
        (-1234.5, "#,##0.00 [$€-407]", "-1,234.50 €"),
        (-5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$(5.00)"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "0"),
        (-5, "0;[Red]0", "-5"),
        (1_250_000, '0.0,,"M"', "1.3M"),
        (5551234, "000\\-0000", "555-1234"),
        (1.5, "# ?/?", "1.5"),
        (12, 'General" kg"', "12 kg"),
        (-12, 'General" kg"', "-12 kg"),
        (1e20, "0.00E+00", "1e+20"),
        (True, "General", "TRUE"),
        (datetime.datetime(2024, 2, 1, 9, 29, 59, 999900), "d/m/yy h:mm", "2024-02-01 09:30"),
        (datetime.timedelta(hours=36), "[h]:mm", "36:00:00"),
    ],
)
def test_number_formats(value, code, text):
    assert format_value(value, code) == text


@given(st.floats(), st.text('0#?,.%;"[]$\\_*E+- (/@', max_size=12))
def test_no_number_format_breaks_a_sheet(value, code):
    assert isinstance(format_value(value, code), str)


def test_a_long_whole_number_keeps_every_digit():
    assert format_value(4111111111111111.0, "0") == "4111111111111111"


def test_xlsx_keeps_what_is_hidden_raised_struck_or_remarked(folder):
    with xlsxwriter.Workbook(folder / "a.xlsx") as book:
        book.add_worksheet()
        (sheet := book.add_worksheet("Old")).hide()
        sheet.write_rich_string("A1", "10", book.add_format({"font_script": 1}), "6")
        sheet.write("B1", "gone", book.add_format({"font_strikeout": True}))
        sheet.insert_textbox("D4", "Draft")
        sheet.write_comment("B1", "Why?")
    assert text_of(folder / "a.xlsx").endswith(f"{MARKED}At D4: Draft\nComment on B1: Why?\n\n")


def test_xls_keeps_what_is_hidden_raised_or_struck(folder):
    sheet = (book := xlwt.Workbook()).add_sheet("Old")
    sheet.visibility = 1
    sheet.write_rich_text(0, 0, ["10", ("6", xlwt.easyfont("escapement superscript"))])
    sheet.write(0, 1, "gone", xlwt.easyxf("font: struck_out on"))
    book.save(folder / "a.xls")
    assert text_of(folder / "a.xls") == f"{MARKED}\n"


def test_ods_keeps_what_is_hidden_raised_struck_or_remarked(folder):
    looks = {
        "hide": 's:table-properties t:display="false"',
        "up": 's:text-properties s:text-position="super 58%"',
        "out": 's:text-properties s:text-line-through-style="solid"',
    }
    styles = "".join(
        f'<s:style s:name="{name}"><{look}/></s:style>' for name, look in looks.items()
    )
    power = ods_cell('10<x:span x:style-name="up">6</x:span>')
    remark = "<o:annotation><x:p>Why?</x:p></o:annotation>"
    gone = f'<t:table-cell t:style-name="out">{remark}<x:p>gone</x:p></t:table-cell>'
    table = f'<t:table t:name="Old" t:style-name="hide">{ods_row(power, gone)}</t:table>'
    path = documents.ods_package(folder / "a.ods", table, styles)
    assert text_of(path) == f"{MARKED}Comment on B1: Why?\n\n"
