"""Combines, splits and fills PDF files."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pypdf import PdfReader, PdfWriter
from pypdf.generic import BooleanObject, NameObject

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.specs import Made, Pages, Source

MOST_FILES = 500
_RANGE = re.compile(r"(\d{1,9})(?:\s*([-–])\s*(\d{0,9}))?")
_YES, _NO = ("true", "yes", "on", "x", "1"), ("false", "no", "off", "0", "")
_READ_ONLY, _EDITABLE_CHOICE = 1, 1 << 18  # flags of a field


def open_pdf(source: Source) -> Any:
    try:
        reader = PdfReader(io.BytesIO(source.data))
        # A copy would silently lose the protection, even where no password is needed to read it.
        if not reader.is_encrypted and len(reader.pages):
            return reader
    except Exception:  # pypdf raises whatever its parser meets
        raise Problem(f"{source.name} is damaged, or not a PDF file.") from None
    why = "is protected by a password" if reader.is_encrypted else "has no pages"
    raise Problem(f"{source.name} {why}, so it was left as it is.")


def combine(parts: Sequence[tuple[Source, Pages]]) -> Made:
    writer = PdfWriter()
    for number, (source, wanted) in enumerate(parts, 1):
        reader, start = open_pdf(source), len(writer.pages)
        if len(parts) > 1 and reader.get_fields():  # fields of one name would share one value
            reader.add_form_topname(f"part{number}")
        writer.append(reader, pages=_pages(wanted.pages, reader, source.name))
        for page in writer.pages[start:] if wanted.rotate else ():
            page.rotate(wanted.rotate)
    return Made((saved(writer.write),), (f"It has {counted(len(writer.pages), 'page')}.",))


def split(source: Source, ranges: Sequence[str]) -> Made:
    """A file for each range, or else for each page."""
    reader, files = open_pdf(source), []
    ranges = ranges or [str(number + 1) for number in range(len(reader.pages))]
    if len(ranges) > MOST_FILES:
        raise Problem(f"That would make {len(ranges):,} files, and the most is {MOST_FILES}.")
    for pages in ranges:
        writer = PdfWriter()
        writer.append(reader, pages=_pages(pages, reader, source.name))
        files.append(saved(writer.write))
    return Made(tuple(files))


def _pages(text: str, reader: Any, name: str) -> list[int]:
    count, pages = len(reader.pages), list[int]()
    for piece in (text.strip() or "1-").split(","):
        if not (found := _RANGE.fullmatch(piece.strip())):
            raise Problem(f"“{text}” is no list of pages, like 1-3,7,9-.")
        first = int(found[1])
        last = int(found[3] or count) if found[2] else first
        if not (1 <= first <= count and 1 <= last <= count):
            raise Problem(f"{name} has {counted(count, 'page')}, so it has no {piece.strip()}.")
        step = 1 if first <= last else -1
        pages += range(first - 1, last - 1 + step, step)
    return pages


def fill(source: Source, values: Mapping[str, str | bool]) -> Made:
    reader = open_pdf(source)
    every = reader.get_fields() or {}
    if any(field.get("/FT") == "/Sig" and field.get("/V") for field in every.values()):
        raise Problem(f"{source.name} is signed, and filling it would void the signature.")
    fields = {
        name: field
        for name, field in every.items()
        if field.get("/FT") in ("/Tx", "/Btn", "/Ch") and not field.get("/Ff", 0) & _READ_ONLY
    }
    if not fields:
        raise Problem(f"{source.name} has no fields to fill.")
    if not values or values.keys() - fields.keys():
        listing = "\n".join(_described(name, field) for name, field in fields.items())
        raise Problem(f"Nothing was filled. The fields of {source.name} are:\n{listing}")
    writer = PdfWriter(clone_from=reader)
    texts = {name: _value(name, fields[name], value) for name, value in values.items()}
    writer.update_page_form_field_values(None, texts, auto_regenerate=None)
    form: Any = writer.root_object["/AcroForm"]
    form.pop("/XFA", None)  # a second copy of the form, which Acrobat would show unfilled
    if _drop_doubtful_appearances(writer, texts):
        form[NameObject("/NeedAppearances")] = BooleanObject(True)
    return Made((saved(writer.write),))


def _drop_doubtful_appearances(writer: Any, texts: Mapping[str, str]) -> bool:
    """A form's own font seldom has more than Western letters. The viewer must draw the others."""
    doubtful = {t for t in texts.values() if t.encode("cp1252", "replace").decode("cp1252") != t}
    for page in writer.pages if doubtful else ():
        for widget in (each.get_object() for each in page.annotations or ()):
            if widget.get_inherited("/FT") != "/Btn" and widget.get_inherited("/V") in doubtful:
                widget.pop("/AP", None)
    return bool(doubtful)


def _choices(field: Any) -> list[str]:
    if field["/FT"] == "/Btn":
        return [state[1:] for state in field.get("/_States_", ()) if state != "/Off"]
    return [str(each[0] if isinstance(each, list) else each) for each in field.get("/Opt", ())]


def _described(name: str, field: Any) -> str:
    label = f" ({field['/TU']})" if field.get("/TU") else ""
    choices = _choices(field)
    box = field["/FT"] == "/Btn" and len(choices) == 1
    return f"{name}{label}: {'true or false' if box else ' | '.join(choices) or 'text'}"


def _value(name: str, field: Any, value: str | bool) -> str:
    text, choices = str(value), _choices(field)
    if field["/FT"] == "/Btn":
        if text in choices or (len(choices) == 1 and text.lower() in _YES):
            return f"/{text if text in choices else choices[0]}"
        if text.lower() in _NO:
            return "/Off"
    elif not choices or text in choices or field.get("/Ff", 0) & _EDITABLE_CHOICE:
        return text
    raise Problem(f"Nothing was filled: “{text}” does not fit {_described(name, field)}.")
