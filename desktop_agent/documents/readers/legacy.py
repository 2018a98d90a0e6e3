"""Reads DOC, PPT and RTF with anydoc, and makes up for, or names, what that leaves out."""

from collections.abc import Iterable, Iterator

import anydoc

from desktop_agent.core.errors import Problem
from desktop_agent.documents import notation
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File, doc, rtf
from desktop_agent.documents.readers.symbols import in_unknown_font

_STYLES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_PPT_GAPS = (
    "In this old format, only the slides' own words and notes are read. Pictures, charts, links,"
    " comments, slide and list numbers, the columns of tables, symbols and raised characters"
    " (10^6 reads as 106) are unread."
)


def read(file: File) -> Content:
    data, kind = file.data(), anydoc.format_from_extension(file.suffix.replace("pps", "ppt"))
    translation: dict[int, str] = {}
    stories: list[Section] = []
    gaps = _PPT_GAPS * (kind == "ppt")
    if kind == "doc":
        data, translation, stories, gaps = doc.in_full(data)
    try:
        document = anydoc.to_document(rtf.in_full(data) if kind == "rtf" else data, kind)
    except anydoc.ResourceLimitError:
        raise Problem(f"{file.name} is too large or too deeply nested to read.") from None
    writer = _Writer(file, document, translation)
    sections = [Section(writer.blocks(document.blocks).strip() + "\n\n")]
    notes = (f"{writer.mark(note.id)}: {writer.blocks(note.blocks)}" for note in document.notes)
    sections += [Section("".join(notes), "notes"), *stories]
    gaps = gaps and f"{gaps} Saving it in a newer format settles that."
    return Content([section for section in sections if section.text], gaps)


class _Writer:
    """Writes anydoc's document in this package's notation."""

    def __init__(self, file: File, document: anydoc.Document, translation: dict[int, str]) -> None:
        self._translation = translation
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
        text = in_unknown_font((inline.text or "").translate(self._translation))
        return notation.strikethrough(text) if inline.style and inline.style.strike else text
