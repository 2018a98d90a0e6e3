"""A reply's Markdown as text with Telegram's entities. A link's address is never hidden."""

from collections.abc import Sequence
from typing import NamedTuple

from aiogram.types import MessageEntity
from markdown_it.tree import SyntaxTreeNode

from desktop_agent.core.text import units, well_formed
from desktop_agent.documents.markdown import LINE_BREAK, TASK_BOXES, markdown_parser

LONGEST = 60_000  # characters; a longer reply goes as a file in any case

_PARSER = markdown_parser()
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough", "heading": "bold"}


class Style(NamedTuple):
    kind: str
    start: int  # in characters
    end: int


class Formatted(NamedTuple):
    text: str
    styles: Sequence[Style] = ()

    def entities(self, start: int, end: int) -> list[MessageEntity]:
        """Those of a message that holds this stretch of the text."""
        cut = ((kind, max(a, start), min(b, end)) for kind, a, b in self.styles)
        return [
            MessageEntity(type=kind, offset=units(self.text[start:a]), length=units(self.text[a:b]))
            for kind, a, b in cut
            if a < b
        ]


def formatted(markdown: str) -> Formatted:
    if len(markdown := well_formed(markdown)) > LONGEST:
        return Formatted(markdown)
    writer = _Writer()
    try:
        writer.blocks(SyntaxTreeNode(_PARSER.parse(markdown)).children, "\n\n")
    except RecursionError:  # emphasis can nest without end
        return Formatted(markdown)
    return Formatted(writer.text, writer.styles) if writer.text.strip() else Formatted(markdown)


class _Writer:
    def __init__(self) -> None:
        self.text = ""
        self.styles: list[Style] = []
        self._indent = ""

    def blocks(self, nodes: Sequence[SyntaxTreeNode], gap: str) -> None:
        for at, node in enumerate(nodes):
            self.text += (gap + self._indent) * bool(at)
            self._write(node)

    def _write(self, node: SyntaxTreeNode) -> None:
        start, kind = len(self.text), _STYLES.get(node.type, "")
        match node.type:
            case "text":
                self.text += LINE_BREAK.sub("\n", node.content)
            case "softbreak" | "hardbreak":
                self.text += f"\n{self._indent}"
            case "code_inline" | "fence" | "code_block":
                self.text += node.content.removesuffix("\n")
                kind = "code" if node.type == "code_inline" else "pre"
            case "hr":
                self.text += "———"
            case "bullet_list" | "ordered_list":
                self.blocks(node.children, "\n")
            case "list_item":
                self._item(node)
            case "blockquote":
                self.text += "> "
                self.blocks(node.children, "\n\n> ")
            case "table":
                self._table([row for section in node.children for row in section.children])
            case _:
                for child in node.children:
                    self._write(child)
                address = str(node.attrs.get("href") or node.attrs.get("src") or "")
                self.text += f" ({address})" * (address not in ("", self.text[start:]))
        if kind:
            self.styles.append(Style(kind, start, len(self.text)))

    def _item(self, item: SyntaxTreeNode) -> None:
        assert item.parent
        number = int(item.parent.attrs.get("start", 1)) + item.parent.children.index(item)
        marker = f"{number}. " if item.parent.type == "ordered_list" else "• "
        first = next((node.token for node in item.walk() if node.type == "text"), None)
        if first and (box := TASK_BOXES.get(first.content[:4])):
            marker, first.content = marker.removeprefix("• ") + box, first.content[4:]
        self.text, self._indent = self.text + marker, self._indent + "    "
        self.blocks(item.children, "\n")
        self._indent = self._indent[4:]

    def _table(self, rows: Sequence[SyntaxTreeNode]) -> None:
        """A phone has no room for columns, so each row becomes lines of heading and value."""
        head, *body = rows
        if not body:
            self.blocks(head.children, " · ")
        for number, row in enumerate(body):
            for at, (name, cell) in enumerate(zip(head.children, row.children, strict=True)):
                self.text += "\n" if at else "\n\n" * bool(number)
                start = len(self.text)
                self._write(name)
                self.text += ": " * (len(self.text) > start)
                self._write(cell)
                self.styles += [Style("bold", start, len(self.text))] * (not at)
