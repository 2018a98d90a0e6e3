"""One paragraph of styled text, broken into lines."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QPainter, QTextCharFormat, QTextLayout, QTextOption

from desktop_agent.core.text import units
from desktop_agent.ui.chat.text import is_right_to_left
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.theme import color


class TextStyle(NamedTuple):
    """The font and colour of a whole paragraph. Sizes are in pixels."""

    size: int
    leading: int
    color: str = "text"  # a role of theme.Colors
    weight: int = 400
    mono: bool = False


BODY = TextStyle(15, 24)
LABEL = TextStyle(13, 20)
SMALL = TextStyle(12, 18, "muted")
CODE = TextStyle(13, 20, mono=True)
OUTPUT = TextStyle(12, 18, mono=True)


class Run(NamedTuple):
    """A stretch of text, and how it differs from its paragraph's style."""

    text: str
    color: str = ""
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    level: str = ""  # "^" is raised, "_" lowered, and "unseen" shows only when it is copied
    link: str = ""


Runs = tuple[Run, ...]


@cache
def font(text_style: TextStyle) -> QFont:
    if text_style.mono:
        return theme.mono_font(text_style.size)
    return theme.ui_font(text_style.size, QFont.Weight(text_style.weight))


class Paragraph:
    def __init__(self, runs: Runs, text_style: TextStyle, width: float, align: str) -> None:
        self.text = "".join(run.text for run in runs)
        self.length = units(self.text)
        self._ink = color(text_style.color)
        self._layout = QTextLayout(self.text.replace("\n", "\u2028"), font(text_style))
        self._layout.setCacheEnabled(True)
        if align == "start":
            align = "right" if is_right_to_left(self.text) else ""
        self._layout.setTextOption(_option(text_style, align))
        self.links: list[tuple[int, int, str]] = []
        codes = self._style(runs, text_style)
        self.width, self.height = self._break(text_style, width)
        self.room = width if width < 10_000 else self.width  # within which it is aligned
        self._pills = [box for start, end in codes for box in self.boxes(start, end)]

    def paint(self, painter: QPainter, x: float, y: float, selected: range) -> None:
        if self._pills:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(color("raised"))
            for pill in self._pills:
                painter.drawRoundedRect(pill.adjusted(x - 3, y, x + 3, y + 1), 4, 4)
        painter.setPen(self._ink)
        if selected:
            mark = QTextCharFormat()
            mark.setBackground(color("selection"))
            mark.setForeground(color("text"))
            self._layout.draw(painter, QPointF(x, y), [_range(selected.start, len(selected), mark)])
        else:
            self._layout.draw(painter, QPointF(x, y))

    def offset_at(self, x: float, y: float) -> int:
        lines = [self._layout.lineAt(number) for number in range(self._layout.lineCount())]
        return min(lines, key=lambda line: abs(line.y() + line.height() / 2 - y)).xToCursor(x)

    def link_at(self, x: float, y: float) -> str:
        for start, end, link in self.links:
            if any(box.contains(x, y) for box in self.boxes(start, end)):
                return link
        return ""

    def boxes(self, start: int, end: int) -> Iterator[QRectF]:
        """The rectangles that a stretch of the text covers, one for each line."""
        first = self._layout.lineForTextPosition(start).lineNumber()
        for number in range(first, self._layout.lineCount()):
            line = self._layout.lineAt(number)
            if line.textStart() >= end:
                return
            ends = max(start, line.textStart()), min(end, line.textStart() + line.textLength())
            left, right = sorted(line.cursorToX(offset)[0] for offset in ends)  # type: ignore[index]
            yield QRectF(left, line.y(), right - left, line.height())

    def between(self, start: int, end: int) -> str:
        encoded = self.text.encode("utf-16-le", "surrogatepass")
        return encoded[2 * start : 2 * end].decode("utf-16-le", "replace")

    def _style(self, runs: Runs, text_style: TextStyle) -> list[tuple[int, int]]:
        """Give each run its format, and return where the inline code is."""
        ranges, codes, start = [], [], 0
        for run in runs:
            end = start + units(run.text)
            if any(run[1:]):
                style = _format(
                    run._replace(text="", link=""), text_style.size, theme.colors().text
                )
                ranges.append(_range(start, end - start, style))
            if run.link:
                self.links.append((start, end, run.link))
            if run.code:
                codes.append((start, end))
            start = end
        for start, end in codes:  # room for the ends of the pill, taken from the spaces beside it
            for beside in (start - 1, end):
                if beside >= 0 and self.between(beside, beside + 1) == " ":
                    ranges.append(_range(beside, 1, _wider_space()))
        if ranges:
            self._layout.setFormats(ranges)
        return codes

    def _break(self, text_style: TextStyle, width: float) -> tuple[int, int]:
        widest, y, hang = 0.0, 0, 0.0
        if text_style == CODE:  # a wrapped line hangs, so that it is not taken for a new one
            indent = len(self.text) - len(self.text.lstrip(" "))
            hang = min((indent + 2) * text_style.size * 0.6, width / 3)
        self._layout.beginLayout()
        while (line := self._layout.createLine()).isValid():
            left = hang if y else 0
            line.setLineWidth(max(width - left, 1))
            # By the baseline, so that a taller fallback font does not move the rest of its line.
            baseline = round(text_style.leading / 2 + text_style.size * 0.36)
            line.setPosition(QPointF(left, y + baseline - line.ascent()))
            widest = max(widest, left + line.naturalTextWidth())
            y += text_style.leading
        self._layout.endLayout()
        return math.ceil(widest), y


