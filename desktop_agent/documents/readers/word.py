"""Reads DOCX from its XML: the libraries drop symbols, powers, text boxes or headers."""

import re
from collections import defaultdict
from collections.abc import Iterable

from desktop_agent.documents import notation, readers
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers import package
from desktop_agent.documents.readers.drawings import embedded, shape_text
from desktop_agent.documents.readers.markup import Element, attribute, child, local_name, setting
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.symbols import as_shown, is_symbol_font
from desktop_agent.documents.readers.word_styles import Look, Styles, look_of

_PARTS = r"word/(document|styles|numbering|header|footer|footnotes|endnotes|comments)\d*\.xml"
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "^", "endnote": "^e", "comment": "comment "}
_SETTINGS = {"pPr", "rPr", "tblPr", "trPr", "tcPr", "sectPr", "sdtPr", "instrText"}
_TRACKED = {"ins": "inserted", "moveTo": "inserted", "del": "deleted", "moveFrom": "deleted"}
_STYLES = {
    "vertAlign": notation.superscript,
    "strike": notation.strikethrough,
    "dstrike": notation.strikethrough,
    "vanish": "[hidden: {}]".format,
}
_OFF = ("0", "false", "off", "baseline", "subscript")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+(?:\\[ot] "[^"]*"\s+)*"?([^"\\\s][^"]*)')


def read(file: readers.File) -> Content:
    with package.opened(file) as top:
        parts = defaultdict(list)
        for part in top.all_parts():
            if match := re.fullmatch(_PARTS, part.name):
                parts[match[1]].append(part)
        styles = Styles(*([part.root for part in parts[kind]] for kind in ("styles", "numbering")))
        reader = _Reader(styles, parts["document"][0])
        sections = [Section(reader.read(parts["document"][0]) + "\n\n")]
        for kind in ("footnotes", "endnotes", "comments", "header", "footer"):
            if text := "\n".join(filter(None, dict.fromkeys(map(reader.read, parts[kind])))):
                sections.append(Section(text, kind))
    return Content(sections)


def _styled(look: Look, text: str) -> str:
    """Mark the formatting that changes a run's meaning: raised, struck or hidden."""
    for name, style in _STYLES.items():
        if name in look and attribute(look[name], "val") not in _OFF:
            text = style(text)
    return text


