"""Helpers for tests of the tools that make documents."""

import io
from zipfile import ZipFile

import xlsxwriter


def parts(data):
    with ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def changed_parts(before, after):
    old, new = parts(before), parts(after)
    return {name for name in old | new if old.get(name) != new.get(name)}


def budget():
    """Two months with totals both ways, a chart, and a second sheet that adds them up."""
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet, money = book.add_worksheet("Budget"), book.add_format({"num_format": "#,##0.00"})
        sheet.write_row("A1", ["Item", "Jan", "Feb", "Total"], book.add_format({"bold": True}))
        sheet.write_row("A2", ["Rent", 100, 110, "=SUM(B2:C2)"], money)
        sheet.write_row("A3", ["Food", 20, 30, "=B3+C3"], money)
        sheet.write_row("A4", ["Total", "=SUM(B2:B3)", "=SUM(C2:C3)", "=SUM(D2:D3)"], money)
        chart = book.add_chart({"type": "column"})
        chart.add_series({"categories": "=Budget!$B$1:$C$1", "values": "=Budget!$B$4:$C$4"})
        sheet.insert_chart("A7", chart)
        book.add_worksheet("Summary").write("A1", "=SUM(Budget!B2:C3)")
    return data.getvalue()
