"""A workbook as grids for the viewer, and a part of a sheet as a page."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor

from desktop_agent.core.documents import Grid
from desktop_agent.documents.notation import column_name
from desktop_agent.documents.pages import canvas
from desktop_agent.documents.pages.charts import draw_chart
from desktop_agent.documents.structure.charts import read_chart
from desktop_agent.documents.structure.workbook import Sheet, Workbook

_ROW, _GUTTER, _CHART = 26, 56, 340  # pixels
_WIDEST = 1400
_PAGE_ROWS = 40


def grid_of(name: str, sheet: Sheet) -> Grid:
    """A sheet's size. Columns without a width of their own fit their first rows."""
    numbers = list(sheet.spans)
    widths: dict[int, float] = {}
    for number in {*numbers[:100], *numbers[:: len(numbers) // 100 + 1], *numbers[-5:]}:
        for x, cell in sheet.row(number).items():
            widths[x] = max(widths.get(x, 9), min(len(cell.text) + 1, 40))
    count = max(max(widths, default=-1) + 1, sheet.stated_width)
    for column in sheet.frame.iterfind("{*}cols/*[@width]"):
        own = range(int(column.get("min")) - 1, min(int(column.get("max")), count))
        widths |= dict.fromkeys(own, float(column.get("width")))
    pixels = tuple(round(8 * widths.get(x, 9)) + 12 for x in range(count))
    return Grid(name, sheet.height, pixels, len(sheet.charts), sheet.hidden)


def sheet_pdf(book: Workbook, name: str, first: int = 1) -> bytes:
    """One page with some rows of a sheet, from `first`, and then its charts."""
    sheet = book.sheets[name]
    grid = grid_of(name, sheet)
    numbers = range(first, min(first + _PAGE_ROWS, grid.rows + 1))
    charts = sheet.charts[:4]
    width = min(max(_GUTTER + sum(grid.widths), 620 if charts else 320), _WIDEST)
    top = _ROW * (len(numbers) + 1)
    paper = canvas.Paper(width, max(top + _CHART * len(charts), 200))
    with paper.page() as painter:

        def draw(box: QRectF, text: str, fill: str, ink: str, align: Qt.AlignmentFlag) -> None:
            painter.setPen(QColor(canvas.RULE))
            painter.setBrush(QColor(fill))
            painter.drawRect(box)
            painter.setPen(QColor(ink))
            inner = box.adjusted(6, 0, -6, 0)
            text = painter.fontMetrics().elidedText(
                text, Qt.TextElideMode.ElideRight, int(inner.width())
            )
            painter.drawText(inner, align | Qt.AlignmentFlag.AlignVCenter, text)

        heading = "#f0f1f4", canvas.MUTED, Qt.AlignmentFlag.AlignHCenter
        for y, number in enumerate((0, *numbers)):
            row, left = sheet.row(number), _GUTTER
            painter.setFont(canvas.font(13))
            draw(QRectF(0, y * _ROW, _GUTTER, _ROW), str(number or ""), *heading)
            for x, pixels in enumerate(grid.widths[:60]):
                box, left = QRectF(left, y * _ROW, pixels, _ROW), left + pixels
                if cell := row.get(x):
                    painter.setFont(canvas.font(14, bold=cell.bold))
                    side = (
                        Qt.AlignmentFlag.AlignRight if cell.number else Qt.AlignmentFlag.AlignLeft
                    )
                    draw(
                        box,
                        cell.text or cell.formula,
                        cell.fill or "white",
                        cell.ink or canvas.INK,
                        side,
                    )
                elif number:
                    draw(box, "", "white", *heading[1:])
                else:
                    draw(box, column_name(x), *heading)
        for n, chart in enumerate(charts):
            draw_chart(
                painter, QRectF(0, top + n * _CHART, 620, _CHART), read_chart(chart.root, book)
            )
    return paper.finish()
