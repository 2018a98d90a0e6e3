"""Reads PPTX: all that each slide shows, with its notes and comments."""

from collections.abc import Generator, Iterator

from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers import File, package
from desktop_agent.documents.readers.drawings import shape_text
from desktop_agent.documents.readers.markup import Element, attribute, child
from desktop_agent.documents.readers.package import Part

_NO = ("0", "false")


def read(file: File) -> Generator[Progress, None, Content]:
    with package.opened(file) as top:
        (deck,) = top.related("officeDocument")
        authors = {
            author.get("id"): author.get("name")
            for part in deck.related("commentAuthors", "authors")
            for author in part.root
        }
        # Each has a plain id too, which comes in either order.
        keys = [s.xpath("string(@*[namespace-uri()])") for s in deck.root.iterfind("*/{*}sldId")]
        templates: set[str] = set()
        sections = []
        for number, key in enumerate(keys, 1):
            yield Progress(f"Slide {number} of {len(keys)}", number - 1, len(keys))
            if not (slide := deck.follow(key)):
                raise ValueError("a slide is missing")
            texts = [*_own(slide), *_inherited(slide, templates), *_remarks(slide, authors)]
            hidden = slide.root.get("show") in _NO
            sections.append(Section("".join(texts), f"{'hidden ' * hidden}slide {number}", number))
    return Content(sections)


def _role(shape: Element) -> str | None:
    """What a placeholder is for, such as "title". None for any other shape."""
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return None if placeholder is None else attribute(placeholder, "type")


def _shapes(part: Part) -> list[Element]:
    return list(child(part.root, "cSld", "spTree"))


def _own(slide: Part) -> Iterator[str]:
    shapes = sorted(_shapes(slide), key=lambda shape: _role(shape) not in ("title", "ctrTitle"))
    for shape in (*shapes, *slide.root.iterfind("{*}cSld/{*}bg")):
        yield shape_text(shape, slide)


def _inherited(part: Part, seen: set[str]) -> Iterator[str]:
    """What a slide's layout and master add to it, given with the first slide that has them."""
    if part.root.get("showMasterSp") in _NO:
        return
    for template in part.related("slideLayout" if "/slides/" in part.name else "slideMaster"):
        if template.name not in seen:
            seen.add(template.name)
            fixed = (shape for shape in _shapes(template) if _role(shape) is None)
            if text := "".join(shape_text(shape, template) for shape in fixed):
                yield f"On all slides of this layout: {text}"
            yield from _inherited(template, seen)


def _remarks(slide: Part, authors: dict[str, str]) -> Iterator[str]:
    for notes in slide.related("notesSlide"):
        written = (shape for shape in _shapes(notes) if _role(shape) in ("body", None))
        if text := "".join(shape_text(shape, notes) for shape in written):
            yield f"Notes: {text}"
    for part in slide.related("comments"):
        for comment in part.root.iter("{*}cm", "{*}reply"):
            body = child(comment, "txBody")
            text = comment.findtext("{*}text", "") if body is None else shape_text(body, part)
            yield f"Comment by {authors.get(comment.get('authorId'), 'someone')}: {text.strip()}\n"
