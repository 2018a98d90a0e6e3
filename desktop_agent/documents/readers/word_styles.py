"""Word's styles and lists: what a paragraph or run inherits, and the number of a list item."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from desktop_agent.documents.notation import numeral
from desktop_agent.documents.readers.markup import Element, attribute, child, local_name, setting

Look = dict[str, Element]  # a run's settings, by name


def _index_by(key: str, tag: str, parents: Iterable[Element]) -> dict[str, Element]:
    return {attribute(e, key): e for parent in parents for e in parent.iterfind(f"{{*}}{tag}")}


def look_of(element: Element) -> Look:
    """The settings for text that a run or style itself holds."""
    return {local_name(found): found for found in element.iterfind("{*}rPr/*")}


class Styles:
    """A document's styles and lists. It counts list items, so paragraphs come in order."""

    def __init__(self, styles: list[Element], numbering: list[Element]) -> None:
        self._styles = _index_by("styleId", "style", styles)
        self._lists = _index_by("numId", "num", numbering)
        self._schemes = _index_by("abstractNumId", "abstractNum", numbering)
        self._looks: dict[str, Look] = {}
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)  # by scheme and level
        self._begun: set[tuple[str, int]] = set()

    def look(self, style: str) -> Look:
        """The settings for text that a style has or inherits."""
        if style not in self._looks:
            chain = reversed(list(self._chain(style)))
            self._looks[style] = {k: v for each in chain for k, v in look_of(each).items()}
        return self._looks[style]

    def prefix(self, paragraph: Element) -> str:
        """A heading's hashes, and the number that Word would work out: people cite clauses."""
        if child(paragraph, "pPr") is None:
            return ""
        chain = list(self._chain(setting(paragraph, "pPr", "pStyle")))
        names = (re.fullmatch(r"(?i)heading (\d)", setting(style, "name")) for style in chain)
        heading = next(filter(None, names), None)
        key, level = (
            next(filter(None, (setting(e, "pPr", "numPr", tag) for e in (paragraph, *chain))), "")
            for tag in ("numId", "ilvl")
        )
        hashes = f"\n{'#' * int(heading[1])} " if heading else ""
        return hashes + (self._number(key, int(level or 0)) if key in self._lists else "")

    def _chain(self, name: str) -> Iterator[Element]:
        """A style, then those that it is based on."""
        for _ in range(20):
            if (style := self._styles.get(name)) is None:
                return
            yield style
            name = setting(style, "basedOn")

    def _scheme(self, key: str) -> str:
        scheme = setting(self._lists[key], "abstractNumId")
        shared = self._styles.get(setting(self._schemes.get(scheme), "numStyleLink"))
        return (
            setting(self._lists.get(setting(shared, "pPr", "numPr", "numId")), "abstractNumId")
            or scheme
        )

    def _number(self, key: str, level: int) -> str:
        scheme = self._scheme(key)
        overrides = _index_by("ilvl", "lvlOverride", [self._lists[key]])
        definitions = [self._schemes[scheme]] if scheme in self._schemes else []
        levels = _index_by("ilvl", "lvl", [*definitions, *overrides.values()])
        if (own := levels.get(str(level))) is None:
            return ""
        if setting(own, "numFmt") == "bullet":
            return "  " * min(level, 8) + "- "

        def first(n: int) -> int:
            return int(setting(levels.get(str(n)), "start") or 1)

        counts = {n: self._counts[scheme].get(n, first(n)) for n in range(min(level, 9))}
        counts[level] = self._counts[scheme].get(level, first(level) - 1) + 1
        if (key, level) not in self._begun:
            self._begun.add((key, level))
            restart = setting(overrides.get(str(level)), "startOverride")
            counts[level] = int(restart or counts[level])
        self._counts[scheme] = counts

        def filled(match: re.Match[str]) -> str:
            n = int(match[1]) - 1
            style = setting(levels.get(str(n)), "numFmt") if child(own, "isLgl") is None else ""
            return "" if style == "none" else numeral(counts.get(n, 1), style)

        label = re.sub(r"%(\d)", filled, setting(own, "lvlText"))
        return label and f"{label} "
