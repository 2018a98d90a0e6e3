"""A Word document as paragraphs of runs, with its tracked changes and comments."""

from collections.abc import Iterator
from typing import NamedTuple

from desktop_agent.core.documents import Mark
from desktop_agent.documents.readers.equations import from_omml
from desktop_agent.documents.readers.markup import Element, attribute, local_name, setting
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.symbols import as_shown
from desktop_agent.documents.readers.word_styles import Styles, look_of

_TRACKED: dict[str, Mark] = {"ins": "added", "moveTo": "added"}
_TRACKED |= {"del": "removed", "moveFrom": "removed"}
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_LOOKS = ("b", "i", "u", "strike", "sz", "color", "highlight", "vertAlign", "vanish")
_MARGINS = {"header": "Header", "footer": "Footer", "footnotes": "Footnote", "endnotes": "Endnote"}


class Run(NamedTuple):
    text: str
    mark: Mark = ""  # of a tracked change
    author: str = ""
    look: tuple[tuple[str, str], ...] = ()  # ("b", "1"), ("sz", "24")
    link: str = ""


class Comment(NamedTuple):
    author: str
    text: str
    about: str


class Word:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.body = part.root.find("{*}body")
        self.styles = Styles(*([p.root for p in part.related(k)] for k in ("styles", "numbering")))

    def margins(self) -> Iterator[tuple[str, Part]]:
        """Headers, footers and notes, each with the word for it."""
        return ((word, part) for kind, word in _MARGINS.items() for part in self.part.related(kind))

    def runs(self, paragraph: Element, part: Part) -> list[Run]:
        inherited = self.styles.look(setting(paragraph, "pPr", "pStyle") or "Normal")

        def walk(parent: Element, run: Run) -> Iterator[Run]:
            for element in parent:
                tag = local_name(element)
                if tag in _TRACKED:
                    author = attribute(element, "author")
                    yield from walk(element, run._replace(mark=_TRACKED[tag], author=author))
                elif tag == "hyperlink":
                    link = part.address(attribute(element, "id"))
                    yield from walk(element, run._replace(link=link))
                elif tag == "r":
                    own = self.styles.look(setting(element, "rPr", "rStyle")) | look_of(element)
                    yield from walk(element, run._replace(look=_look(inherited | own)))
                elif text := _text(element, tag):
                    yield run._replace(text=text)
                elif tag not in ("Fallback", "pPr", "rPr"):
                    yield from walk(element, run)

        return list(walk(paragraph, Run("")))

    def comments(self) -> dict[str, Comment]:
        """The comments by their ids."""
        about: dict[str, str] = {}
        within: set[str] = set()
        for element in self.body.iter("{*}commentRangeStart", "{*}commentRangeEnd", "{*}t"):
            if local_name(element) != "t":
                within ^= {attribute(element, "id")}
            else:
                about |= {id: (about.get(id, "") + (element.text or ""))[:200] for id in within}
        return {
            (id := attribute(comment, "id")): Comment(
                attribute(comment, "author"),
                " ".join("".join(p.itertext("{*}t")) for p in comment.iter("{*}p")),
                about.get(id, ""),
            )
            for part in self.part.related("comments")
            for comment in part.root
        }


def blocks(parent: Element) -> Iterator[Element]:
    """The paragraphs and tables of a body or cell, whatever wraps them."""
    for element in parent:
        yield from [element] if local_name(element) in ("p", "tbl") else blocks(element)


def _text(element: Element, tag: str) -> str:
    if tag in ("t", "delText"):
        return str(element.text or "")
    if attribute(element, "type") == "page":
        return ""
    if tag == "sym":
        return as_shown(chr(int(attribute(element, "char"), 16)), attribute(element, "font"))
    return from_omml(element) if tag == "oMath" else _CHARACTERS.get(tag, "")


def _look(settings: dict[str, Element]) -> tuple[tuple[str, str], ...]:
    values = (
        (name, attribute(settings[name], "val") or "1") for name in _LOOKS if name in settings
    )
    return tuple(pair for pair in values if pair[1] not in ("0", "false", "none", "auto"))
