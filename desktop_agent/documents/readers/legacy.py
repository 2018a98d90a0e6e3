"""Reads DOC, PPT and RTF with anydoc, and makes up for, or names, what that leaves out."""

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

import anydoc
from olefile import OleFileIO

from desktop_agent.core.errors import Problem
from desktop_agent.documents import notation
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File, rtf
from desktop_agent.documents.readers.symbols import in_unknown_font

_STYLES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
# A DOC's texts, in the order in which they are stored. anydoc reads those without a name.
_DOC_STORIES = ("", "", "headers and footers", "", "comments", "", "text boxes", "text boxes")
_DOC_FIELD = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")
_PPT_GAPS = (
    "In this old format, only the slides' own words and notes are read. Pictures, charts, links,"
    " comments, slide and list numbers, the columns of tables, symbols and raised characters"
    " (10^6 reads as 106) are unread."
)
_DOC_CHOICE = re.compile("FORM(CHECKBOX|DROPDOWN)")
_DOC_RAISED = b"\x48\x2a\x01"  # the setting for a superscript


def read(file: File) -> Content:
    data, kind = file.data(), anydoc.format_from_extension(file.suffix.replace("pps", "ppt"))
    try:
        document = anydoc.to_document(rtf.in_full(data) if kind == "rtf" else data, kind)
    except anydoc.ResourceLimitError:
        raise Problem(f"{file.name} is too large or too deeply nested to read.") from None
    writer = _Writer(file, document)
    sections = [Section(writer.blocks(document.blocks).strip() + "\n\n")]
    notes = (f"{writer.mark(note.id)}: {writer.blocks(note.blocks)}" for note in document.notes)
    sections.append(Section("".join(notes), "notes"))
    gaps = ""
    if kind == "doc":
        stories, gaps = _rest_of_doc(data)
        sections += stories
    elif kind == "ppt":
        gaps = _PPT_GAPS
    gaps = gaps and f"{gaps} Saving it in a newer format settles that."
    return Content([section for section in sections if section.text], gaps)


class _Writer:
    """Writes anydoc's document in this package's notation."""

    def __init__(self, file: File, document: anydoc.Document) -> None:
        self._file = file
        self._assets = document.assets
        self._notes = {note.id: number for number, note in enumerate(document.notes, 1)}

    def mark(self, note: str | None) -> str:
        return f"[^{self._notes.get(note or '', '')}]"

    def blocks(self, blocks: Iterable[anydoc.Block]) -> str:
        return "".join(
            f"{line}\n" for block in blocks for line in self._lines(block) if line.strip()
        )

    def _lines(self, block: anydoc.Block) -> Iterator[str]:
        if block.table:
            for slots in block.table.grid:
                yield notation.row(self.blocks(s.cell.blocks) if s.cell else "" for s in slots)
        elif block.list:
            style = notation.NUMERALS.get(_STYLES.get(block.list.marker, ""), "")
            for number, item in enumerate(block.list.items, block.list.start):
                mark = (
                    "-" if block.list.marker == "bullet" else f"{notation.numeral(number, style)}."
                )
                yield f"{item.marker_label or mark} {self.blocks(item.blocks).strip()}"
        else:
            hashes = f"\n{'#' * block.level} " if block.level else ""
            inner = self.blocks(block.blocks or ()).strip()
            yield hashes + self._inlines(block.content) + (block.text or "") + inner

    def _inlines(self, inlines: list[anydoc.Inline] | None) -> str:
        return "".join(map(self._inline, inlines or ())).replace("~~~~", "")

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                target = inline.target
                address = target.value if target and target.kind != "anchor" else ""
                return notation.link(self._inlines(inline.content), address)
            case "image" if inline.source and inline.source.asset_id is not None:
                data = self._assets[inline.source.asset_id].data
                return self._file.pictures.embedded(data, inline.alt or "")
            case "image":
                return unread(f"picture {inline.alt or ''}".strip())
            case "note_ref":
                return self.mark(inline.note_id)
            case "line_break":
                return "\n"
            case "checkbox":
                return notation.checkbox(bool(inline.checked))
        text = in_unknown_font(inline.text or "")
        return notation.strikethrough(text) if inline.style and inline.style.strike else text


def _rest_of_doc(data: bytes) -> tuple[list[Section], str]:
    """A DOC's headers, comments and text boxes, and sentences on what is still unread."""
    with OleFileIO(data) as container:
        main = container.openstream("WordDocument").read()
        table = container.openstream("1Table" if main[0x0B] & 2 else "0Table").read()
        has_objects = any(entry[0] == "ObjectPool" for entry in container.listdir())
    text = _doc_text(main, table)
    ends = accumulate(struct.unpack_from("<8I", main, 0x4C), initial=0)
    sections = []
    for label, (start, end) in zip(_DOC_STORIES, pairwise(ends), strict=True):
        story = text[2 * start : 2 * end].decode("utf-16-le", "replace") if label else ""
        lines = (line.strip() for line in re.split("[\0-\x1f]", _DOC_FIELD.sub("", story)))
        sections.append(
            Section(in_unknown_font("\n".join(dict.fromkeys(filter(None, lines)))), label)
        )
    gaps = {
        "raised characters are read as if on the line (10^6 as 106)": _DOC_RAISED in main,
        "text in a symbol font is read as letters, or lost (µg as mg)": True,
        "check boxes and lists are unread": _DOC_CHOICE.search(text.decode("utf-16-le", "replace")),
        "equations, charts and other embedded objects are unread": has_objects,
        "floating pictures and shapes are unread, bar their text": b"\x08\0" in text,
    }
    found = "; ".join(gap for gap, present in gaps.items() if present)
    return sections, f"In this old format, {found}."


def _doc_text(main: bytes, table: bytes) -> bytes:
    """All of a DOC's text in UTF-16, put together from its table of pieces."""
    (at,) = struct.unpack_from("<I", main, 0x1A2)
    while table[at] == 1:  # settings come first
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    bounds = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    places = struct.iter_unpack("<2xI2x", table[at + 9 + 4 * count :][: 8 * count])
    text = bytearray()
    for (start, end), (place,) in zip(pairwise(bounds), places, strict=True):
        if place & 1 << 30:  # a byte for each character
            piece = main[(place ^ 1 << 30) // 2 :][: end - start]
            text += piece.decode("cp1252", "replace").encode("utf-16-le")
        else:
            text += main[place : place + 2 * (end - start)]
    return bytes(text)
