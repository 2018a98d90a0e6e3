"""Compares two versions of a document of any format."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from PIL import Image

from desktop_agent.core.documents import (
    CellEdit,
    DocumentDiff,
    Edit,
    Loss,
    PartEdit,
    PictureEdit,
    Verb,
    Versions,
    format_of,
)
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.documents.compare.inventory import inventory, pdf_inventory
from desktop_agent.documents.compare.text import line_edits, paired
from desktop_agent.documents.compare.word import word_edits
from desktop_agent.documents.compare.workbook import corner, workbook_edits
from desktop_agent.documents.pages.rendering import Document
from desktop_agent.documents.parsing import MAX_MEMORY_BYTES
from desktop_agent.documents.pictures import open_picture
from desktop_agent.documents.readers.markup import attribute, parse
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.sources import suffix_of
from desktop_agent.documents.structure import worded_errors
from desktop_agent.documents.structure.charts import Chart, read_chart
from desktop_agent.documents.structure.word import Word
from desktop_agent.system.platform import host

MOST_EDITS = 200
MOST_PICTURES = 4
_LARGEST_PARSED = 5_000_000  # bytes of a part
_PAGES_SEEN = 60  # whose looks are compared, beside their text
_SIDE, _THUMBNAIL = 960, 280  # pixels


class _Page(NamedTuple):
    number: int
    lines: list[str]
    look: bytes


def compare(name: str, versions: Versions) -> DocumentDiff:
    host.limit_memory(MAX_MEMORY_BYTES)
    with ExitStack() as stack, worded_errors(name):
        folder = stack.enter_context(TemporaryDirectory())

        def opened(side: str, data: bytes | None) -> Document | None:
            if data is None:
                return None
            (path := Path(folder, side + suffix_of(name))).write_bytes(data)
            return stack.enter_context(
                closing(Document(str(path), name, brief=format_of(name) == "word"))
            )

        old, new = opened("old", versions.before), opened("new", versions.after)
        diff = _checked(old, new) if old and new else _whole(old, new)
        with suppress(Exception):  # the comparison stands, even if its page cannot be drawn
            diff = replace(diff, thumbnail=_thumbnail(new) if new else b"")
        return diff


def _checked(old: Document, new: Document) -> DocumentDiff:
    """The difference, or else which of the versions does not open."""
    name, difference = new.file.name, _whole if new.format == "picture" else _difference
    try:
        with worded_errors(name):
            if new.format not in ("pdf", "picture"):
                _parse_changed_parts(old.part, new.part)
            return difference(old, new)
    except Problem as problem:
        said = str(problem)
    try:
        with worded_errors(name):
            difference(old, old)
    except Problem as problem:
        return DocumentDiff(problem=str(problem).replace(name, f"The old version of {name}", 1))
    return DocumentDiff(problem=said.replace(name, f"The new version of {name}", 1), broken=True)


def _parse_changed_parts(old: Part, new: Part) -> None:
    """Office refuses a file over any part that is not XML, as a script's own markup may be."""
    for part in new.all_parts():
        if part.name.endswith((".xml", ".rels")) and part.size < _LARGEST_PARSED:
            was = old.at(f"/{part.name}")
            if not (was.exists and was.data == part.data):
                parse(part.data)


def _whole(old: Document | None, new: Document | None) -> DocumentDiff:
    """A picture as it was and is, or what a new or deleted document holds."""
    document = new or old
    assert document
    if document.format == "workbook":
        sheets = document.book.sheets
        tables = [corner(*each) for each in list(sheets.items())[:3]]
        charts = [PictureEdit(place, new_image=_chart(c)) for place, c in _charts(document)[:2]]
        holds = {"sheet": len(sheets), "chart": len(_charts(document))}
        return DocumentDiff((*tables, *charts), holds=tuple(p for p in holds.items() if p[1]))
    images = [_image(side, 1) if side else b"" for side in (old, new)]
    if document.format == "picture":
        sizes = [side.outline().pages[0] if side else None for side in (old, new)]
        was, now = (size and (int(size[0]), int(size[1])) for size in sizes)
        return DocumentDiff((PictureEdit("", images[0], images[1], was, now),))
    noun = "slide" if document.format == "slides" else "page"
    first = PictureEdit(f"{noun.title()} 1", images[0], images[1])
    if document.format == "word":  # only Word itself knows how many pages it has
        texts = (
            "".join(p.itertext("{*}t", with_tail=False)) for p in document.part.root.iter("{*}p")
        )
        return DocumentDiff((first,), holds=(("word", sum(len(t.split()) for t in texts)),))
    return DocumentDiff((first,), holds=((noun, len(document.pdf)),))


def _difference(old: Document, new: Document) -> DocumentDiff:
    had, has = (pdf_inventory(d) if d.format == "pdf" else inventory(d.part) for d in (old, new))
    losses = [Loss(noun, count) for noun, count in (had - has).items()]
    edits: list[Edit]
    if new.format == "word":
        edits = list(word_edits(Word(old.part), Word(new.part)))
    elif new.format == "workbook":
        edits = list(workbook_edits(old.book, new.book))
        edits.sort(key=lambda edit: isinstance(edit, CellEdit) and edit.follows)
        cells = [
            e for e in edits if isinstance(e, CellEdit) and e.old_formula and not e.new_formula
        ]
        losses += [Loss("formula", len(cells), tuple(e.cell for e in cells[:3]))] * bool(cells)
    else:
        edits = list(_page_edits(old, new))
    parts = (e for e in edits if isinstance(e, PartEdit) and e.verb == "removed")
    if gone := [edit for edit in parts if edit.noun in ("sheet", "slide")]:
        losses.insert(0, Loss(gone[0].noun, len(gone), tuple(edit.name for edit in gone[:3])))
    gained = has - had
    del gained["comment"], gained["link"]
    edits += [PartEdit("added", noun, count=count) for noun, count in gained.items()]
    pictures = []
    if new.format in ("word", "workbook"):  # pages and slides have been drawn whole
        charts, replaced = list(_chart_edits(old, new)), list(_replaced_pictures(old, new))
        pictures = [*charts, *replaced[:MOST_PICTURES]]
        edits += [PartEdit("changed", "picture", count=len(replaced))] * bool(replaced)
        if charts and not (edits or losses):
            edits.append(PartEdit("changed", "chart", count=len(charts)))
    more = max(0, len(edits) - MOST_EDITS)
    return DocumentDiff((*edits[:MOST_EDITS], *pictures), more, tuple(losses))


