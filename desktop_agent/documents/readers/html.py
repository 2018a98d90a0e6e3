"""Reads HTML: all the text of a file, or the main content of a web page."""

import re

from lxml import html

from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.markup import Element, numeral, row, strikethrough, superscript

_INVISIBLE = {"script", "style", "template", "svg"}
_BLOCKS = re.compile(
    "p|div|section|article|main|header|footer|nav|aside|ul|ol|dl|dt|dd|table|caption|blockquote"
    "|figure|figcaption|form|title|address|details|summary|option|hr|tr"
)
_STYLES = {"sup": superscript, "s": strikethrough, "del": strikethrough, "strike": strikethrough}
_NUMERALS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_WIDEST = 200  # columns in which spans are followed down
_LINE = "\0"  # a line break that merges with those next to it
_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)


def read(file: File) -> Content:
    decoded = file.decoded()
    return Content([Section(visible_text(decoded.text))], decoded.doubt)


def read_main(file: File) -> Content:
    import trafilatura

    decoded = file.decoded()
    tree = _parse(source := decoded.text)
    title = " ".join((tree.findtext(".//title") or "").split())
    for power in tree.iter("sup"):
        power.text = superscript(power.text or "")
    text = trafilatura.extract(tree, output_format="markdown", favor_recall=True)
    if not text:
        text = visible_text(source)
    elif title not in text:
        text = f"{title}\n\n{text}"
    needs_browser = len(text) < 200 and "<script" in source
    unread = "Parts that scripts draw are unread. " * needs_browser + decoded.doubt
    return Content([Section(text)], unread.strip())


def visible_text(source: str) -> str:
    text = re.sub(f"(?<! ) ?{_LINE}[ {_LINE}]*", "\n", _text(_parse(source)))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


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
    if tag == "table":
        _fill_spans(element)
    if tag == "ol":
        for number, item in enumerate(element.iterfind("li"), _count(element, "start")):
            style = _NUMERALS.get(element.get("type"), "")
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
    if tag == "img":
        return _collapse_spaces(element.get("alt"))
    text = _STYLES.get(tag, str)(text)
    return f"{_LINE}{text}{_LINE}" if tag == "br" or _BLOCKS.fullmatch(tag) else text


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
