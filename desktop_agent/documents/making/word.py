"""Writes Markdown as a Word document, with real styles, lists, links and tables."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.shared import Inches, Pt

from desktop_agent.documents.making import style
from desktop_agent.documents.making.inputs import Picture, open_picture
from desktop_agent.documents.making.markdown import (
    Block,
    Code,
    Items,
    Paragraph,
    Quote,
    Run,
    Runs,
    Table,
    parse,
    text_of,
    title_of,
)
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.specs import Made, PageSetup, Source
from desktop_agent.documents.making.word_styles import blank_document, border, element

_INDENT = 360  # twentieths of a point, for each level of a list
_ALIGNMENTS = {"center": WD_ALIGN_PARAGRAPH.CENTER, "end": WD_ALIGN_PARAGRAPH.RIGHT}
_RTL_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
# A stretch that runs from right to left, with the spaces and marks in it.
_RTL_STRETCH = re.compile(rf"([{_RTL_LETTER}](?:[\W\d]*[{_RTL_LETTER}])*)")
_LTR_STRETCH = re.compile(rf"([^\W\d{_RTL_LETTER}](?:[^{_RTL_LETTER}]*[^\W{_RTL_LETTER}])?)")


def make(markdown: str, sources: Mapping[str, Source], page: PageSetup) -> Made:
    blocks, pictures = parse(markdown), {path: open_picture(s) for path, s in sources.items()}
    document = blank_document(page, style.cjk_language(markdown))
    _Writer(document, pictures, page, style.is_right_to_left(markdown)).add(blocks)
    about = document.core_properties
    about.title, about.author, about.comments = title_of(blocks)[:255], "", ""
    about.created = about.modified = datetime.now(UTC)
    return Made((saved(document.save),))


@dataclass
class _Writer:
    document: Any
    pictures: Mapping[str, Picture]
    page: PageSetup
    right_to_left: bool
    _new_page: bool = False
    _after_table: bool = False
    _style_ids: dict[str, str] = field(default_factory=dict)

    def add(self, blocks: Iterable[Block], kind: str = "Normal", depth: int = 0) -> None:
        for block in blocks:
            match block:
                case Paragraph(runs, None):
                    paragraph = self._paragraph(kind, runs)
                    if depth:
                        paragraph.paragraph_format.left_indent = Pt(_INDENT * (depth + 0.5) / 20)
                case Paragraph(runs, level):
                    self._paragraph(f"Heading {level}" if level else "Title", runs)
                case Code(text):
                    self._paragraph("Code").add_run(text)
                case Quote(inner):
                    self.add(inner, "Quote", depth)
                case Items():
                    self._list(block, depth)
                case Table():
                    self._table(block)
                case Run(caption):
                    paragraph = self._paragraph("Normal")
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
                    paragraph.paragraph_format.keep_with_next = bool(caption)
                    self._picture(paragraph, block, self.page.room_for_picture)
                    if caption:
                        self._paragraph("Caption", (Run(caption),))
                case "page":
                    self._new_page = True
                case "rule":
                    properties = self._paragraph("Normal")._p.get_or_add_pPr()
                    line = element(border("bottom", style.RULE, 6))
                    properties.insert_element_before(line, "w:bidi", "w:spacing")

    def _paragraph(self, kind: str, runs: Runs = ()) -> Any:
        paragraph = self.document.add_paragraph()
        paragraph._p.style = self._style_id(kind)
        paragraph.paragraph_format.page_break_before = self._new_page or None
        if self._after_table and not kind.startswith("Heading"):
            paragraph.paragraph_format.space_before = Pt(12)
        self._new_page = self._after_table = False
        self._fill(paragraph, runs, bool(runs) and self._is_right_to_left(text_of(runs)))
        return paragraph

    def _style_id(self, name: str) -> str:
        """Remembered, since docx goes through all styles to find one."""
        if name not in self._style_ids:
            self._style_ids[name] = self.document.styles[name].style_id
        return self._style_ids[name]

    def _is_right_to_left(self, text: str) -> bool:
        return style.is_right_to_left(text, self.right_to_left)

    def _fill(self, paragraph: Any, runs: Runs, right_to_left: bool) -> None:
        if right_to_left:
            paragraph._p.get_or_add_pPr().insert_element_before(element("<w:bidi/>"), "w:spacing")
        for run in runs:
            if run.picture:
                self._picture(paragraph, run, self.page.room_in_line)
                continue
            # Word takes the direction from each run, not from its letters.
            pieces = (_LTR_STRETCH if right_to_left else _RTL_STRETCH).split(run.text)
            for at, text in enumerate(pieces):
                if text:
                    self._text(paragraph, run, text, right_to_left != bool(at % 2))

    def _text(self, paragraph: Any, run: Run, text: str, right_to_left: bool) -> None:
        kind = "Hyperlink" if run.link else "Inline Code" if "code" in run.marks else None
        made = paragraph.add_run(text, kind)
        font = made.font
        font.bold = font.cs_bold = "strong" in run.marks or None
        font.italic = font.cs_italic = "em" in run.marks or None
        font.strike, font.rtl = "s" in run.marks or None, right_to_left or None
        if run.link:
            address = paragraph.part.relate_to(run.link, RELATIONSHIP_TYPE.HYPERLINK, True)
            paragraph._p.append(link := element(f'<w:hyperlink r:id="{address}"/>'))
            link.append(made._r)

    def _picture(self, paragraph: Any, run: Run, room: tuple[float, float]) -> None:
        picture = self.pictures[run.picture]
        size = map(Inches, picture.fitted(*room))
        shape = paragraph.add_run().add_picture(io.BytesIO(picture.data), *size)
        shape._inline.docPr.set("descr", run.text)
        shape._inline.attrib.update({f"dist{side}": "0" for side in "TBLR"})

    def _list(self, block: Items, depth: int) -> None:
        number = self._numbering(block.start, depth)
        for item in block.items:
            first = item[0] if item and isinstance(item[0], Paragraph) else None
            paragraph = self._paragraph("List Paragraph", first.runs if first else ())
            marker = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            marker.get_or_add_ilvl().val, marker.get_or_add_numId().val = min(depth, 8), number
            self.add(item[bool(first) :], "List Paragraph", depth + 1)

    def _numbering(self, start: int | None, depth: int) -> int:
        """A definition for one list alone, so that each counts from its own start."""
        definitions = self.document.part.numbering_part.element
        number = max(map(int, definitions.xpath("w:abstractNum/@w:abstractNumId"))) + 1
        form = "bullet" if start is None else "decimal"
        levels = (
            f'<w:lvl w:ilvl="{level}"><w:start w:val="{1 if start is None else start}"/>'
            f'<w:numFmt w:val="{form}"/>'
            f'<w:lvlText w:val="{"•–"[level % 2] if start is None else f"%{level + 1}."}"/><w:pPr>'
            f'<w:ind w:left="{_INDENT * (level + 1.5):.0f}" w:hanging="{_INDENT}"/></w:pPr></w:lvl>'
            for level in range(min(depth, 8) + 1)
        )
        xml = f'<w:abstractNum w:abstractNumId="{number}">{"".join(levels)}</w:abstractNum>'
        definitions.insert_element_before(element(xml), "w:num")
        return int(definitions.add_num(number).numId)

    def _table(self, block: Table) -> None:
        if self._after_table or self._new_page:  # two tables that touch would become one
            self._paragraph("Table Text")
        widths = [Inches(self.page.text_width * part) for part in style.column_shares(block.texts)]
        table = self.document.add_table(0, len(widths), "Ruled")
        right_to_left = self._is_right_to_left("".join(block.texts[0]))
        table.autofit, table._tbl.bidiVisual_val = False, right_to_left or None
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for at, cells in enumerate(block.rows):
            row = table.add_row()
            row._tr.get_or_add_trPr().append(element("<w:cantSplit/>" if at else "<w:tblHeader/>"))
            for cell, runs, alignment in zip(row.cells, cells, block.alignments, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = self._style_id("Table Text")
                self._fill(paragraph, runs, right_to_left)
                paragraph.alignment = _ALIGNMENTS.get(alignment)
        self._after_table = True