def _page_edits(old: Document, new: Document) -> Iterator[Edit]:
    noun, pictures = "slide" if new.format == "slides" else "page", MOST_PICTURES
    pairs = list(paired(_pages(old), _pages(new), lambda page: " ".join(page.lines).split()))
    gone = {tuple(was.lines): was for was, now in pairs if was and not now and was.lines}
    moved = {
        now.number: gone.pop(tuple(now.lines))
        for was, now in pairs
        if now and not was and tuple(now.lines) in gone
    }
    for was, now in pairs:
        page = now or was
        assert page
        place, start = f"{noun.title()} {page.number}", headline(" ".join(page.lines))
        if was and now:
            if was.lines == now.lines and (was.look == now.look or not (was.look and now.look)):
                continue
            yield from line_edits(place, was.lines, now.lines)
            if was.lines == now.lines:
                yield PartEdit("changed", noun, str(page.number), detail="it looks different")
        elif now and now.number in moved:
            yield PartEdit(
                "moved", noun, str(now.number), detail=f"{noun} {moved[now.number].number}"
            )
            continue
        elif was in moved.values():
            continue
        else:
            verb: Verb = "added" if now else "removed"
            yield PartEdit(verb, noun, str(page.number), detail=start)
        if (pictures := pictures - 1) >= 0:
            before = _image(old, was.number) if was else b""
            yield PictureEdit(place, before, _image(new, now.number) if now else b"")


def _pages(document: Document) -> list[_Page]:
    if document.format == "slides":
        ids = document.part.root.iterfind("{*}sldIdLst/*")
        keys = (next(v for k, v in entry.items() if k.endswith("}id")) for entry in ids)
        texts = [
            [
                "".join(paragraph.itertext("{*}t"))
                for part in (slide, *slide.related("notesSlide"))
                for paragraph in part.root.iter("{*}p")
                if attribute(paragraph.find("{*}fld"), "type") != "slidenum"
            ]
            for slide in filter(None, map(document.part.follow, keys))
        ]
    else:
        texts = [
            [*document.text(n).splitlines(), *(words for _, words in document.marks(n))]
            for n in range(1, len(document.pdf) + 1)
        ]
    return [
        _Page(
            n,
            [*filter(str.strip, lines)],
            document.image(n, 300).tobytes() if n <= _PAGES_SEEN else b"",
        )
        for n, lines in enumerate(texts, 1)
    ]


def _charts(document: Document) -> list[tuple[str, Chart]]:
    if document.format == "word":
        return [("Chart", read_chart(chart.root)) for chart in document.part.related("chart")]
    book = document.book
    return [
        (f"Chart on {name}", read_chart(chart.root, book))
        for name, sheet in book.sheets.items()
        for chart in sheet.charts
    ]


def _chart_edits(old: Document, new: Document) -> Iterator[PictureEdit]:
    pairs = paired(_charts(old), _charts(new), lambda each: (each[0], each[1].title))
    changed = [(was, now) for was, now in pairs if (was and was[1]) != (now and now[1])]
    for was, now in changed[:MOST_PICTURES]:
        with suppress(ImportError):  # a computer without Qt's libraries still gets the words
            before, after = (_chart(side[1]) if side else b"" for side in (was, now))
            yield PictureEdit((now or was or [""])[0], before, after)


def _replaced_pictures(old: Document, new: Document) -> Iterator[PictureEdit]:
    """Pictures that went while others came. A mere loss or gain shows in the inventory."""
    had, has = (
        {hash(p.data): p for p in side.part.all_parts() if "/media/" in p.name}
        for side in (old, new)
    )
    gone, come = [had[k] for k in had if k not in has], [has[k] for k in has if k not in had]
    for number, pair in enumerate(zip(gone, come, strict=False)):
        images = [b"", b""]
        with suppress(Problem):  # a drawing in a format of Windows
            if number < MOST_PICTURES:
                images = [_small(open_picture(io.BytesIO(p.data), fit=_SIDE)) for p in pair]
        yield PictureEdit("Picture", images[0], images[1])


def _chart(chart: Chart) -> bytes:
    from desktop_agent.documents.pages.charts import chart_image

    return _small(Image.fromqimage(chart_image(chart, 480, 290)))


def _image(document: Document, page: int) -> bytes:
    return _small(document.image(page, _SIDE))


def _thumbnail(document: Document) -> bytes:
    image = document.image(1, _THUMBNAIL)
    return _small(image.crop((0, 0, image.width, min(image.height, 2 * image.width))))


def _small(image: Image.Image) -> bytes:
    image.thumbnail((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    image.convert("RGB").save(data := io.BytesIO(), "JPEG", quality=88)
    return data.getvalue()
