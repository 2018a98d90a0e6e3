"""Reads HTML: all the text of a file, or the main content of a web page."""

import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress

from lxml import html

from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import (
    NUMERALS,
    checkbox,
    link,
    numeral,
    row,
    strikethrough,
    superscript,
    unread,
)
from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.equations import from_mathml
from desktop_agent.documents.readers.markup import Element
from desktop_agent.documents.readers.symbols import (
    as_shown_in_unicode,
    in_unknown_font,
    is_symbol_font,
)

_INVISIBLE = {"script", "style", "template", "defs", "metadata", "datalist"}
_EMBEDDED = {"iframe": "frame", "frame": "frame", "video": "video", "audio": "sound"}
_EMBEDDED |= {"canvas": "drawing", "object": "object", "embed": "object"}
_BLOCKS = re.compile(
    "p|div|section|article|main|header|footer|nav|aside|ul|ol|dl|dt|dd|table|caption|blockquote"
    "|figure|figcaption|form|title|address|details|summary|option|hr|tr|text|legend|textarea"
)
_STYLES = {"sup": superscript, "s": strikethrough, "del": strikethrough, "strike": strikethrough}
_CLASS = re.compile(r"\.([\w-]+)\s*(?:,|$)")
_MEANINGFUL = re.compile(r"line-through|vertical-align:\s*super")
_FONT = re.compile(r"""font-family:\s*["']?([A-Za-z]+(?: \d)?)""")
_WIDEST = 200  # columns in which spans are followed down
_LINE = "\0"  # a line break that merges with those next to it
_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)

Picture = Callable[[str, str], str | None]  # the text for a picture, by its address and description


def read(file: File) -> Content:
    decoded = file.decoded()
    return Content([Section(visible_text(decoded.text, stored_pictures(file)))], decoded.doubt)


def read_main(file: File) -> Content:
    import trafilatura

    decoded = file.decoded()
    tree = _parse(source := decoded.text)
    title = " ".join((tree.findtext(".//title") or "").split())
    for power in tree.iter("sup"):
        power.text = superscript(power.text or "")
    with suppress(ValueError):
        tree.make_links_absolute(file.address, handle_failures="ignore")
    text = trafilatura.extract(
        tree, output_format="markdown", favor_recall=True, include_links=True, include_images=True
    )
    if not text:
        text = visible_text(source)
    elif title not in text:
        text = f"{title}\n\n{text}"
    needs_scripts = len(text) < 500 and "<script" in source.lower()
    return Content([Section(text)], decoded.doubt, needs_scripts=needs_scripts)


def stored_pictures(file: File, find: Callable[[str], bytes | None] = lambda _: None) -> Picture:
    """Read the pictures that are written into a page, or that `find` has by their address."""

    def text(address: str, description: str) -> str | None:
        kind, _, encoded = address.partition(";base64,")
        try:
            data = b64decode(encoded) if kind.startswith("data:") else find(address)
        except ValueError:
            return None
        return file.pictures.embedded(data, description) if data else None

    return text


def visible_text(source: str, picture: Picture = lambda *_: None, css: str = "") -> str:
    """The text that a page shows. `css` is that of the style sheets that it links to."""
    tree = _parse(source)
    for image in tree.iter("img", "image"):
        address = image.get("src") or image.get("xlink:href") or image.get("href", "")
        description = _collapse_spaces(image.get("alt"))
        name = f"picture “{description}”" if description else "picture"
        if image.get("width") not in ("0", "1"):  # which only tells that the page was opened
            image.set("shown", picture(address, description) or unread(name))
    _apply_styles(tree, css)
    text = re.sub(f"(?<! ) *{_LINE}[ {_LINE}]*", "\n", _text(tree))
    return in_unknown_font(re.sub(r"\n{3,}", "\n\n", text).strip())


