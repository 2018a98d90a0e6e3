"""Markdown as a terminal shows it, with nothing left out."""

import re
from typing import cast

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment, SegmentLines
from rich.syntax import Syntax
from rich.table import Table

# With no HTML, which Rich would leave out, and with it the <int> of List<int>.
_PARSER = MarkdownIt("js-default")
_HEAD = re.compile(r" *(?:```|~~~).*\n|.*\n[ :-]*\|[ |:-]*\n")  # of code, or of a table


class _Code(markdown.CodeBlock):
    """A code block that is neither padded nor wrapped, so that it is copied as written."""

    @classmethod
    def create(cls, shown: markdown.Markdown, token: Token) -> markdown.CodeBlock:
        # A list or a quotation would cut its long lines off.
        return (
            markdown.CodeBlock.create(shown, token) if token.level else super().create(shown, token)
        )

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code, theme = f"{self.text.plain.rstrip()}\n", Syntax.get_theme(self.theme)
        syntax = Syntax("", self.lexer_name)
        for kind, text in (syntax.lexer or syntax.default_lexer).get_tokens(code):
            yield Segment(text, theme.get_style_for_token(kind))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in cast("Table", table).columns:
                column.overflow = "fold"  # or a long word would lose its end
            yield table


class Markdown(markdown.Markdown):
    elements = markdown.Markdown.elements | {"fence": _Code, "table_open": _Table}

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = _PARSER.parse(text)


def last_screen(console: Console, block: str) -> SegmentLines:
    """The end of a block, at a cost that does not depend on its length."""
    rows = max(console.height - 2, 1)
    head = match[0] if (match := _HEAD.match(block)) else ""
    tail = block[len(head) :][-rows * console.width :].split("\n")[-rows:]
    lines = console.render_lines(Markdown(head + "\n".join(tail)), pad=False)
    return SegmentLines(lines[-rows:], new_lines=True)
