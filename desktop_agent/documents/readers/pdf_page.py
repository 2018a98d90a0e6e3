"""Reads one page of a PDF: its words, what lies over them, and its pictures."""

from collections.abc import Callable, Iterator
from contextlib import closing
from ctypes import c_float
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from math import hypot
from typing import TYPE_CHECKING, Any, cast

import pypdfium2 as pdfium
from pypdfium2 import raw

from desktop_agent.core.errors import Problem
from desktop_agent.documents import notation
from desktop_agent.documents.layout import Box, Ruler, arrange, joined
from desktop_agent.documents.picture_text import PictureText
from desktop_agent.documents.readers.pdf_annotations import Mark, take_marks
from desktop_agent.documents.readers.pdf_text import Edges, TextLayer, repaired, upright

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 3300  # pixels: 300 dpi for a letter
_LEAST_PICTURE = 8  # points
_MOST_PICTURES = 200  # on a page; more are the tiles of one
_MOST_STRETCH = 2.5  # a fax is stretched to twice its height
_DRAWING = 12  # curves and polygons; fewer are mostly frames
_OUTLINES = 50  # on a page with no text, these may be its letters
_RECOGNISED = "[scanned: this text was recognised, and may have errors]"


@dataclass
class _Graphics:
    """What a page draws besides text."""

    pictures: list[Edges] = field(default_factory=list)
    stretched: dict[Edges, Any] = field(default_factory=dict)  # too much so to be recognised
    rules: list[Edges] = field(default_factory=list)  # thin level lines
    curves: list[Edges] = field(default_factory=list)
    texts: list[Any] = field(default_factory=list)


def read_page(
    document: pdfium.PdfDocument, index: int, reader: PictureText, ruler: Ruler
) -> tuple[str, str]:
    """A page's text, and the cause if a scan on it is unread."""
    with closing(document[index]) as page:
        if not raw.FPDFPage_GetAnnotCount(page):
            return _read(page, [], reader, ruler)
        marks = take_marks(document, index, page)
    with closing(document[index]) as page:
        return _read(page, marks, reader, ruler)


def _read(
    page: pdfium.PdfPage, marks: list[Mark], reader: PictureText, ruler: Ruler
) -> tuple[str, str]:
    graphics = _Graphics()
    _collect(page, graphics)
    with closing(page.get_textpage()) as handle:
        layer = TextLayer(handle, graphics.texts)
        words = layer.words(each=bool(marks or graphics.rules))

    def placed(edges: Edges, text: str = "") -> Box:
        return Box(text, *upright(layer.turns, *edges))

    notes = [placed(mark.edges, mark.text) for mark in marks if mark.kind == "note"]
    areas = _merged(graphics.pictures, page)
    if not words and not areas and len(graphics.curves) > _OUTLINES:
        areas = [page.get_bbox()]
    elif len(graphics.curves) >= _DRAWING:
        notes.append(placed(_union(graphics.curves), notation.unread("drawing, bar its words")))
    cause = ""
    for edges in areas:
        box = placed(edges)
        inside = sum(word.area for word in words if box.holds(word))
        if inside and any(map(_is_invisible, graphics.texts)):
            continue  # a scan that was recognised when it was made
        draw = partial(_picture, page, edges, graphics)
        if inside > box.area * 0.15:
            text = notation.unread("picture behind the text")
        elif words and box.area < placed(page.get_bbox()).area / 3:
            text = reader.figure(draw)
        else:
            try:
                text = reader.scan(draw)
                text = f"{_RECOGNISED}\n{text}" if text else notation.unread("picture with no text")
            except Problem as problem:
                text = notation.unread(cause := f"scanned. {problem}".removesuffix("."))
        notes.append(box._replace(text=text))
    lines = {(word.top, word.bottom): word for word in words}.values()
    for rule in map(placed, graphics.rules):
        if any(_crosses(rule, line) for line in lines):
            words = _wrapped(words, partial(_is_struck, rule), "~~{}~~")
    for mark in marks:
        if mark.kind == "value":
            words.append(_on_its_line(placed(mark.edges, mark.text), words))
        elif mark.kind != "note":
            words = _marked(words, mark, placed(mark.edges))
    return repaired("\n".join([arrange(words, notes, ruler), *layer.slanted]).strip()), cause


def _collect(page: Any, into: _Graphics, form: Any = None, matrix: Any = None) -> None:
    count, get = raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
    if form is not None:
        count, get = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
    parent = page.raw if form is None else form
    bounds = [c_float() for _ in range(4)]
    for number in range(count(parent)):
        kind = raw.FPDFPageObj_GetType(part := get(parent, number))
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            into.texts.append(part)
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            raw.FPDFPageObj_GetMatrix(part, own := raw.FS_MATRIX())
            inner = pdfium.PdfMatrix.from_raw(own)
            _collect(page, into, part, inner.multiply(matrix) if matrix else inner)
        elif raw.FPDFPageObj_GetBounds(part, *bounds):
            found: Any = tuple(edge.value for edge in bounds)
            left, bottom, right, top = edges = matrix.on_rect(*found) if matrix else found
            if kind == raw.FPDF_PAGEOBJ_IMAGE:
                into.pictures.append(edges)
                if _is_stretched(picture := pdfium.PdfObject(part, page)):
                    into.stretched[edges] = picture
            elif top - bottom < 2.5 < right - left:
                into.rules.append(edges)
            elif raw.FPDFPath_CountSegments(part) > 5:
                into.curves.append(edges)


