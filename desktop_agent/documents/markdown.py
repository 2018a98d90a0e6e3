"""The Markdown parser for all that a model writes, with emphasis that works in every script."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis, strikethrough

LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)  # the only one that a table's cell can hold
TASK_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}

# Thai, Lao, Tibetan, Myanmar and Khmer. Chinese, Japanese and Korean are known by their width.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff]")


def markdown_parser(**options: Any) -> MarkdownIt:
    """CommonMark with tables and strikethrough. HTML stays text."""
    parser = MarkdownIt("js-default", {"html": False, **options})
    parser.inline.ruler.at("emphasis", partial(_read_marks, emphasis.tokenize))
    parser.inline.ruler.at("strikethrough", partial(_read_marks, strikethrough.tokenize))
    return parser


def _read_marks(
    read: Callable[[StateInline, bool], bool], state: StateInline, silent: bool
) -> bool:
    """CommonMark wants a space beside emphasis that ends in punctuation. Many scripts have none."""
    start, known = state.pos, len(state.delimiters)
    if not read(state, silent):
        return False
    before = state.src[start - 1] if start else " "
    after = state.src[state.pos] if state.pos < state.posMax else " "
    if state.src[start] == "_" or before.isspace() or after.isspace():
        return True
    unspaced = _is_unspaced(before) or _is_unspaced(after)
    ends_label = before == ":" and after.isalpha() and state.pos - start == 2  # **Note:**this
    for mark in state.delimiters[known:]:
        mark.open |= unspaced
        mark.close |= unspaced or ends_label
    return True


def _is_unspaced(character: str) -> bool:
    wide = unicodedata.east_asian_width(character) in ("W", "F", "H")
    return wide or bool(_UNSPACED.match(character))
