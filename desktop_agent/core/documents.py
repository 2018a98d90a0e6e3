"""What is shown of a document: its pages and sheets, and how two versions differ in meaning."""

import os
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Format = Literal["word", "workbook", "slides", "pdf", "picture"]
# "shown" is for what a document holds, when all of it is new or deleted.
Verb = Literal["added", "removed", "changed", "moved", "renamed", "shown"]
Mark = Literal["", "removed", "added"]

LARGEST_COMPARED = 30_000_000  # bytes
CHART_SIZE = 620, 340  # pixels
TOO_LARGE = f"It is larger than {LARGEST_COMPARED // 10**6} MB."

_SUFFIXES: dict[Format, str] = {
    "word": "docx docm dotx",
    "workbook": "xlsx xlsm xltx",
    "slides": "pptx pptm",
    "pdf": "pdf",
    "picture": "png jpg jpeg gif webp bmp tif tiff avif heic",
}
_FORMATS = {f".{suffix}": name for name, own in _SUFFIXES.items() for suffix in own.split()}


def format_of(path: str) -> Format | None:
    """The kind of document that a file's name promises, if it is one that can be compared."""
    return _FORMATS.get(os.path.splitext(path)[1].lower())


@dataclass(frozen=True, slots=True)
class Versions:
    """The bytes of a document before and after a change. None is for a file that is not there."""

    before: bytes | None = field(default=None, repr=False)
    after: bytes | None = field(default=None, repr=False)
    missing: str = ""  # a sentence on why the bytes are not at hand


class Span(NamedTuple):
    """A stretch of a text that was kept, removed or added."""

    text: str
    mark: Mark = ""


@dataclass(frozen=True, slots=True)
class TextEdit:
    """A changed passage, with the words around it."""

    verb: Verb
    place: str  # the heading above it, "Slide 3", "Page 2"
    spans: tuple[Span, ...]
    kind: Literal["text", "tracked", "accepted", "rejected", "comment", "format", "link"] = "text"
    author: str = ""
    about: str = ""  # the words that a comment is on


@dataclass(frozen=True, slots=True)
class CellEdit:
    """A cell whose value or formula differs. Values are as the sheet shows them."""

    sheet: str
    cell: str
    label: str  # the headings of its row and column
    old: str
    new: str
    old_formula: str = ""
    new_formula: str = ""
    follows: bool = False  # it has the same formula, and only its result differs


@dataclass(frozen=True, slots=True)
class PartEdit:
    """Rows, columns, sheets, slides, pages, charts or pictures that came, went or moved."""

    verb: Verb
    noun: str
    name: str = ""  # "4", "C–E", a sheet's name, a chart's title
    place: str = ""
    count: int = 1
    detail: str = ""  # the start of what it holds; for one that was renamed or moved, what it was


@dataclass(frozen=True, slots=True)
class PictureEdit:
    """Small copies of a picture, page or chart, as it was and as it is."""

    place: str
    old_image: bytes = field(default=b"", repr=False)
    new_image: bytes = field(default=b"", repr=False)
    old_size: tuple[int, int] | None = None  # of a picture file, in pixels
    new_size: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class Table:
    """The top left corner of a new or deleted sheet."""

    sheet: str
    rows: tuple[tuple[str, ...], ...]
    height: int
    width: int


@dataclass(frozen=True, slots=True)
class Loss:
    """Something that the old version has and the new one lacks, which is easy to overlook."""

    noun: str  # "chart", "comment", "macro"; a "formula" was replaced by its value
    count: int = 1
    names: tuple[str, ...] = ()  # of the first few


Edit = TextEdit | CellEdit | PartEdit | PictureEdit | Table


@dataclass(frozen=True, slots=True)
class DocumentDiff:
    """What a change does to a document. With `problem` set (a sentence), that is not known."""

    edits: tuple[Edit, ...] = ()  # the first few
    more: int = 0
    losses: tuple[Loss, ...] = ()
    holds: tuple[tuple[str, int], ...] = ()  # of a new or deleted one: ("page", 3)
    problem: str = ""
    broken: bool = False  # the old version opens, and the new one does not
    thumbnail: bytes = field(default=b"", repr=False)  # of the start of the new version


class Cell(NamedTuple):
    text: str  # as the sheet shows it
    value: str = ""  # as it is stored
    formula: str = ""
    number: bool = False
    bold: bool = False
    ink: str = ""  # "#rrggbb"
    fill: str = ""


class Grid(NamedTuple):
    """The size of a sheet."""

    name: str
    rows: int
    widths: tuple[int, ...]  # of its columns, in pixels
    charts: int
    hidden: bool


class Outline(NamedTuple):
    """What a viewer needs to know before it draws anything."""

    pages: tuple[tuple[float, float], ...] = ()  # their sizes, in pixels
    grids: tuple[Grid, ...] = ()


class Found(NamedTuple):
    """Where words are on a page."""

    page: int
    boxes: tuple[tuple[float, ...], ...] = ()  # left, top, width and height, in pixels
