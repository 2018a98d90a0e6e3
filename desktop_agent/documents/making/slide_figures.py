"""Native tables and charts on a slide, in the colours of its deck."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pptx.chart.data import CategoryChartData, XyChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LEGEND_POSITION, XL_TICK_LABEL_POSITION
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.util import Pt

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making import style
from desktop_agent.documents.making.specs import Chart

MOST_ROWS = 18
_KINDS = {
    "column": (XL_CHART_TYPE.COLUMN_CLUSTERED, XL_CHART_TYPE.COLUMN_STACKED),
    "bar": (XL_CHART_TYPE.BAR_CLUSTERED, XL_CHART_TYPE.BAR_STACKED),
    "line": (XL_CHART_TYPE.LINE, XL_CHART_TYPE.LINE),
    "pie": (XL_CHART_TYPE.PIE, XL_CHART_TYPE.PIE),
    "scatter": (XL_CHART_TYPE.XY_SCATTER, XL_CHART_TYPE.XY_SCATTER),
}


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def of(cls, shape: Any) -> "Box":
        return cls(shape.left, shape.top, shape.width, shape.height)

    def place(self, shape: Any) -> None:
        shape.left, shape.top, shape.width, shape.height = self

    def split(self, share: float) -> "tuple[Box, Box]":
        first, second = int(self.width * share), int(self.width * (0.97 - share))
        right = self._replace(left=self.left + self.width - second, width=second)
        return self._replace(width=first), right

    def centred(self, width: int, height: int) -> "Box":
        left, top = self.left + (self.width - width) // 2, self.top + (self.height - height) // 2
        return Box(left, top, width, height)


def make_way(text: Any, figure: Any, room: Box, share: float) -> Box:
    """Put text on the left, and a figure that is already there into the rest, which is returned."""
    left, right = room.split(share)
    left.place(text)
    scale = min(right.width / figure.width, 1)
    for column in figure.table.columns if figure.has_table else ():
        column.width = int(column.width * scale)
    height = int(figure.height * scale) if hasattr(figure, "image") else figure.height
    right._replace(width=min(figure.width, right.width), height=height).place(figure)
    return right


def set_direction(paragraph: Any) -> None:
    if style.is_right_to_left(paragraph.text):
        paragraph._p.get_or_add_pPr().set("rtl", "1")
        paragraph.alignment = PP_ALIGN.RIGHT


def add_table(slide: Any, given: Sequence[Sequence[str]], room: Box) -> None:
    if len(given) > MOST_ROWS or not (count := max(map(len, given))):
        raise Problem(f"A slide's table takes 1 to {MOST_ROWS} rows. Go on with another slide.")
    rows = [[*map(style.clean, row), *[""] * (count - len(row))] for row in given]
    height = min(room.height // len(rows), Pt(40))
    size = max(min(height // Pt(2.2), 18, room.width // Pt(count * 7)), 9)
    box = room._replace(height=height * len(rows))
    table = slide.shapes.add_table(len(rows), count, *box).table
    for at, share in enumerate(style.column_shares(rows)):
        table.columns[at].width = int(room.width * share)
        figures = style.are_figures(row[at] for row in rows[1:])
        for number, row in enumerate(rows):
            cell = table.cell(number, at)
            cell.text, cell.vertical_anchor = row[at], MSO_ANCHOR.MIDDLE
            for paragraph in cell.text_frame.paragraphs:
                paragraph.alignment = PP_ALIGN.RIGHT if figures else None
                set_direction(paragraph)
                for text in (paragraph, *paragraph.runs):
                    text.font.size = Pt(size)


def add_chart(slide: Any, wanted: Chart, room: Box) -> None:
    wanted.check()
    kind = _KINDS[wanted.kind][wanted.stacked]
    chart = slide.shapes.add_chart(kind, *room, _data(wanted)).chart
    chart.font.size, chart.has_title = Pt(14), bool(wanted.title)
    if wanted.title:
        chart.chart_title.text_frame.text = style.clean(wanted.title)
        chart.chart_title.text_frame.paragraphs[0].runs[0].font.size = Pt(16)
    plot, pie = chart.plots[0], wanted.kind == "pie"
    chart.has_legend, plot.vary_by_categories = pie or len(wanted.series) > 1, pie
    if chart.has_legend:
        chart.legend.position = XL_LEGEND_POSITION.RIGHT if pie else XL_LEGEND_POSITION.BOTTOM
        chart.legend.include_in_layout = False
    if pie:
        plot.has_data_labels = True
        labels = plot.data_labels
        labels.show_percentage, labels.show_value, labels.font.size = True, False, Pt(14)
        labels.font.color.rgb = _colour("FFFFFF")
        return
    chart.value_axis.has_major_gridlines = True
    chart.value_axis.major_gridlines.format.line.color.rgb = _colour("E4E7EB")
    chart.value_axis.format.line.fill.background()
    chart.category_axis.format.line.color.rgb = _colour(style.RULE)
    chart.category_axis.tick_label_position = XL_TICK_LABEL_POSITION.LOW
    chart.category_axis.reverse_order = wanted.kind == "bar"
    if wanted.kind in ("column", "bar"):
        plot.gap_width = 60


def _colour(digits: str) -> Any:
    kind: Any = RGBColor
    return kind.from_string(digits)


def _data(chart: Chart) -> Any:
    kind: Any = XyChartData if chart.kind == "scatter" else CategoryChartData
    data = kind()
    if chart.kind != "scatter":
        data.categories = list(map(_as_text, chart.labels))
    for series in chart.series:
        if chart.kind != "scatter":
            data.add_series(_as_text(series.name), series.values)
            continue
        points = data.add_series(_as_text(series.name))
        for x, y in zip(chart.x_values(), series.values, strict=True):
            points.add_data_point(x, y)
    return data


def _as_text(label: str) -> str:
    """The chart's own workbook would take a label that starts like a formula for one."""
    label = style.clean(label)
    return f" {label}" if label.startswith(("=", "{=")) else label
