"""A blank wide deck. Its look is in its theme and layouts, so a person's new slides have it too."""

import re
from typing import Any

import pptx
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Inches

from desktop_agent.documents.making import style
from desktop_agent.documents.making.slide_figures import Box

_COLOURS = {
    "dk1": style.INK,
    "dk2": style.ACCENT,
    "lt2": style.TINT,
    **{f"accent{at + 1}": style.colour(at) for at in range(6)},
}
_DARK = """<p:bg><p:bgPr><a:solidFill><a:schemeClr val="tx2"/></a:solidFill><a:effectLst/>
</p:bgPr></p:bg>"""
_COVER_TEXT = """<a:lvl1pPr marL="0" indent="0" algn="l"><a:buNone/><a:defRPr sz="{}">
<a:solidFill><a:schemeClr val="bg1"/></a:solidFill></a:defRPr></a:lvl1pPr>"""


def blank_deck() -> Any:
    deck: Any = pptx.Presentation()
    master, stretch = deck.slide_master, 4 / 3
    deck.slide_width = int(deck.slide_width * stretch)
    deck.element.sldSz.attrib.pop("type", None)
    for holder in (master, *deck.slide_layouts):
        for part in holder.element.xpath(".//p:spPr/a:xfrm/*"):
            name = "x" if "x" in part.attrib else "cx"
            part.set(name, str(int(int(part.get(name)) * stretch)))
    _set_colours(master.part.part_related_by(RELATIONSHIP_TYPE.THEME))
    _set_text_styles(master)
    _place(master, (0.75, 0.4, 11.83, 1.1), (0.75, 1.65, 11.83, 5.2))
    cover = deck.slide_layouts[0]
    _place(cover, (1, 1.7, 11.3, 2.2), (1, 4, 11.3, 2))
    cover.element.cSld.insert(0, _element(_DARK))
    for shape, size in zip(cover.placeholders, (4800, 2200), strict=False):
        shape.element.xpath(".//a:lstStyle")[0][:] = [_element(_COVER_TEXT.format(size))]
    cover.element.xpath(".//a:bodyPr")[0].set("anchor", "b")
    about = deck.core_properties
    about.author = about.last_modified_by = about.comments = ""
    return deck


def _element(xml: str) -> Any:
    return parse_xml(f"<p:root {nsdecls('p', 'a')}>{xml}</p:root>")[0]


def _place(holder: Any, *boxes: tuple[float, ...]) -> None:
    for shape, box in zip(holder.placeholders, boxes, strict=False):
        Box(*map(Inches, box)).place(shape)


def _set_colours(theme: Any) -> None:
    xml = theme.blob.decode()
    for name, colour in _COLOURS.items():
        xml = re.sub(rf"(?s)(<a:{name}>).*?(</a:{name}>)", rf'\1<a:srgbClr val="{colour}"/>\2', xml)
    flat = '<a:solidFill><a:schemeClr val="phClr"/></a:solidFill>' * 3
    xml = re.sub(r"(?s)(?<=<a:fillStyleLst>).*?(?=</a:fillStyleLst>)", flat, xml)
    theme._blob = re.sub(r"(?s)<a:effectLst>.*?</a:effectLst>", "<a:effectLst/>", xml).encode()


def _set_text_styles(master: Any) -> None:
    def find(path: str) -> Any:
        return master.element.xpath(f"p:txStyles/{path}")

    find("p:titleStyle/a:lvl1pPr")[0].set("algn", "l")
    find("p:titleStyle//a:defRPr")[0].attrib.update({"sz": "3200", "b": "1"})
    find("p:titleStyle//a:schemeClr")[0].set("val", "tx2")
    for level, text in enumerate(find("p:bodyStyle//a:defRPr")):
        text.set("sz", str(max(2200 - 300 * level, 1400)))
    for space in find("p:bodyStyle//a:spcBef/a:spcPct"):
        space.set("val", "50000")
