"""Pages, sheets and pictures of a file. It runs in a worker, which keeps the last few open."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from PIL import Image

from desktop_agent.core.documents import CHART_SIZE, Cell, Found, Outline, format_of
from desktop_agent.core.errors import Problem
from desktop_agent.documents.notation import column_name, column_number
from desktop_agent.documents.parsing import MAX_MEMORY_BYTES
from desktop_agent.documents.pictures import open_picture
from desktop_agent.documents.readers import File, too_large
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.xlsx import calculated
from desktop_agent.documents.sources import MAX_FILE_BYTES, name_of, stamp_of, stat_file, suffix_of
from desktop_agent.documents.structure import main_part, worded_errors
from desktop_agent.documents.structure.charts import read_chart
from desktop_agent.documents.structure.workbook import REFERENCE, Workbook
from desktop_agent.system.platform import host

_LONGEST_SIDE = 4000  # pixels
_PIXELS = 96 / 72  # in a point
_KEPT_OPEN = 2
_open: dict[tuple[str, str, str], "Document"] = {}  # by path, stamp and password


class Document:
    """A file as pages. With `brief`, only the start of a Word file is laid out."""

    def __init__(self, path: str, name: str, password: str = "", *, brief: bool = False) -> None:
        self.file = File(path, name, suffix_of(name), password=password)
        self.format = format_of(name)
        self._brief = brief
        self._stack = ExitStack()

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def part(self) -> Part:
        part = self._stack.enter_context(main_part(self.file))
        if self.format != "workbook":
            return part
        return self._stack.enter_context(
            main_part(self._stack.enter_context(calculated(self.file)))
        )

    @cached_property
    def book(self) -> Workbook:
        return Workbook(self.part)

    @cached_property
    def pdf(self) -> Any:
        if self.format == "word":
            from desktop_agent.documents.pages.word import word_pdf

            return self._load(word_pdf(self.part, 60 if self._brief else None))
        if self.format == "slides" and self.part:
            from desktop_agent.documents.pages.slides import slides_pdf

            return self._load(slides_pdf(self.file.path))
        return self._load(self.file.path)

    def outline(self) -> Outline:
        if self.format == "workbook":
            from desktop_agent.documents.pages.sheets import grid_of

            return Outline(grids=tuple(grid_of(*each) for each in self.book.sheets.items()))
        if self.format == "picture":
            return Outline((open_picture(self.file.path, self.file.name).size,))
        sizes = map(self.pdf.get_page_size, range(len(self.pdf)))
        return Outline(tuple((width * _PIXELS, height * _PIXELS) for width, height in sizes))

    def image(self, page: int, width: int, sheet: str = "") -> Image.Image:
        """A page, counted from 1. In a workbook `page` is the first row to show."""
        if self.format == "picture":
            picture = open_picture(self.file.path, self.file.name, fit=_LONGEST_SIDE)
            picture.thumbnail((width, _LONGEST_SIDE))
            return picture
        drawn = self._page(page, sheet)
        scale = min(width / drawn.get_width(), _LONGEST_SIDE / max(drawn.get_size()))
        image: Image.Image = drawn.render(scale).to_pil()
        return image

    def png(self, page: int, width: int, sheet: str = "") -> bytes:
        return _png(self.image(page, width, sheet))

    def chart(self, sheet: str, number: int, width: int) -> bytes:
        from desktop_agent.documents.pages.charts import chart_image

        chart = read_chart(self.book.sheets[sheet].charts[number - 1].root, self.book)
        scale = min(width, _LONGEST_SIDE) / CHART_SIZE[0]
        return _png(Image.fromqimage(chart_image(chart, *CHART_SIZE, scale)))

    def text(self, page: int, sheet: str = "") -> str:
        return str(self._page(page, sheet).get_textpage().get_text_bounded()).replace("\r", "")

    def marks(self, page: int) -> list[tuple[str, str]]:
        """The fields, links and comments on a page of a PDF: the noun and the words of each."""
        from desktop_agent.documents.readers.pdf_annotations import listed_marks

        return listed_marks(self.pdf, self.pdf[page - 1])

    def rows(self, sheet: str, numbers: range) -> list[dict[int, Cell]]:
        return [self.book.sheets[sheet].row(number) for number in numbers]

    def find(self, words: str, after: int = 0, skip: int = 0) -> Found | None:
        """Where words are, from the page after `after` and round the end; past `skip` others."""
        count, seen = len(self.pdf), 0
        pattern = re.compile(r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", words))), re.I)
        for number in ((after + n) % count for n in range(count) if pattern.pattern):
            page = self.pdf[number]
            text, height = page.get_textpage(), page.get_height()
            for match in pattern.finditer(text.get_text_range()):
                if (seen := seen + 1) > skip:
                    boxes = range(text.count_rects(match.start(), len(match[0])))
                    return Found(number + 1, _lines(map(text.get_rect, boxes), height))
        return self.find(words, after, skip % seen) if seen else None

    def find_cell(self, words: str, sheet: str, cell: str) -> tuple[str, str] | None:
        """The next cell that shows these words, through all sheets and round the end."""
        names, wanted = list(self.book.sheets), words.casefold()
        at = names.index(sheet)
        here = (int(ref[4]), column_number(ref[2])) if (ref := REFERENCE.match(cell)) else (0, 0)
        for turn, name in enumerate(names[at:] + names[: at + 1]):
            own, start = self.book.sheets[name], (0, 0) if turn else here
            for y in (y for y in own.spans if y >= start[0]):
                for x, found in own.row(y).items():
                    if (y, x) > start and wanted in f"{found.text}\n{found.value}".casefold():
                        return name, f"{column_name(x)}{y}"
        return None

    def _page(self, number: int, sheet: str) -> Any:
        if self.format == "workbook":
            from desktop_agent.documents.pages.sheets import sheet_pdf

            sheets = self.book.sheets
            sheet = sheet or min(sheets, key=lambda name: sheets[name].hidden)
            if sheet not in sheets:
                raise Problem(f"{self.file.name} has no sheet {sheet}, only {', '.join(sheets)}.")
            return self._load(sheet_pdf(self.book, sheet, max(number, 1)))[0]
        if not 0 < number <= len(self.pdf):
            raise Problem(f"{self.file.name} has no page {number}: the last is {len(self.pdf)}.")
        return self.pdf[number - 1]

    def _load(self, source: str | bytes) -> Any:
        from pypdfium2 import PdfDocument

        pdf = PdfDocument(source, self.file.password or None)
        self._stack.callback(pdf.close)
        pdf.init_forms()
        return pdf


def _png(image: Image.Image) -> bytes:
    image.save(data := io.BytesIO(), "PNG", compress_level=1)
    return data.getvalue()


def _lines(boxes: Iterable[tuple[float, ...]], height: float) -> tuple[tuple[float, ...], ...]:
    """One box in pixels for each line, from those of a PDF's letters, which count upwards."""
    lines: list[tuple[float, ...]] = []
    for box in boxes:
        last = lines.pop() if lines and box[3] > lines[-1][1] and box[0] >= lines[-1][0] else box
        lines.append((last[0], min(last[1], box[1]), max(last[2], box[2]), max(last[3], box[3])))
    flipped = ((x, height - top, right - x, top - y) for x, y, right, top in lines)
    return tuple(tuple(n * _PIXELS for n in box) for box in flipped)


def call(path: str, password: str, method: str, *args: object) -> object:
    """Call a method of the `Document` at a path."""
    with _checked(path) as stamp:
        if not (document := _open.get(key := (path, stamp, password))):
            if len(_open) >= _KEPT_OPEN:
                _open.pop(next(iter(_open))).close()
            document = _open[key] = Document(path, name_of(path), password)
        return getattr(document, method)(*args)


@contextmanager
def _checked(path: str) -> Iterator[str]:
    """Refuse what cannot be drawn, and give the file's stamp."""
    host.limit_memory(MAX_MEMORY_BYTES)
    status, name = stat_file(path), name_of(path)
    if not format_of(name):
        raise Problem(f"{name} is not a PDF, a picture, or a Word, Excel or PowerPoint file.")
    if status.st_size > MAX_FILE_BYTES:
        raise too_large(File(path, name, ""), MAX_FILE_BYTES)
    with worded_errors(name):
        yield stamp_of(status)
