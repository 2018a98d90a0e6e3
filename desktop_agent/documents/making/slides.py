"""Makes and edits slide decks. What is added to a deck takes that deck's layouts and colours."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pptx
from pptx.edit import replace_text, replace_text_at
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.inspect import inspect_text
from pptx.util import Inches, Pt

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted, headline
from desktop_agent.documents.making import slide_figures, style
from desktop_agent.documents.making.inputs import open_package, open_picture
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.slide_figures import Box
from desktop_agent.documents.making.slide_theme import blank_deck
from desktop_agent.documents.making.specs import Made, Slide, SlideEdit, Source

Pictures = Mapping[str, Source]

_BODIES = (PP_PLACEHOLDER.OBJECT, PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.SUBTITLE)
_TEXT_SHARE = 0.38  # of the width, beside a figure
_USUAL_SIZE, _SMALLEST_SIZE = 22, 12  # points


def make(slides: Sequence[Slide], pictures: Pictures) -> Made:
    deck = blank_deck()
    for number, content in enumerate(slides):
        cover = not number and not content.has_figure
        _add(deck, deck.slide_layouts[0 if cover else 1], content, pictures)
    deck.core_properties.title = style.clean(slides[0].title)[:255]
    return _made(deck)


def edit(source: Source, edits: Sequence[SlideEdit], pictures: Pictures) -> Made:
    deck = open_package(source, "PowerPoint deck", pptx.Presentation)
    for each in edits:
        if each.action in ("add", "change") and not each.content:
            raise Problem(f"To {each.action} a slide, give its content.")
        content, count = each.content or Slide(), len(deck.slides)
        match each.action:
            case "add":
                place = _index(each.number or count + 1, count + 1)
                deck.slides.move(_add(deck, _usual_layout(deck), content, pictures), place)
            case "change":
                _fill(deck, deck.slides[_index(each.number, count)], content, pictures)
            case "move":
                deck.slides.move(_index(each.number, count), _index(each.to, count))
            case "delete":
                deck.slides.delete(_index(each.number, count))
            case "replace_text":
                if not each.old or not _replace(deck, each):
                    raise Problem(f"Nothing was changed: “{headline(each.old)}” was not found.")
    return _made(deck)


def _made(deck: Any) -> Made:
    return Made((saved(deck.save),), (f"It has {counted(len(deck.slides), 'slide')}.",))


def _index(number: int, count: int) -> int:
    if not 1 <= number <= count:
        raise Problem(f"Nothing was changed: a slide's number must be from 1 to {count}.")
    return number - 1


def _replace(deck: Any, edit: SlideEdit) -> bool:
    if not edit.number:
        return bool(replace_text(deck, edit.old, edit.new, include_notes=True).replacements)
    slide = deck.slides[_index(edit.number, len(deck.slides))]
    blocks = [block for block in inspect_text(slide).blocks if edit.old in block.text]
    for block in blocks:
        replace_text_at(deck, block.anchor, edit.old, edit.new)
    return bool(blocks)


def _bodies(holder: Any) -> list[Any]:
    return [shape for shape in holder.placeholders if shape.placeholder_format.type in _BODIES]


def _usual_layout(deck: Any) -> Any:
    """The layout with a title and one body that the deck uses most."""

    def rank(layout: Any) -> tuple[bool, int]:
        kinds = [shape.placeholder_format.type for shape in layout.placeholders]
        fits = PP_PLACEHOLDER.TITLE in kinds and len(_bodies(layout)) == 1
        return fits, len(layout.used_by_slides)

    return max((each for master in deck.slide_masters for each in master.slide_layouts), key=rank)


def _add(deck: Any, layout: Any, content: Slide, pictures: Pictures) -> Any:
    slide = deck.slides.add_slide(layout)
    _fill(deck, slide, content, pictures)
    for shape in list(slide.placeholders):
        if shape.has_text_frame and not shape.text_frame.text:
            slide.shapes.delete(shape)
    return slide


def _fill(deck: Any, slide: Any, content: Slide, pictures: Pictures) -> None:
    if bool(content.table) + bool(content.chart) + bool(content.picture) > 1:
        raise Problem("A slide takes one table, chart or picture.")
    room, body = _room(deck, slide), next((b for b in _bodies(slide) if b.has_text_frame), None)
    if content.title:
        title = slide.shapes.title or _text_box(
            slide, Box(room.left, Inches(0.4), room.width, Pt(60))
        )
        _write(title, [content.title])
    if content.notes:
        slide.notes_slide.notes_text_frame.text = style.clean(content.notes)
    figures = [shape for shape in slide.shapes if _is_figure(shape)]
    if content.points:
        if body is None:
            body = _new_body(slide, room)
            if len(figures) == 1:
                room = slide_figures.make_way(body, figures[0], room, _TEXT_SHARE)
        _write(body, content.points)
    if content.has_figure:
        old = [shape for shape in figures if _is_of_kind(shape, content)]
        if len(old) == 1:  # it takes the place of the one that is there
            room = Box.of(old[0])
            slide.shapes.delete(old[0])
        elif body is not None and body.text_frame.text:
            beside, room = room.split(_TEXT_SHARE)
            beside.place(body)
        _add_figure(slide, content, pictures, room)
    if content.points:
        _shrink_to_fit(body, content.points)


def _room(deck: Any, slide: Any) -> Box:
    """Where the layout puts a slide's content."""
    if bodies := _bodies(slide.slide_layout):
        return Box.of(bodies[0])
    width, height = deck.slide_width, deck.slide_height
    return Box(width // 16, height // 4, width * 7 // 8, height * 2 // 3)


def _text_box(slide: Any, box: Box) -> Any:
    shape = slide.shapes.add_textbox(*box)
    shape.text_frame.word_wrap = True
    return shape


def _new_body(slide: Any, room: Box) -> Any:
    if not (bodies := _bodies(slide.slide_layout)):
        return _text_box(slide, room)
    slide.shapes.clone_placeholder(bodies[0])
    return slide.shapes[-1]


def _is_figure(shape: Any) -> bool:
    return bool(shape.has_chart or shape.has_table or hasattr(shape, "image"))


def _is_of_kind(shape: Any, content: Slide) -> bool:
    if content.picture:
        return hasattr(shape, "image")
    return bool(shape.has_chart if content.chart else shape.has_table)


def _add_figure(slide: Any, content: Slide, pictures: Pictures, room: Box) -> None:
    if content.table:
        slide_figures.add_table(slide, content.table, room)
    elif content.chart:
        slide_figures.add_chart(slide, content.chart, room)
    else:
        picture = open_picture(pictures[content.picture])
        width, height = map(int, picture.fitted(room.width, room.height, enlarge=True))
        slide.shapes.add_picture(io.BytesIO(picture.data), *room.centred(width, height))


def _write(shape: Any, lines: Sequence[str]) -> None:
    """Two spaces before a line indent it, and **this** is bold."""
    frame = shape.text_frame
    frame.clear()
    for at, line in enumerate(style.clean("\n".join(lines)).split("\n")):
        paragraph = frame.add_paragraph() if at else frame.paragraphs[0]
        paragraph.level = min((len(line) - len(line.lstrip(" "))) // 2, 4)
        for number, text in enumerate(re.split(r"\*\*(.+?)\*\*", line.strip())):
            if text:
                run = paragraph.add_run()
                run.text, run.font.bold = text, bool(number % 2) or None
        slide_figures.set_direction(paragraph)


def _shrink_to_fit(body: Any, points: Sequence[str]) -> None:
    """By an estimate, since PowerPoint fits text only once someone edits it."""

    def fits(size: int) -> bool:
        across = max(body.width / Pt(size) * 1.9 - 4, 1)
        lines = sum(-(-style.width_of(point) // across) + 0.45 for point in points)
        return bool(lines * Pt(size) * 1.2 <= body.height)

    if not fits(_USUAL_SIZE):
        size = next(filter(fits, range(_USUAL_SIZE, _SMALLEST_SIZE, -1)), _SMALLEST_SIZE)
        for run in (run for paragraph in body.text_frame.paragraphs for run in paragraph.runs):
            run.font.size = Pt(size)
