"""A blank Word document whose styles have the shared look, so that a person can go on in them."""

from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Pt, RGBColor

from desktop_agent.documents.making.specs import PageSetup
from desktop_agent.documents.making.style import ACCENT, INK, MUTED, OFFICE_FONT, RULE, TINT

_SHADE = f'<w:shd w:val="clear" w:color="auto" w:fill="{TINT}"/>'
_HEADING = "<w:keepNext/><w:keepLines/>"
_CODE_FONT = "Consolas"
# name: (size, colour, bold, points before, points after, the properties that precede spacing)
_PARAGRAPHS = {
    "Normal": (11, INK, False, 0, 8, ""),
    "Title": (26, ACCENT, True, 0, 14, "bottom"),
    "Heading 1": (16, ACCENT, True, 16, 6, _HEADING),
    "Heading 2": (13, ACCENT, True, 12, 4, _HEADING),
    **{f"Heading {level}": (11, ACCENT, True, 10, 3, _HEADING) for level in range(3, 7)},
    "List Paragraph": (11, INK, False, 0, 4, ""),
    "Quote": (11, INK, False, 6, 10, "left"),
    "Caption": (9, MUTED, False, 0, 12, ""),
    "Code": (9.5, INK, False, 4, 10, _SHADE),
    "Footer": (9, MUTED, False, 0, 0, ""),
    "Table Text": (10, None, None, 3, 3, ""),
}
_TABLE = f"""
<w:style w:type="table" w:customStyle="1" w:styleId="Ruled"><w:name w:val="Ruled"/>
<w:basedOn w:val="TableNormal"/><w:tblPr><w:tblStyleRowBandSize w:val="1"/><w:tblBorders>
<w:bottom w:val="single" w:sz="4" w:color="{RULE}"/>
<w:insideH w:val="single" w:sz="4" w:color="{RULE}"/></w:tblBorders></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/><w:bCs/><w:color w:val="FFFFFF"/></w:rPr>
<w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="{ACCENT}"/></w:tcPr></w:tblStylePr>
<w:tblStylePr w:type="band2Horz"><w:tcPr>{_SHADE}</w:tcPr></w:tblStylePr></w:style>"""


def element(xml: str) -> Any:
    return parse_xml(f"<w:root {nsdecls('w', 'r')}>{xml}</w:root>")[0]


def border(side: str, colour: str, eighths: int) -> str:
    line = f'w:val="single" w:sz="{eighths}" w:space="6" w:color="{colour}"'
    return f"<w:pBdr><w:{side} {line}/></w:pBdr>"


def blank_document(page: PageSetup, cjk_language: str) -> Any:
    document: Any = docx.Document()
    section, styles = document.sections[0], document.styles
    section.page_width, section.page_height = Inches(page.width), Inches(page.height)
    for side in ("left", "right", "top", "bottom"):
        setattr(section, f"{side}_margin", Inches(page.margin))
    for name, look in _PARAGRAPHS.items():
        own = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        _restyle(own, *look)
    styles["Caption"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    styles["Quote"].paragraph_format.left_indent = Pt(9)
    styles["Code"].font.name = _CODE_FONT
    styles.add_style("Inline Code", WD_STYLE_TYPE.CHARACTER).font.name = _CODE_FONT
    link = styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER, builtin=True).font
    link.color.rgb, link.underline = RGBColor.from_string(ACCENT), True
    styles.element.append(element(_TABLE))
    if region := {"ja": "ja-JP", "ko": "ko-KR", "zh": "zh-CN"}.get(cjk_language):
        styles.element.xpath("w:docDefaults//w:lang")[0].set(qn("w:eastAsia"), region)
    # Or Word opens it in compatibility mode.
    for mode in document.settings.element.xpath(".//*[@w:name='compatibilityMode']"):
        mode.set(qn("w:val"), "15")
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(element('<w:fldSimple w:instr="PAGE"><w:r><w:t>2</w:t></w:r></w:fldSimple>'))
    section.different_first_page_header_footer = True
    return document


def _restyle(
    own: Any, size: float, colour: str | None, bold: bool | None, before: int, after: int, more: str
) -> None:
    outline = own.element.xpath("w:pPr/w:outlineLvl")
    for old in own.element.xpath("w:pPr | w:rPr"):
        own.element.remove(old)
    edges = {"bottom": border("bottom", ACCENT, 10), "left": border("left", ACCENT, 20) + _SHADE}
    own.element.append(element(f"<w:pPr>{edges.get(more, more)}</w:pPr>"))
    own.element.pPr.extend(outline)
    spacing, font = own.paragraph_format, own.font
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.1
    font.name, font.size, font.bold, font.cs_bold = OFFICE_FONT, Pt(size), bold, bold
    own.element.rPr.rFonts.set(qn("w:cs"), "Arial")
    own.element.rPr.append(element(f'<w:szCs w:val="{int(size * 2)}"/>'))
    if colour:
        font.color.rgb = RGBColor.from_string(colour)