def _apply_styles(tree: Element, css: str) -> None:
    """Give a span that CSS raises or strikes the tag that says so, and spell out its symbols."""
    sheets = (css, *(sheet.text or "" for sheet in tree.iter("style")))
    rules = (rule.split("{") for sheet in sheets for rule in sheet.split("}"))
    by_class = {name: rule[-1] for rule in rules if rule[1:] for name in _CLASS.findall(rule[-2])}
    for span in tree.iter("span", "font"):
        own = (by_class.get(name, "") for name in span.get("class", "").split())
        style = ";".join([span.get("style", ""), *own, f"font-family:{span.get('face', '')}"])
        if span.text and (font := _FONT.search(style)) and is_symbol_font(font[1]):
            span.text = as_shown_in_unicode(span.text, font[1])
        if found := _MEANINGFUL.search(style):
            span.tag = "s" if found[0] == "line-through" else "sup"


def _parse(source: str) -> Element:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    source = _END.sub("", source)  # a browser shows what follows these, and lxml drops it
    return html.document_fromstring(f"{source}<p>".encode(errors="replace"), parser)


def _text(element: Element) -> str:
    tag = str(element.tag)
    if tag in _INVISIBLE:
        return ""
    if tag == "pre":
        return f"{_LINE}```\n{element.text_content().strip(chr(10))}\n```{_LINE}"
    if tag == "math":
        return from_mathml(element)
    if tag == "input":
        return _entered(element)
    if tag == "select":
        options = element.xpath(".//option[@selected]") or element.xpath(".//option")[:1]
        return f" {', '.join(option.text_content().strip() for option in options)} "
    if tag == "table":
        _fill_spans(element)
    if tag == "ol":
        for number, item in enumerate(element.iterfind("li"), _count(element, "start")):
            style = NUMERALS.get(element.get("type"), "")
            item.set("value", item.get("value") or numeral(number, style))
    if tag == "tr" and element.find(".//table") is None:  # else a layout, not data
        return f"{_LINE}{row(_text(cell).replace(_LINE, ' ') for cell in element)}{_LINE}"
    parts = [_collapse_spaces(element.text)]
    for child in element:
        parts += [_text(child), _collapse_spaces(child.tail)]
    text = "".join(parts)
    if re.fullmatch("h[1-6]", tag):
        return f"{_LINE}\n{'#' * int(tag[1])} {text.strip(_LINE + ' ')}{_LINE}"
    if tag == "li":
        mark = f"{number}." if (number := element.get("value")) else "-"
        return f"{_LINE}{mark} {text.strip(_LINE + ' ')}{_LINE}"
    if tag in ("img", "image"):
        return f"{element.get('shown', '')}{text}"
    if tag == "a" and not (address := element.get("href", "")).startswith(("#", "javascript:")):
        return (
            link(text.replace(_LINE, " "), address) + _LINE * (_LINE in text) if address else text
        )
    if tag in _EMBEDDED:
        address = element.get("src") or element.get("data") or ""
        return f"{_LINE}{unread(f'{_EMBEDDED[tag]} {address[:200]}'.strip())}{_LINE}{text}"
    if tag in ("button", "label", "td", "th"):
        return f" {text} "
    text = _STYLES.get(tag, str)(text)
    return f"{_LINE}{text}{_LINE}" if tag == "br" or _BLOCKS.fullmatch(tag) else text


def _entered(field: Element) -> str:
    kind = field.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return f" {checkbox('checked' in field.attrib)} "
    value = field.get("value") or field.get("placeholder", "")
    return "" if kind in ("hidden", "password") else f" {value} "


def _fill_spans(table: Element) -> None:
    """Put empty cells where another reaches, so that each value stays in its column."""
    until: dict[int, int] = {}  # by column, the first row that no cell from above covers
    for number, line in enumerate(table.xpath("tr | */tr")):
        column = 0
        for cell in list(line):
            while until.get(column, 0) > number:
                cell.addprevious(html.Element("td"))
                column += 1
            wide = min(_count(cell, "colspan"), 64) or 1
            for covered in range(column, min(column + wide, _WIDEST)):
                until[covered] = number + _count(cell, "rowspan")
            for _ in range(wide - 1):
                cell.addnext(html.Element("td"))
            column += wide


def _count(element: Element, name: str) -> int:
    value = element.get(name, "")[:6]
    return int(value) if value.isdecimal() else 1


def _collapse_spaces(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")
