"""Reads PPTX: each slide's text, tables, chart data and notes."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape

from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.markup import (
    Element,
    local_name,
    parse,
    row,
    strikethrough,
    superscript,
)


def read(file: File) -> Generator[Progress, None, Content]:
    slides = Presentation(file.path).slides
    sections = []
    for number, slide in enumerate(slides, 1):
        yield Progress(f"Slide {number} of {len(slides)}", number - 1, len(slides))
        title = slide.shapes.title
        lines = list(_lines(sorted(slide.shapes, key=lambda shape: shape != title)))
        for link in slide.part.rels.values():
            if link.reltype.endswith("/diagramData"):  # SmartArt
                lines += (
                    t.text or "" for t in parse(link.target_part.blob).iterfind(".//{*}p//{*}t")
                )
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            lines.append(f"Notes: {notes.text}")
        text = "\n".join(filter(str.strip, lines))
        hidden = slide.element.get("show") in ("0", "false")
        sections.append(Section(text, f"{'hidden ' * hidden}slide {number}", number))
    return Content(sections)


def _lines(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _lines(shape.shapes)
        elif shape.has_text_frame:
            yield _text(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield from (
                row(_text(cell.text_frame) for cell in line.cells) for line in shape.table.rows
            )
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _text(frame: Any) -> str:
    """Take a frame's text from its XML, several times quicker than through python-pptx."""
    paragraphs = frame._element.iterfind("{*}p")
    return "\n".join("".join(map(_run_text, paragraph)) for paragraph in paragraphs)


def _run_text(element: Element) -> str:
    text = "\n" if local_name(element) == "br" else element.findtext("{*}t", "")
    if (font := element.find("{*}rPr")) is not None:
        text = superscript(text) if font.get("baseline", "0")[0] not in "-0" else text
        text = strikethrough(text) if font.get("strike", "noStrike") != "noStrike" else text
    return text


def _chart(chart: Any) -> Iterator[str]:
    if chart.has_title:
        yield chart.chart_title.text_frame.text
    try:
        for plot in chart.plots:
            yield row(["Chart", *map(str, plot.categories)])
            for series in plot.series:
                yield row([series.name, *("" if v is None else f"{v:.15g}" for v in series.values)])
    except (NotImplementedError, ValueError):  # python-pptx knows only the common kinds
        yield "(a chart that could not be read)"
