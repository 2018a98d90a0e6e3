"""Draws a chart in a plain style."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from desktop_agent.documents.pages.canvas import INK, MUTED, RULE, font, saved, start
from desktop_agent.documents.structure.charts import Chart

_COLORS = ("#4472c4", "#ed7d31", "#70ad47", "#ffc000", "#8a5cc2", "#3aa6b9", "#a5a5a5", "#c0504d")
_Align = Qt.AlignmentFlag
_ROUND = ("pie", "doughnut", "ofPie")


def chart_image(chart: Chart, width: float, height: float, scale: float = 2) -> QImage:
    start()
    image = QImage(round(scale * width), round(scale * height), QImage.Format.Format_RGB32)
    image.fill("white")
    with QPainter(image) as painter:
        painter.scale(scale, scale)
        draw_chart(painter, QRectF(0, 0, width, height), chart)
    return image


def draw_chart(painter: QPainter, area: QRectF, chart: Chart) -> None:
    with saved(painter):
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        area = area.adjusted(12, 10, -12, -8)
        if chart.title:
            painter.setFont(font(17, bold=True))
            _label(painter, QRectF(area.x(), area.y(), area.width(), 26), chart.title, color=INK)
            area.setTop(area.top() + 36)
        painter.setFont(font(12))
        if not any(series.values for series in chart.series):
            _label(painter, area, "A chart that cannot be drawn here")
            return
        is_round = chart.series[0].kind in _ROUND
        names = (chart.labels if is_round else [series.name for series in chart.series])[:8]
        if any(names):
            area.setBottom(area.bottom() - 24)
            width = min(130, area.width() / len(names))
            for n, name in enumerate(names):
                left = area.center().x() + width * (n - len(names) / 2)
                painter.fillRect(QRectF(left, area.bottom() + 11, 9, 9), _color(n))
                box = QRectF(left + 13, area.bottom() + 6, width - 15, 18)
                _label(painter, box, name, _Align.AlignLeft)
        (_pie if is_round else _axes)(painter, area, chart)


def _pie(painter: QPainter, area: QRectF, chart: Chart) -> None:
    values, side = [abs(v) for v in chart.series[0].values], min(area.width(), area.height())
    disc, angle = QRectF(0, 0, side, side), 90.0
    disc.moveCenter(area.center())
    painter.setPen(QPen(QColor("white"), 1.5))
    for n, value in enumerate(values):
        sweep = -360 * value / (sum(values) or 1)
        painter.setBrush(_color(n))
        painter.drawPie(disc, round(angle * 16), round(sweep * 16))
        angle += sweep


def _axes(painter: QPainter, area: QRectF, chart: Chart) -> None:
    count = max(len(series.values) for series in chart.series)
    sums: dict[tuple[int, bool], float] = {}
    stretches: list[list[tuple[float, float]]] = []  # from where to where each value reaches
    for series in chart.series:
        stretches.append([])
        for n, value in enumerate(series.values):
            base = sums.get((n, value < 0), 0) if chart.stacked else 0
            sums[n, value < 0] = base + value
            stretches[-1].append((base, base + value))
    ends = [0, *(end for own in stretches for _, end in own)]
    rough = (max(ends) - min(ends) or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * m for m in (1, 2, 5, 10) if unit * m >= rough)
    low, high = math.floor(min(ends) / step), math.ceil(max(ends) / step)
    high += low == high
    area = area.adjusted(90 if chart.sideways else 56, 6, -10, -22)

    def at(along: float, value: float) -> QPointF:
        share = (value / step - low) / (high - low)
        x, y = (share, along) if chart.sideways else (along, share)
        return QPointF(area.x() + x * area.width(), area.bottom() - y * area.height())

    def caption(point: QPointF, text: str, below: bool, room: float) -> None:
        if below:
            _label(painter, QRectF(point.x() - room / 2, point.y() + 4, room, 18), text)
        else:
            _label(painter, QRectF(point.x() - 96, point.y() - 9, 90, 18), text, _Align.AlignRight)

    for value in (tick * step for tick in range(low, high + 1)):
        painter.setPen(QColor(RULE))
        painter.drawLine(at(0, value), at(1, value))
        caption(at(0, value), f"{value:,.10g}", chart.sideways, 80)
    xs = [x for series in chart.series for x in series.xs]
    first, reach = (min(xs), max(xs) - min(xs)) if xs else (0, 0)
    every = math.ceil(count / max(1, area.height() / 16 if chart.sideways else area.width() / 56))
    marks = [((n + 0.5) / count, label) for n, label in enumerate(chart.labels)][::every]
    if reach:
        marks = [(n / 4, f"{first + reach * n / 4:,.6g}") for n in range(5)]
    for along, label in marks:
        caption(at(along, low * step), label, not chart.sideways, area.width() / len(marks))
    bars = [n for n, series in enumerate(chart.series) if series.kind == "bar"]
    for number, (series, own) in enumerate(zip(chart.series, stretches, strict=True)):
        if number in bars:
            width = 0.7 / (1 if chart.stacked else len(bars))
            offset = 0.15 + (0 if chart.stacked else bars.index(number) * width)
            for n, (base, end) in enumerate(own):
                bar = QRectF(at((n + offset) / count, base), at((n + offset + width) / count, end))
                painter.fillRect(bar.normalized(), _color(number))
            continue
        places = [(x - first) / reach for x in series.xs] if reach else []
        places = places or [(n + 0.5) / count for n in range(count)]
        points = [at(along, end) for along, (_, end) in zip(places, own, strict=False)]
        dots = series.kind in ("scatter", "bubble")
        painter.setPen(QPen(_color(number), 7 if dots else 2.5, c=Qt.PenCapStyle.RoundCap))
        (painter.drawPoints if dots else painter.drawPolyline)(points)


def _label(
    painter: QPainter,
    box: QRectF,
    text: str,
    align: Qt.AlignmentFlag = _Align.AlignHCenter,
    color: str = MUTED,
) -> None:
    painter.setPen(QColor(color))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, align | _Align.AlignVCenter, text)


def _color(number: int) -> QColor:
    return QColor(_COLORS[number % len(_COLORS)])
