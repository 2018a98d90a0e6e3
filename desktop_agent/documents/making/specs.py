"""What the document tools ask for, and what they get back. A model sees the first as schemas."""

from dataclasses import dataclass, field
from typing import Literal

from desktop_agent.core.errors import Problem

ChartKind = Literal["column", "bar", "line", "pie", "scatter"]


@dataclass(frozen=True)
class Source:
    """A file's name and bytes."""

    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Made:
    """The bytes of each file that was asked for, and sentences on them for the model."""

    files: tuple[bytes, ...] = field(repr=False)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Formula:
    """Like SUM(B2:B9)."""

    formula: str


Cell = str | int | float | bool | Formula | None


@dataclass(frozen=True)
class Series:
    """One value for each label."""

    name: str
    values: tuple[float | None, ...]


@dataclass(frozen=True)
class Chart:
    """The labels of a scatter chart are its x values."""

    kind: ChartKind
    labels: tuple[str, ...]
    series: tuple[Series, ...]
    title: str = ""
    stacked: bool = False

    def check(self) -> None:
        lengths = {len(series.values) for series in self.series}
        if not self.labels or lengths != {len(self.labels)}:
            raise Problem("A chart needs a series at least, each with one value for every label.")
        values = [value or 0 for value in self.series[0].values]
        if self.kind == "pie" and (len(self.series) > 1 or min(values) < 0 or not any(values)):
            raise Problem("A pie chart takes one series, of amounts above zero.")

    def x_values(self) -> list[float]:
        try:
            return [float(label) for label in self.labels]
        except ValueError:
            raise Problem("The labels of a scatter chart must be numbers.") from None


@dataclass(frozen=True)
class CellChart:
    kind: ChartKind
    labels: str
    values: tuple[str, ...]
    title: str
    stacked: bool


@dataclass(frozen=True)
class WordEdit:
    """`find` is quoted from one paragraph, which goes if no text is left. `add_after` has new
    paragraphs to follow that one.
    """

    find: str
    replace: str | None = None
    comment: str = ""
    add_after: tuple[str, ...] = ()
    everywhere: bool = False


@dataclass(frozen=True)
class Pages:
    """`pages` is like 1-3,7,9-; all by default. `rotate` is clockwise."""

    path: str
    pages: str = ""
    rotate: Literal[0, 90, 180, 270] = 0


@dataclass(frozen=True)
class Slide:
    """Beside or in place of its points: a table (headings first), a chart or a picture's path."""

    title: str = ""
    points: tuple[str, ...] = ()
    notes: str = ""
    table: tuple[tuple[str, ...], ...] = ()
    chart: Chart | None = None
    picture: str = ""

    @property
    def has_figure(self) -> bool:
        return bool(self.table or self.chart or self.picture)


@dataclass(frozen=True)
class SlideEdit:
    """add: `content` becomes slide `number`. change: sets only what `content` gives. replace_text:
    `old` by `new`, in all slides if `number` is 0. move: to be slide `to`.
    """

    action: Literal["add", "change", "replace_text", "move", "delete"]
    number: int = 0
    content: Slide | None = None
    old: str = ""
    new: str = ""
    to: int = 0


@dataclass(frozen=True)
class PageSetup:
    """In inches."""

    width: float
    height: float
    margin: float = 0.95

    @property
    def text_width(self) -> float:
        return self.width - 2 * self.margin

    @property
    def room_for_picture(self) -> tuple[float, float]:
        return self.text_width, self.height * 0.55

    @property
    def room_in_line(self) -> tuple[float, float]:
        return self.text_width / 4, 1.2


@dataclass(frozen=True)
class CalendarEvent:
    """`start` and `end` are like 2031-12-24T18:30, or for whole days the first and the last date.
    `time_zone` is the user's unless named. `repeat` is like FREQ=WEEKLY;BYDAY=MO;COUNT=10."""

    title: str
    start: str
    end: str = ""
    time_zone: str = ""
    location: str = ""
    notes: str = ""
    repeat: str = ""
    remind_minutes: int | None = None
