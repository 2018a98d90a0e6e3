"""Markdown as a terminal shows it, with nothing left out."""

import re
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import cast

from markdown_it.token import Token
from rich import markdown
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment, SegmentLines
from rich.syntax import Syntax
from rich.table import Table

from desktop_agent.app.table_bands import bands, unbreakable
from desktop_agent.documents.markdown import markdown_parser

# With no HTML, which Rich would leave out, and with it the <int> of List<int>.
_PARSER = markdown_parser()
_EDGES, _BETWEEN = 2, 3  # cells that Rich leaves around a table, and at most between columns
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
    """A table in which no word or number is broken: one that is too wide comes in bands."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        whole = cast("Table", next(iter(super().__rich_console__(console, options))))
        texts = [[str(cell) for cell in (each.header, *each.cells)] for each in whole.columns]
        least = [_widest(word for cell in cells for word in unbreakable(cell)) for cells in texts]
        room = options.max_width - _EDGES
        for band in bands([width + _BETWEEN for width in least], room + _BETWEEN):
            spare = room - sum(least[at] + _BETWEEN for at in band) + _BETWEEN
            wanted = {at: _widest(texts[at]) - least[at] for at in band}
            share = min(1, max(spare, 0) / max(sum(wanted.values()), 1))
            table = copy(whole)
            table.columns = [
                replace(
                    whole.columns[at],
                    width=min(least[at] + int(wanted[at] * share), room),
                    overflow="fold",  # or a very long word would lose its end
                    _index=place,
                )
                for place, at in enumerate(band)
            ]
            yield table


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0) or 1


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
