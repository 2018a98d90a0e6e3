"""A reply as HTML that loads nothing and runs nothing, for the page and for the clipboard."""

import re
from functools import lru_cache
from html import escape

from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from desktop_agent.app.citations import file_name
from desktop_agent.app.table_bands import unbreakable
from desktop_agent.core.message_links import linked_message
from desktop_agent.documents.markdown import LINE_BREAK, TASK_BOXES, markdown_parser

LONGEST = 300_000  # characters; a longer reply is shown as plain text
COLOURED = 20_000  # characters of one block of code

_OPENS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_DIRECTED = ("p", "ul", "ol", "blockquote", "table", "h1", "h2", "h3", "h4", "h5", "h6")


def html(text: str) -> str:
    if len(text) > LONGEST:
        return f"<pre>{escape(text)}</pre>"
    return str(_MARKDOWN.render(text))


def for_clipboard(text: str) -> str:
    """The same for another program, which has no style sheet of ours."""
    ruled = html(text).replace("<table ", '<table border="1" cellpadding="4" cellspacing="0" ')
    aligned = re.sub(r'(<t[dh]) class="(left|right|center)', r'\1 align="\2" class="', ruled)
    return f'<meta charset="utf-8">{aligned}'


@lru_cache(128)
def _coloured(code: str, language: str, _: str) -> str:
    if not language or len(code) > COLOURED:
        return ""
    try:
        return highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    except ClassNotFound:
        return ""


def _link(address: str) -> dict[str, str | int | float]:
    """Render a link. One to neither the web nor a conversation only says where it would lead."""
    if cited := linked_message(address):
        return {"href": f"#{'/'.join(cited)}", "title": "Open this conversation"}
    if not _OPENS.match(address):
        return {"title": address, "class": "file"} if file_name(address) else {"title": address}
    return {"href": address, "title": address, "target": "_blank", "rel": "noopener noreferrer"}


def _defuse(state: StateCore) -> None:
    for block in state.tokens:
        if style := block.attrs.pop("style", ""):  # the page's policy forbids inline styles
            block.attrs["class"] = str(style).removeprefix("text-align:")
        inline: list[Token] = []
        for token in block.children or ():
            if token.type == "link_open":
                token.attrs = _link(str(token.attrs["href"]))
            if token.type == "image":
                inline += [
                    Token("link_open", "a", 1, _link(str(token.attrs["src"]))),
                    Token("text", "", 0, content=f"Picture: {token.content or 'untitled'}"),
                    Token("link_close", "a", -1),
                ]
            else:
                inline.append(token)
        block.children = inline


def _refine(state: StateCore) -> None:
    """Give blocks the direction of their script, tasks their boxes, and cells their line breaks."""
    tokens, depth = state.tokens, 0
    for at, block in enumerate(tokens):
        if block.tag in _DIRECTED:
            # An element takes no direction from those inside it that have their own.
            if block.nesting > 0 and not depth:
                block.attrs["dir"] = "auto"
            depth += block.nesting
        if not block.children:
            continue
        first, in_item = block.children[0], at > 1 and tokens[at - 2].type == "list_item_open"
        if in_item and first.type == "text" and (box := TASK_BOXES.get(first.content[:4])):
            first.content = box + first.content[4:]
            tokens[at - 2].attrs["class"] = "task"
        if (cell := tokens[at - 1]).tag in ("td", "th"):
            block.children = [part for token in block.children for part in _with_breaks(token)]
            if unbreakable(block.content) == [block.content]:
                cell.attrJoin("class", "whole")


def _with_breaks(token: Token) -> list[Token]:
    if token.type != "text":
        return [token]
    texts = (Token("text", "", 0, content=text) for text in LINE_BREAK.split(token.content))
    return [part for text in texts for part in (Token("hardbreak", "br", 0), text)][1:]


_MARKDOWN = markdown_parser(highlight=_coloured, breaks=True)  # in a chat, a line break is meant
_MARKDOWN.core.ruler.push("defuse", _defuse)
_MARKDOWN.core.ruler.push("refine", _refine)
