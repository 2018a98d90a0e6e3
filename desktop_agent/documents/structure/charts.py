"""What a chart of Word, Excel or PowerPoint plots."""

from contextlib import suppress
from math import isfinite
from typing import NamedTuple

from desktop_agent.documents.readers.markup import Element, child, local_name, setting
from desktop_agent.documents.structure.workbook import Workbook

MOST_POINTS = 400


class Series(NamedTuple):
    kind: str  # "bar", "line", "pie", "scatter"
    name: str
    values: tuple[float, ...]
    xs: tuple[float, ...]  # of a scatter chart


class Chart(NamedTuple):
    title: str
    labels: tuple[str, ...]
    series: tuple[Series, ...]
    stacked: bool
    sideways: bool


def read_chart(root: Element, book: Workbook | None = None) -> Chart:
    """With `book`, the values are those of its cells and not those that were last drawn."""

    def points(series: Element, *names: str, shown: bool = False) -> list[str]:
        for data in series.iterchildren(*(f"{{*}}{name}" for name in names)):
            if book and (cells := book.values(data.findtext(".//{*}f", ""), MOST_POINTS)):
                return [cell.text if shown else cell.value for cell in cells]
            kept = {int(v.getparent().get("idx", 0)): v.text or "" for v in data.iter("{*}v")}
            return [kept.get(n, "") for n in range(min(max(kept, default=-1) + 1, MOST_POINTS))]
        return []

    found = list(root.iter("{*}ser"))
    plots = [series.getparent() for series in found]
    title = child(root, "chart", "title")
    return Chart(
        "" if title is None else "".join(title.itertext("{*}t", "{*}v", with_tail=False)).strip(),
        tuple(points(found[0], "cat", "xVal", shown=True) if found else ()),
        tuple(
            Series(
                local_name(plot).removesuffix("Chart").removesuffix("3D"),
                " ".join(points(series, "tx", shown=True)),
                tuple(map(_number, points(series, "val", "yVal"))),
                tuple(map(_number, points(series, "xVal"))),
            )
            for series, plot in zip(found, plots, strict=True)
        ),
        any("tacked" in setting(plot, "grouping") for plot in plots),
        any(setting(plot, "barDir") == "bar" for plot in plots),
    )


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text) if isfinite(float(text)) else 0
    return 0
