"""A block of the transcript, laid out: what to paint where, and which controls sit on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QImage, QPainter

from desktop_agent.core.workspace import Workspace
from desktop_agent.ui.chat.paragraph import Paragraph, Runs, TextStyle, font, layout_text
from desktop_agent.ui.widgets.icons import icon
from desktop_agent.ui.widgets.theme import color

BUTTON = TextStyle(12, 18, "muted", 500)
BUTTON_HEIGHT = 26

Kind = Literal[
    "quiet",
    "outlined",
    "floating",
    "on-hover",
    "area",
    "picture",
    "file",
    "player",
    "field",
    "dots",
]


class Control(NamedTuple):
    """Describes a button or field. It becomes a real widget while it is in view."""

    name: str  # an action of the transcript, "toggle", one that starts with "copy", or none
    label: str  # its accessible name
    icon: str = ""
    caption: str = ""
    value: str = ""  # the text that goes with the action
    kind: Kind = "quiet"
    tip: str = ""  # in place of the tooltip that its label makes

    @property
    def width(self) -> int:
        if not self.caption:
            return BUTTON_HEIGHT
        return QFontMetrics(font(BUTTON)).horizontalAdvance(self.caption) + (
            38 if self.icon else 18
        )


class PlacedText(NamedTuple):
    x: float
    y: float
    paragraph: Paragraph
    separator: str  # what comes before it when copied
    marker: str = ""  # of the item that it starts, which is copied with it


class _Box(NamedTuple):
    rect: QRectF
    fill: str
    border: str
    radius: int

    def paint(self, painter: QPainter) -> None:
        rect, fill, border, radius = self
        if not radius:
            painter.fillRect(rect, color(fill))
            return
        painter.setPen(Qt.PenStyle.NoPen)
        if border:  # two fills take a quarter of the time of a smooth outline
            painter.setBrush(color(border))
            painter.drawRoundedRect(rect, radius, radius)
            rect, radius = rect.adjusted(1, 1, -1, -1), radius - 1
        painter.setBrush(color(fill))
        painter.drawRoundedRect(rect, radius, radius)


class DisplayList:
    """The texts, boxes, icons and controls of one block.

    It is filled from the top down: `height` is the current position and, in the end, its size.
    """

    def __init__(
        self, width: int, offered: frozenset[str], workspace: Workspace | None = None
    ) -> None:
        self.workspace = workspace  # whose pictures a reply may show
        self.width = width
        self.height = 0
        self.offered = offered | {"toggle", "copy", "copy-code", "copy-reply"}
        self.texts: list[PlacedText] = []  # selectable, in reading order
        self.controls: list[tuple[Control, QRect]] = []
        self._labels: list[PlacedText] = []
        self._boxes: list[_Box] = []
        self._icons: list[tuple[str, str, QRect]] = []
        self._images: list[tuple[QImage, QRect]] = []

    def write(
        self, text: str | Runs, text_style: TextStyle, x: int, width: int, separator: str = "\n"
    ) -> Paragraph:
        """Add selectable text below what is there."""
        paragraph = layout_text(text, text_style, width, "" if text_style.mono else "start")
        self.texts.append(PlacedText(x, self.height, paragraph, separator))
        self.height += paragraph.height
        return paragraph

    def label(self, paragraph: Paragraph, x: float, y: float) -> None:
        self._labels.append(PlacedText(x, y, paragraph, ""))

    def icon(self, name: str, role: str, x: int, y: int, side: int = 16) -> None:
        self._icons.append((name, role, QRect(x, y, side, side)))

    def image(self, image: QImage, rect: QRect) -> None:
        self.box(QRectF(rect.adjusted(-1, -1, 1, 1)), "border")
        self._images.append((image, rect))

    def box(self, rect: QRectF, fill: str, border: str = "", radius: int = 0) -> None:
        self._boxes.append(_Box(rect, fill, border, radius))

    def rule(self, x: int, width: int, y: int) -> None:
        self.box(QRectF(x, y, width, 1), "border")

    def panel(
        self,
        x: int,
        top: int,
        fill: str,
        *,
        first: bool,
        last: bool,
        border: str = "border",
        radius: int = 10,
    ) -> None:
        """Add this block's part of a rounded background, from `top` down to `height`."""
        rect = QRectF(x, top, self.width - x, self.height - top)
        # An open side runs past the block, which clips it.
        rect.adjust(0, 0 if first else -20, 0, 0 if last else 20)
        self._boxes.insert(0, _Box(rect, fill, border, radius))
        self.height += last  # room for an edge that zooming puts between two pixels

    def place(self, control: Control, rect: QRect) -> None:
        self.controls.append((control, rect))

    def buttons(self, controls: list[Control], x: int, y: int, *, leftwards: bool = False) -> int:
        """Add the offered buttons in a row that starts or ends at x, and return its other end."""
        offered = [control for control in controls if control.name in self.offered]
        width = sum(control.width + 2 for control in offered)
        left = x - width if leftwards else x
        for control in offered:
            self.place(control, QRect(left, y, control.width, BUTTON_HEIGHT))
            left += control.width + 2
        return x - width if leftwards else left

    def mirror(self) -> None:
        """Swap left and right of all that is there. Each text keeps its own alignment."""
        for texts in (self.texts, self._labels):
            texts[:] = [
                text._replace(x=self.width - text.x - text.paragraph.room) for text in texts
            ]
        rects: list[QRect | QRectF] = [box.rect for box in self._boxes]
        rects += (rect for _, _, rect in self._icons)
        rects += (rect for _, rect in (*self._images, *self.controls))
        for rect in rects:
            rect.moveLeft(round(self.width - rect.x() - rect.width()))

    def words(self) -> str:
        """All its text, labels too, from the top down."""
        texts = sorted(self.texts + self._labels, key=lambda text: (text.y // 8, text.x))
        return "\n".join(text.paragraph.text for text in texts)

    def links(self) -> list[str]:
        return [link for text in self.texts for _, _, link in text.paragraph.links]

    def link_at(self, x: float, y: float) -> str:
        links = (text.paragraph.link_at(x - text.x, y - text.y) for text in self._texts_at(y))
        return next(filter(None, links), "")

    def has_text_at(self, x: float, y: float) -> bool:
        return any(0 <= x - text.x <= text.paragraph.width for text in self._texts_at(y))

    def _texts_at(self, y: float) -> list[PlacedText]:
        return [text for text in self.texts if 0 <= y - text.y < text.paragraph.height]

    def paint(
        self, painter: QPainter, top: float, bottom: float, chosen: Mapping[int, range]
    ) -> None:
        """Paint what lies between two heights, with the chosen stretch of each text selected."""
        for box in self._boxes:
            box.paint(painter)
        for image, place in self._images:
            paint_image(painter, image, place)
        for name, role, place in self._icons:
            paint_icon(painter, name, role, place)
        for number, (x, y, paragraph, *_) in enumerate(self.texts + self._labels):
            if y < bottom and y + paragraph.height > top:
                paragraph.paint(painter, x, y, chosen.get(number, range(0)))


@dataclass(slots=True, eq=False)
class Block:
    """A part of a message, small enough to lay out at once and left alone until it is in view."""

    draw: Callable[[DisplayList], None]
    source: str = ""  # its text before layout, for searching
    height: int = 32  # a guess, until it has been laid out


def guess_height(text: str) -> int:
    return 24 * (1 + text.count("\n") + len(text) // 130)


def paint_icon(painter: QPainter, name: str, role: str, rect: QRect) -> None:
    # The device transform holds both the screen's scale and the zoom.
    painter.drawPixmap(rect, icon(name, role).pixmap(rect.size(), painter.deviceTransform().m11()))


def paint_image(painter: QPainter, image: QImage, rect: QRect) -> None:
    # A painter's own scaling skips pixels, which breaks up small print.
    size = rect.size() * painter.deviceTransform().m11()
    smooth = Qt.TransformationMode.SmoothTransformation
    painter.drawImage(rect, image.scaled(size, Qt.AspectRatioMode.IgnoreAspectRatio, smooth))


def one_line(text: str, text_style: TextStyle, width: int, *, middle: bool = False) -> Paragraph:
    """A text shortened with an ellipsis to fit."""
    where = Qt.TextElideMode.ElideMiddle if middle else Qt.TextElideMode.ElideRight
    short = QFontMetrics(font(text_style)).elidedText(" ".join(text[:500].split()), where, width)
    return layout_text(short, text_style, 10_000)
