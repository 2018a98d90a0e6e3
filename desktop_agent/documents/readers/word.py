"""Reads DOCX from its XML: python-docx omits footnotes, text boxes and tracked insertions."""

import re
from collections import defaultdict
from zipfile import ZipFile

from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.markup import (
    Element,
    attribute,
    local_name,
    numeral,
    parse,
    row,
    strikethrough,
    superscript,
)

_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "^", "endnote": "^e", "comment": "comment "}
# Settings, tracked deletions, and the second copy of a text box that old programs get.
_SKIPPED = {"pPr", "rPr", "del", "moveFrom", "Fallback"}
_FRACTION = {"num": "({})", "den": "/({})"}
_STYLES = {
    "vertAlign": superscript,
    "strike": strikethrough,
    "dstrike": strikethrough,
    "vanish": "[hidden: {}]".format,
}
_OFF = ("0", "false", "off", "baseline", "subscript")


def read(file: File) -> Content:
    wanted = r"word/(document|styles|numbering|header|footer|footnotes|endnotes|comments)\d*\.xml"
    parts = defaultdict(list)
    with ZipFile(file.path) as package:
        for name in sorted(package.namelist()):
            if match := re.fullmatch(wanted, name):
                parts[match[1]].append(parse(package.read(name)))
    reader = _Reader(parts["styles"], parts["numbering"])
    sections = [Section(reader.text(parts["document"][0]).strip().replace("~~~~", "") + "\n\n")]
    for kind in ("footnotes", "endnotes", "comments", "header", "footer"):
        texts = dict.fromkeys(reader.text(part).strip() for part in parts[kind])
        if text := "\n".join(filter(None, texts)):
            sections.append(Section(text, kind))
    return Content(sections)


def _value(element: Element, *path: str) -> str:
    found = None if element is None else element.find("/".join(f"{{*}}{tag}" for tag in path))
    return attribute(found, "val")


def _index_by(key: str, tag: str, parents: list[Element]) -> dict[str, Element]:
    return {attribute(e, key): e for parent in parents for e in parent.iterfind(f"{{*}}{tag}")}


def _styled(run: Element, text: str) -> str:
    """Mark the formatting that changes a run's meaning: raised, struck or hidden."""
    for setting in run.iterfind("{*}rPr/*"):
        if (style := _STYLES.get(local_name(setting))) and attribute(setting, "val") not in _OFF:
            text = style(text)
    return text


class _Reader:
    def __init__(self, styles: list[Element], numbering: list[Element]) -> None:
        self._styles = _index_by("styleId", "style", styles)
        self._lists = _index_by("numId", "num", numbering)
        self._schemes = {
            key: _index_by("ilvl", "lvl", [scheme])
            for key, scheme in _index_by("abstractNumId", "abstractNum", numbering).items()
        }
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)  # by scheme and level
        self._begun: set[tuple[str, int]] = set()
        self._notes: dict[str, dict[str, int]] = defaultdict(dict)  # by kind and id

    def text(self, element: Element) -> str:
        tag = local_name(element)
        if tag in _SKIPPED:
            return ""
        if tag == "t":
            return element.text or ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag.endswith("Reference") and (kind := tag.removesuffix("Reference")) in _NOTES:
            return self._mark(kind, element)
        if tag == "tr":
            return f"{self._row(element)}\n"
        prefix = self._prefix(element) if tag == "p" else ""
        text = "".join(map(self.text, element))
        if not text.strip():
            return "" if tag == "p" else text
        if tag == "r":
            return _styled(element, text)
        if tag == "sup":  # in an equation
            return superscript(text)
        if tag in _FRACTION:
            return _FRACTION[tag].format(text)
        if tag in _NOTES:
            author = attribute(element, "author")
            return f"{self._mark(tag, element)}{author and f' by {author}'}: {text.lstrip()}"
        if tag in ("tbl", "txbxContent"):
            return f"\n{text}\n"
        return f"{prefix}{text}\n" if tag == "p" else text

    def _mark(self, kind: str, element: Element) -> str:
        """Return a note's mark. Notes are numbered as they come up, whatever their ids."""
        numbers = self._notes[kind]
        return f"[{_NOTES[kind]}{numbers.setdefault(attribute(element, 'id'), len(numbers) + 1)}]"

    def _row(self, element: Element) -> str:
        cells = [""] * min(int(_value(element, "trPr", "gridBefore") or 0), 64)
        for cell in element.iter("{*}tc"):
            if next(cell.iterancestors("{*}tr")) is element:
                span = min(int(_value(cell, "tcPr", "gridSpan") or 1), 64)
                cells += [self.text(cell), *[""] * (span - 1)]
        return row(cells)

    def _prefix(self, paragraph: Element) -> str:
        """A heading's hashes, and the number that Word would work out: people cite clauses."""
        if paragraph.find("{*}pPr") is None:
            return ""
        style = self._styles.get(_value(paragraph, "pPr", "pStyle"))
        heading = re.fullmatch(r"heading (\d)", _value(style, "name"), re.IGNORECASE)
        key, level = (
            _value(paragraph, "pPr", "numPr", tag) or _value(style, "pPr", "numPr", tag)
            for tag in ("numId", "ilvl")
        )
        hashes = f"\n{'#' * int(heading[1])} " if heading else ""
        return hashes + self._number(key, int(level or 0))

    def _number(self, key: str, level: int) -> str:
        scheme = _value(self._lists.get(key), "abstractNumId")
        levels = self._schemes.get(scheme, {})
        if (own := levels.get(str(level))) is None:
            return ""
        if _value(own, "numFmt") == "bullet":
            return "  " * min(level, 8) + "- "
        counts = {n: count for n, count in self._counts[scheme].items() if n <= level}
        counts[level] = counts[level] + 1 if level in counts else int(_value(own, "start") or 1)
        if (key, level) not in self._begun:
            self._begun.add((key, level))
            override = _index_by("ilvl", "lvlOverride", [self._lists[key]]).get(str(level))
            counts[level] = int(_value(override, "startOverride") or counts[level])
        self._counts[scheme] = counts

        def filled(match: re.Match[str]) -> str:
            n = int(match[1]) - 1
            return numeral(counts.get(n, 1), _value(levels.get(str(n)), "numFmt"))

        label = re.sub(r"%(\d)", filled, _value(own, "lvlText"))
        return label and f"{label} "
