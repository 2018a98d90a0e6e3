"""HTML: all the text of a file, or the main content of a web page."""

import re
from contextlib import suppress

from lxml import html

from desktop_agent.memory.content import Content, Section
from desktop_agent.memory.readers import File
from desktop_agent.memory.readers.markup import Element, row
from desktop_agent.system.text import decode

_UNSEEN = {"script", "style", "template", "svg"}
_BLOCKS = re.compile(
    "p|div|section|article|main|header|footer|nav|aside|ul|ol|dl|dt|dd|table|caption|blockquote"
    "|figure|figcaption|form|title|address|details|summary|option|hr|tr"
)
_LINE = "\0"  # a line break that merges with those next to it
_CHARSET = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)


def read(file: File) -> Content:
    return Content([Section(visible_text(_source(file)))])


def read_main(file: File) -> Content:
    import trafilatura

    source = _source(file)
    tree = _parse(source)
    title = " ".join((tree.findtext(".//title") or "").split())
    text = trafilatura.extract(tree, output_format="markdown", favor_recall=True)
    if not text:
        text = visible_text(source)
    elif title not in text:
        text = f"{title}\n\n{text}"
    needs_browser = len(text) < 200 and "<script" in source
    return Content([Section(text)], "Parts that scripts draw are unread." * needs_browser)


def visible_text(source: str) -> str:
    text = re.sub(f"(?<! ) ?{_LINE}[ {_LINE}]*", "\n", _text(_parse(source)))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _source(file: File) -> str:
    data = file.data()
    declared = _CHARSET.search(data, 0, 2048)
    if charset := file.charset or (declared and declared[1].decode()):
        with suppress(LookupError, UnicodeError):
            # On the web, Latin-1 means its Windows superset.
            return data.decode("cp1252" if charset.lower() == "iso-8859-1" else charset)
    return decode(data, file.name).text


def _parse(source: str) -> Element:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    return html.document_fromstring(f"{source}<p>".encode(errors="replace"), parser)


def _text(element: Element) -> str:
    tag = str(element.tag)
    if tag in _UNSEEN:
        return ""
    if tag == "pre":
        return f"{_LINE}```\n{element.text_content().strip(chr(10))}\n```{_LINE}"
    if tag == "tr" and element.find(".//table") is None:  # else a layout, not data
        cells = []
        for cell in element:
            span = cell.get("colspan", "")[:2]
            cells += [_text(cell).replace(_LINE, " ")]
            cells += [""] * (int(span) - 1 if span.isdecimal() else 0)
        return f"{_LINE}{row(cells)}{_LINE}"
    parts = [_flowed(element.text)]
    for child in element:
        parts += [_text(child), _flowed(child.tail)]
    text = "".join(parts)
    if re.fullmatch("h[1-6]", tag):
        return f"{_LINE}\n{'#' * int(tag[1])} {text.strip(_LINE + ' ')}{_LINE}"
    if tag == "li":
        return f"{_LINE}- {text.strip(_LINE + ' ')}{_LINE}"
    if tag == "img":
        return _flowed(element.get("alt"))
    return f"{_LINE}{text}{_LINE}" if tag == "br" or _BLOCKS.fullmatch(tag) else text


def _flowed(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")