class _Reader:
    """Reads into every element that it does not know, so that no text is lost with it."""

    def __init__(self, styles: Styles, part: Part) -> None:
        self._styles = styles
        self._part = part
        self._notes: dict[str, dict[str, int]] = defaultdict(dict)  # by kind and id
        self._fields: list[str] = []  # the instruction of each field that is open
        self._look: Look = {}  # of the paragraph's style
        self._changed = False  # the paragraph has tracked changes

    def read(self, part: Part) -> str:
        self._part = part
        return self._text(part.root).strip().replace("~~~~", "")

    def _inner(self, elements: Iterable[Element]) -> str:
        return "".join(map(self._text, elements))

    def _text(self, element: Element) -> str:
        match tag := local_name(element):
            case "p":
                return self._paragraph(element)
            case "r":
                return self._run(element)
            case "t":
                return element.text or ""
            case "tr":
                return self._row(element)
            case "tbl" | "txbxContent":
                return f"\n{text}\n" if (text := self._inner(element)).strip() else ""
            case "txBody":
                return shape_text(element, self._part)
            case "sym":
                return as_shown(
                    chr(int(attribute(element, "char"), 16)), attribute(element, "font")
                )
            case "hyperlink":
                address, anchor = (attribute(element, name) for name in ("id", "anchor"))
                if (address := self._part.address(address)) and anchor:
                    address += f"#{anchor}"
                return notation.link(self._inner(element), address)
            case "fldSimple":
                field = _LINK_FIELD.match(attribute(element, "instr"))
                return notation.link(self._inner(element), field[1].strip() if field else "")
            case "fldChar":
                return self._field(element)
            case "ruby":
                base, reading = (element.iterfind(f"{{*}}{name}") for name in ("rubyBase", "rt"))
                return f"{self._inner(base)}({self._inner(reading)})"
            case "altChunk" if inner := self._part.follow(attribute(element, "id")):
                return readers.inner_text(self._part.file, inner.name, inner.data) + "\n"
        if tag in _SETTINGS:
            return ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag in _TRACKED:
            return self._tracked(element, _TRACKED[tag])
        if tag.endswith("Reference") and (kind := tag.removesuffix("Reference")) in _NOTES:
            return self._mark(kind, element)
        if (found := embedded(element, self._part, self._text)) is not None:
            return found
        text = self._inner(element)
        if tag in _NOTES and text.strip():
            author = attribute(element, "author")
            return f"{self._mark(tag, element)}{author and f' by {author}'}: {text.lstrip()}"
        return text

    def _paragraph(self, element: Element) -> str:
        outer = self._look, self._changed  # a text box has paragraphs inside one
        self._look, self._changed = self._styles.look(setting(element, "pPr", "pStyle")), False
        gone = child(element, "pPr", "rPr", "del") is not None
        prefix = "" if gone else self._styles.prefix(element)
        text = self._inner(element).rstrip("\n")
        if self._changed:
            text += " [has tracked changes, shown as if accepted]"
        self._look, self._changed = outer
        return f"{prefix}{text}\n" if text.strip() else ""

    def _run(self, run: Element) -> str:
        look = self._look
        if own := look_of(run):
            look = look | self._styles.look(attribute(own.get("rStyle"), "val")) | own
        font, text = attribute(look.get("rFonts"), "ascii"), ""
        for part in run:
            if (tag := local_name(part)) in ("t", "delText"):
                plain = (words := part.text or "").isascii() and not is_symbol_font(font)
                text += words if plain else as_shown(words, font)
            elif tag == "instrText" and self._fields:
                self._fields[-1] += part.text or ""
            else:
                text += self._text(part)
        return _styled(look, text) if look and text.strip() else text

    def _field(self, mark: Element) -> str:
        """A field is spread over runs: its start, its instruction, what it shows, and its end."""
        kind = attribute(mark, "fldCharType")
        if kind == "begin":
            self._fields.append("")
            return _form_value(child(mark, "ffData"))
        if not self._fields:
            return ""
        link = _LINK_FIELD.match(self._fields.pop() if kind == "end" else self._fields[-1])
        return "" if not link else f"]({link[1].strip()})" if kind == "end" else "["

    def _tracked(self, element: Element, verb: str) -> str:
        if self._part.file.details:
            text = self._inner(element)
            return text and f"[{verb} by {attribute(element, 'author')}: {text}]"
        self._changed = True
        return self._inner(element) if verb == "inserted" else ""

    def _mark(self, kind: str, element: Element) -> str:
        """Return a note's mark. Notes are numbered as they come up, whatever their ids."""
        numbers = self._notes[kind]
        return f"[{_NOTES[kind]}{numbers.setdefault(attribute(element, 'id'), len(numbers) + 1)}]"

    def _row(self, element: Element) -> str:
        cells = [""] * min(int(setting(element, "trPr", "gridBefore") or 0), 64)
        for cell in element.iter("{*}tc"):
            if next(cell.iterancestors("{*}tr")) is element:
                span = min(int(setting(cell, "tcPr", "gridSpan") or 1), 64)
                cells += [self._inner(cell), *[""] * (span - 1)]
        return f"{notation.row(cells)}\n"


def _form_value(field: Element) -> str:
    """What an old check box or list shows, which is stored only in its settings."""
    if (box := child(field, "checkBox")) is not None:
        states = (*box.iterfind("{*}checked"), *box.iterfind("{*}default"))
        return notation.checkbox(bool(states) and attribute(states[0], "val") not in _OFF)
    if (choice := child(field, "ddList")) is not None:
        at = int(setting(choice, "result") or setting(choice, "default") or 0)
        return "".join(attribute(e, "val") for e in choice.findall("{*}listEntry")[at : at + 1])
    return ""
