"""Parses Markdown into the few kinds of block that the Word and PDF writers lay out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import unquote

from markdown_it.tree import SyntaxTreeNode

from desktop_agent.documents.making.style import are_figures, clean
from desktop_agent.documents.markdown import LINE_BREAK, TASK_BOXES, markdown_parser

PAGE_BREAK = "\\newpage"


@dataclass(frozen=True)
class Run:
    """Text in one style. With `picture` (a path), it describes that."""

    text: str
    marks: frozenset[str] = frozenset()  # of "strong", "em", "s" and "code"
    link: str = ""
    picture: str = ""


Runs = tuple[Run, ...]


@dataclass(frozen=True)
class Paragraph:
    runs: Runs
    level: int | None = None  # of a heading; 0 is the title


@dataclass(frozen=True)
class Code:
    text: str
    language: str


@dataclass(frozen=True)
class Quote:
    blocks: "tuple[Block, ...]"


@dataclass(frozen=True)
class Items:
    items: "tuple[tuple[Block, ...], ...]"
    start: int | None  # None for bullets


@dataclass(frozen=True)
class Table:
    rows: tuple[tuple[Runs, ...], ...]  # the first has the headings
    alignments: tuple[str, ...]  # "start", "center" or "end"

    @property
    def texts(self) -> list[list[str]]:
        return [[text_of(cell) for cell in row] for row in self.rows]


Block = Paragraph | Code | Quote | Items | Table | Run | Literal["rule", "page"]  # a Run: a figure


def parse(markdown: str) -> list[Block]:
    """If it starts with its only first-level heading, that is the title, and the others move up."""
    nodes = _tree(markdown).children
    titled = [at for at, node in enumerate(nodes) if node.type == "heading" and node.tag == "h1"]
    return list(_blocks(nodes, lift=titled == [0]))


def picture_paths(markdown: str) -> list[str]:
    images = (node for node in _tree(markdown).walk() if node.type == "image")
    return list(dict.fromkeys(map(_path, images)))


def text_of(runs: Runs) -> str:
    return "".join(run.text for run in runs)


def title_of(blocks: Sequence[Block]) -> str:
    headings = (b for b in blocks if isinstance(b, Paragraph) and b.level is not None)
    return next((text_of(heading.runs) for heading in headings), "")


def _tree(markdown: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(markdown_parser().parse(clean(markdown.replace("\r\n", "\n"))))


def _path(image: SyntaxTreeNode) -> str:
    return unquote(str(image.attrs["src"]))


def _blocks(nodes: Sequence[SyntaxTreeNode], lift: bool) -> Iterator[Block]:
    for node in nodes:
        match node.type:
            case "heading":
                yield Paragraph(_content(node), int(node.tag[1]) - lift)
            case "paragraph":
                runs = _content(node)
                if text_of(runs) == PAGE_BREAK:
                    yield "page"
                else:
                    yield runs[0] if len(runs) == 1 and runs[0].picture else Paragraph(runs)
            case "fence" | "code_block":
                yield Code(node.content.rstrip("\n"), node.info.partition(" ")[0])
            case "blockquote":
                yield Quote(tuple(_blocks(node.children, lift)))
            case "bullet_list" | "ordered_list":
                items = tuple(tuple(_blocks(item.children, lift)) for item in node.children)
                yield Items(items, int(node.attrs.get("start", 1)) if node.tag == "ol" else None)
            case "table":
                yield _table([row for section in node.children for row in section.children])
            case "hr":
                yield "rule"


def _table(lines: Sequence[SyntaxTreeNode]) -> Table:
    rows = tuple(tuple(map(_content, line.children)) for line in lines)
    alignments = []
    for at, heading in enumerate(lines[0].children):
        usual = "end" if are_figures(text_of(row[at]) for row in rows[1:]) else "start"
        asked = str(heading.attrs.get("style", "")).removeprefix("text-align:")
        alignments.append({"left": "start", "right": "end", "center": "center"}.get(asked, usual))
    return Table(rows, tuple(alignments))


def _content(block: SyntaxTreeNode) -> Runs:
    runs = [run for run in _runs(block, Run("")) if run.text or run.picture]
    if runs and (box := TASK_BOXES.get(runs[0].text[:4])):
        runs[0] = replace(runs[0], text=box + runs[0].text[4:])
    return tuple(runs)


def _runs(parent: SyntaxTreeNode, style: Run) -> Iterator[Run]:
    for node in parent.children:
        match node.type:
            case "text":
                yield replace(style, text=LINE_BREAK.sub("\n", node.content))
            case "softbreak" | "hardbreak":  # as in an address, or under a letter
                yield replace(style, text="\n")
            case "code_inline":
                yield Run(node.content, style.marks | {"code"}, style.link)
            case "image":
                yield Run(node.content, picture=_path(node))
            case "link":
                yield from _runs(node, replace(style, link=str(node.attrs["href"])))
            case "inline":
                yield from _runs(node, style)
            case _:
                yield from _runs(node, replace(style, marks=style.marks | {node.type}))
