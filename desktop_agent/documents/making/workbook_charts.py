"""Adds a native chart to a workbook. It follows its cells."""

from typing import Any

from openpyxl import chart as charts
from openpyxl.chart.data_source import AxDataSource, StrRef
from openpyxl.chart.label import DataLabelList
from openpyxl.chart.marker import DataPoint
from openpyxl.chart.series import SeriesLabel
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.text import CharacterProperties
from openpyxl.utils import get_column_letter

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making import style
from desktop_agent.documents.making.specs import CellChart, Made, Source
from desktop_agent.documents.making.workbook import Book, area

_ROWS_TALL = 19
_KINDS: dict[str, Any] = {
    "column": charts.BarChart,
    "bar": charts.BarChart,
    "line": charts.LineChart,
    "pie": charts.PieChart,
    "scatter": charts.ScatterChart,
}


def add_chart(source: Source, name: str, wanted: CellChart, at: str) -> Made:
    book = Book(source)
    sheet, chart = book.sheet(name), _KINDS[wanted.kind]()
    labels = _reference(sheet, wanted.labels)
    down = labels.min_col == labels.max_col
    for block in (_reference(sheet, cells) for cells in wanted.values):
        for cells in block.cols if down else block.rows:
            chart.series.append(_series(sheet, cells, labels, wanted, len(chart.series)))
    if not chart.series or (wanted.kind == "pie" and len(chart.series) > 1):
        raise Problem("A chart needs values, and a pie chart takes only one series.")
    _dress(chart, wanted)
    at = area(at).coord.partition(":")[0] if at else _free_place(sheet)
    sheet.add_chart(chart, at)
    book.notes.append(f"The chart is at {sheet.title}!{at}.")
    return book.finish()


def _reference(sheet: Any, text: str) -> Any:
    return charts.Reference(sheet, *area(text.rpartition("!")[2]).bounds)


def _series(sheet: Any, cells: Any, labels: Any, wanted: CellChart, number: int) -> Any:
    if len(cells) != len(labels):
        raise Problem(f"{cells} needs one cell for each of the labels {labels}, and no heading.")
    held = [sheet.cell(*place) for place in area(str(cells).rpartition("!")[2]).cells]
    if not any(cell.value is not None and cell.data_type in "nfd" for cell in held):
        raise Problem(f"{cells} holds no numbers.")
    series: Any = charts.Series(cells, labels if wanted.kind == "scatter" else None)
    if wanted.kind != "scatter":
        texts = sheet.cell(labels.min_row, labels.min_col).data_type == "s"
        series.cat = AxDataSource(
            **{"strRef": StrRef(str(labels))} if texts else {"numRef": _numbers(labels)}
        )
    down = labels.min_col == labels.max_col
    row, column = cells.min_row - down, cells.min_col - (not down)
    if row and column and not down:  # the names of rows stand at their very start
        column = next((c.column for c in sheet[row][:column] if c.data_type == "s"), column)
    if row and column and sheet.cell(row, column).value is not None:
        series.tx = SeriesLabel(StrRef(str(charts.Reference(sheet, column, row))))
    colour = style.colour(number)
    if wanted.kind == "pie":
        series.dPt = [DataPoint(at, spPr=_fill(style.colour(at))) for at in range(len(cells))]
    elif wanted.kind in ("column", "bar"):
        series.spPr, series.invertIfNegative = _fill(colour), False
    else:
        points = wanted.kind == "scatter"
        line = LineProperties(noFill=True) if points else LineProperties(solidFill=colour, w=28575)
        series.spPr, series.smooth = GraphicalProperties(ln=line), False
        series.marker = charts.marker.Marker("circle" if points else "none", 7, _fill(colour))
    return series


def _numbers(cells: Any) -> Any:
    return charts.data_source.NumRef(str(cells))


def _fill(colour: str) -> Any:
    return GraphicalProperties(solidFill=colour, ln=LineProperties(noFill=True))


def _line(colour: str) -> Any:
    return GraphicalProperties(ln=LineProperties(solidFill=colour, w=9525))


def _dress(chart: Any, wanted: CellChart) -> None:
    chart.width, chart.height, chart.roundedCorners = 17, 9, False
    if wanted.title:
        chart.title = style.clean(wanted.title)
        chart.title.overlay = False
        for paragraph in chart.title.tx.rich.p:
            paragraph.r[0].rPr = CharacterProperties(sz=1300, b=True, solidFill=style.INK)
    chart.legend.position, chart.legend.overlay = "r" if wanted.kind == "pie" else "b", False
    if wanted.kind == "pie":
        hidden = ("showVal", "showCatName", "showSerName", "showLegendKey")
        off: Any = dict.fromkeys(hidden, False)
        chart.dataLabels = DataLabelList(showPercent=True, dLblPos="outEnd", **off)
        return
    chart.varyColors = False
    chart.legend = chart.legend if len(chart.series) > 1 else None
    chart.x_axis.delete = chart.y_axis.delete = False
    chart.x_axis.majorGridlines, chart.x_axis.tickLblPos = None, "low"
    chart.x_axis.spPr, chart.y_axis.spPr = _line(style.RULE), _line("FFFFFF")
    chart.y_axis.majorGridlines.spPr = _line("E4E7EB")
    if wanted.kind in ("column", "bar"):
        chart.type, chart.gapWidth = wanted.kind[:3], 60
        if wanted.stacked:
            chart.grouping, chart.overlap = "stacked", 100
    if wanted.kind == "bar":  # in the order of the sheet, from the top
        chart.x_axis.scaling.orientation, chart.y_axis.crosses = "maxMin", "max"


def _free_place(sheet: Any) -> str:
    """Under a short table, where it prints on the same page; else beside it. Below other charts."""
    others = len(sheet._charts) + len(sheet._images)
    column, row = (1, sheet.max_row + 2) if sheet.max_row <= 15 else (sheet.max_column + 2, 2)
    return f"{get_column_letter(column)}{row + others * _ROWS_TALL}"