def _is_stretched(picture: Any) -> bool:
    (width, height), matrix = picture.get_px_size(), picture.get_matrix()
    across, down = hypot(matrix.a, matrix.b) * height, hypot(matrix.c, matrix.d) * width
    return bool(max(across, down) > _MOST_STRETCH * min(across, down))


def _union(areas: list[Edges]) -> Edges:
    lefts, bottoms, rights, tops = zip(*areas, strict=True)
    return min(lefts), min(bottoms), max(rights), max(tops)


def _shared(a: Edges, b: Edges) -> Edges:
    """Where two areas overlap. Its size is negative if they are apart."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def _side(edges: Edges) -> float:
    return min(edges[2] - edges[0], edges[3] - edges[1])


def _merged(pictures: list[Edges], page: pdfium.PdfPage) -> list[Edges]:
    """Join the pictures that touch, since a scanner may cut a page into strips."""
    areas: list[Edges] = []
    for edges in [_union(pictures)] if pictures[_MOST_PICTURES:] else pictures:
        touching = [area for area in areas if _side(_shared(area, edges)) > -1]
        areas = [area for area in areas if area not in touching] + [_union([edges, *touching])]
    visible = (_shared(area, page.get_bbox()) for area in areas)
    return [area for area in visible if _side(area) >= _LEAST_PICTURE]


def _is_invisible(text: Any) -> bool:
    return bool(raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE)


def _picture(page: pdfium.PdfPage, edges: Edges, graphics: _Graphics) -> "Image":
    """Draw a part of the page without its typed text, which is read already."""
    if stored := graphics.stretched.get(edges):
        return cast("Image", stored.get_bitmap().to_pil().copy())
    for text in graphics.texts:
        raw.FPDFPageObj_SetIsActive(text, False)
    left, bottom, right, top = page.get_bbox()
    margins = [edges[0] - left, edges[1] - bottom, right - edges[2], top - edges[3]]
    turns = page.get_rotation() // 90
    scale = min(300 / 72, _LONGEST_SIDE / max(edges[2] - edges[0], edges[3] - edges[1]))
    crop = margins[turns:] + margins[:turns]
    drawn = page.render(scale, crop=crop, grayscale=True, may_draw_forms=False)
    return cast("Image", drawn.to_pil().copy())


def _crosses(rule: Box, line: Box) -> bool:
    return 0.4 * line.height < rule.middle - line.top < 0.68 * line.height


def _is_struck(rule: Box, word: Box) -> bool:
    """Whether a line runs through the middle of a word, from its start to its end."""
    return (
        _crosses(rule, word)
        and rule.left - word.height / 2 < word.left < word.right < rule.right + word.height / 2
    )


def _on_its_line(field: Box, words: list[Box]) -> Box:
    """Give a field's value the height of its label, since the field may be much taller."""
    level = [word for word in words if field.top <= word.middle <= field.bottom]
    if label := min(level, key=lambda w: (w.top // 8, abs(field.gap_to(w))), default=None):
        return field._replace(top=label.top, bottom=label.bottom)
    return field._replace(bottom=min(field.bottom, field.top + 12))


def _marked(words: list[Box], mark: Mark, area: Box) -> list[Box]:
    if mark.kind != "link":
        form = "~~{}~~" if mark.kind == "strike" else f"[{mark.kind}: {{}}]"
        return _wrapped(words, area.holds, form)
    beneath = [word for word in words if area.holds(word)]
    if not beneath:  # it is on a picture, or on part of a word
        return [*words, _on_its_line(area._replace(text=f"[link]({mark.text})"), words)]
    if mark.text.removeprefix("mailto:").rstrip("/") in joined(beneath).text:
        return words
    return _wrapped(words, area.holds, f"[{{}}]({mark.text})")


def _wrapped(words: list[Box], chosen: Callable[[Box], bool], form: str) -> list[Box]:
    """Put each stretch of chosen words in the place of the braces of `form`."""
    before, _, after = form.partition("{}")

    def stretches() -> Iterator[Box]:
        for inside, group in groupby(words, chosen):
            stretch = list(group)
            if inside:
                stretch[0] = stretch[0]._replace(text=before + stretch[0].text)
                stretch[-1] = stretch[-1]._replace(text=stretch[-1].text + after)
            yield from stretch

    return list(stretches())
