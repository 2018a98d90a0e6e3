"""Markdown as HTML that loads nothing and runs nothing."""

import re
from functools import lru_cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from desktop_agent.core.message_links import linked_message

LONGEST = 300_000  # characters; a longer reply is shown as plain text
COLOURED = 20_000  # characters of one block of code

_OPENS = re.compile(r"https?://|mailto:", re.IGNORECASE)


def html(text: str) -> str:
    if len(text) > LONGEST:
        return f"<pre>{escape(text)}</pre>"
    return str(_MARKDOWN.render(text))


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
        return {"title": address}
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


_MARKDOWN = MarkdownIt("js-default", {"html": False, "highlight": _coloured})
_MARKDOWN.core.ruler.push("quarantine", _defuse)
