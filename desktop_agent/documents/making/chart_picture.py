"""Draws a chart as a picture, with matplotlib."""

import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making import style
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.specs import Chart, Made

MOST_LABELS = 12  # along the foot of a chart
_LOOK = {
    "text.parse_math": False,  # "$5 to $9" is no formula
    "font.size": 9,
    "text.color": f"#{style.INK}",
    "axes.edgecolor": f"#{style.RULE}",
    "axes.axisbelow": True,
    "grid.color": "#E4E7EB",
    "legend.frameon": False,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": f"#{style.MUTED}" for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
}


def draw(chart: Chart) -> Made:
    text = " ".join((chart.title, *chart.labels, *(series.name for series in chart.series)))
    installed = set(get_font_names())
    look: Any = _LOOK | {"font.family": [f for f in style.fonts_for(text) if f in installed]}
    with matplotlib.rc_context(look), warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph .* missing")
        height = min(max(0.28 * len(chart.labels), 3), 9) if chart.kind == "bar" else 3
        figure = Figure((6.4, height), 220, layout="constrained")
        axes = figure.subplots()
        (_pie if chart.kind == "pie" else _plot)(axes, chart)
        if chart.title:
            figure.suptitle(chart.title, x=0.01, ha="left", size=11.5, weight="bold")
        if len(chart.series) > 1:
            figure.legend(loc="outside lower center", ncols=min(len(chart.series), 5))
        try:
            return Made((saved(lambda file: figure.savefig(file, format="png")),))
        except UserWarning as missing:
            lacks = str(missing).partition(" missing")[0]
            raise Problem(
                f"No font on this computer has one of the characters ({lacks})."
            ) from None


def list_fonts() -> Made:
    """Importing this module has saved the list, for scripts too."""
    return Made((), tuple(get_font_names()))


def _number(value: float, _: object = None) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _pie(axes: Any, chart: Chart) -> None:
    values = [value or 0 for value in chart.series[0].values]
    labels = [f"{a}  {b / sum(values):.0%}" for a, b in zip(chart.labels, values, strict=True)]
    colours = [f"#{style.colour(at)}" for at in range(len(values))]
    ring = {"width": 0.45, "edgecolor": "white"}
    axes.pie(values, colors=colours, startangle=90, counterclock=False, wedgeprops=ring)
    axes.legend(axes.patches, labels, loc="center left", bbox_to_anchor=(1, 0.5))


def _plot(axes: Any, chart: Chart) -> None:
    places, sideways = range(len(chart.labels)), chart.kind == "bar"
    if chart.kind in ("column", "bar"):
        _bars(axes, chart)
    for at, series in enumerate(chart.series if chart.kind in ("line", "scatter") else ()):
        line = {"linestyle": ""} if chart.kind == "scatter" else {"linewidth": 2}
        x = chart.x_values() if chart.kind == "scatter" else places
        marker = "o" if chart.kind == "scatter" or len(places) <= 24 else ""
        colour = f"#{style.colour(at)}"
        axes.plot(x, series.values, marker=marker, ms=4, color=colour, label=series.name, **line)
    labels, amounts = (axes.yaxis, axes.xaxis) if sideways else (axes.xaxis, axes.yaxis)
    amounts.set_major_formatter(_number)
    amounts.grid(True)
    if chart.kind != "scatter":
        step = 1 if sideways or (chart.kind == "column" and len(places) <= 30) else 0
        step = step or -(-len(places) // MOST_LABELS)
        shown = chart.labels[::step]
        crowded = not sideways and len(shown) * max(map(len, shown)) > 80
        labels.set_ticks(
            places[::step], shown, **{"rotation": 35, "ha": "right"} if crowded else {}
        )
    axes.yaxis.set_inverted(sideways)


def _bars(axes: Any, chart: Chart) -> None:
    count, draw_bars = len(chart.labels), axes.barh if chart.kind == "bar" else axes.bar
    abreast = 1 if chart.stacked else len(chart.series)
    width = 0.7 / abreast
    ends = {True: [0.0] * count, False: [0.0] * count}  # of the stacks above and below zero
    for at, series in enumerate(chart.series):
        values = [value or 0 for value in series.values]
        starts = [ends[value >= 0][place] for place, value in enumerate(values)]
        shift = (at % abreast - (abreast - 1) / 2) * width
        places = [place + shift for place in range(count)]
        colour = f"#{style.colour(at)}"
        bars = draw_bars(places, values, width, starts, color=colour, label=series.name)
        if chart.stacked:
            for place, value in enumerate(values):
                ends[value >= 0][place] += value
        elif count * abreast <= MOST_LABELS:
            texts = ["" if value is None else _number(value) for value in series.values]
            axes.bar_label(bars, texts, padding=2, size=8)
    axes.margins(**{"x" if chart.kind == "bar" else "y": 0.1})