def layout_text(
    text: str | Runs, text_style: TextStyle, width: float, align: str = ""
) -> Paragraph:
    """Lay out a paragraph. Recent ones are kept, so a growing block pays only for what is new."""
    runs = (Run(text),) if isinstance(text, str) else text
    return _cached_layout(runs, text_style, width, align, theme.colors().text)


@lru_cache(maxsize=400)
def _cached_layout(
    runs: Runs, text_style: TextStyle, width: float, align: str, _theme: str
) -> Paragraph:
    return Paragraph(runs, text_style, width, align)


@cache
def _option(text_style: TextStyle, align: str) -> QTextOption:
    sides = {"center": Qt.AlignmentFlag.AlignHCenter, "right": Qt.AlignmentFlag.AlignRight}
    option = QTextOption(sides.get(align, Qt.AlignmentFlag.AlignLeft))
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    option.setTabStopDistance(text_style.size * 2.4)
    direction = Qt.LayoutDirection
    option.setTextDirection(
        direction.LeftToRight if text_style.mono else direction.LayoutDirectionAuto
    )
    if align == "mirrored":  # from right to left, whatever its first word is
        option.setTextDirection(direction.RightToLeft)
        option.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignAbsolute)
    return option


@cache
def _format(run: Run, size: int, _theme: str) -> QTextCharFormat:
    style = QTextCharFormat()
    if run.code:
        style.setFontFamilies([theme.mono_font().family()])
        style.setProperty(QTextCharFormat.Property.FontPixelSize, round(size * 0.88))
    if run.color:
        style.setForeground(color(run.color))
    if run.bold:
        style.setFontWeight(QFont.Weight.DemiBold)
    if run.italic:
        style.setFontItalic(True)
    if run.struck:
        style.setFontStrikeOut(True)
    if run.level == "unseen":
        style.setProperty(QTextCharFormat.Property.FontPixelSize, 1)
        style.setForeground(Qt.GlobalColor.transparent)
    elif run.level:
        up, down = (QTextCharFormat.VerticalAlignment[f"Align{x}Script"] for x in ("Super", "Sub"))
        style.setVerticalAlignment(up if run.level == "^" else down)
    return style


@cache
def _wider_space() -> QTextCharFormat:
    style = QTextCharFormat()
    style.setFontWordSpacing(3)
    return style


def _range(start: int, length: int, style: QTextCharFormat) -> QTextLayout.FormatRange:
    span = QTextLayout.FormatRange()
    span.start, span.length, span.format = start, length, style
    return span
