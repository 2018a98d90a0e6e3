"""Code blocks. Pygments is imported on first use, to keep it out of the app's start."""

import re
from functools import cache, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from desktop_agent.core.text import inert, visible
from desktop_agent.ui.chat.display_list import Control, DisplayList, one_line
from desktop_agent.ui.chat.markdown_splitter import Piece, is_balanced
from desktop_agent.ui.chat.paragraph import CODE, SMALL, Run, Runs

if TYPE_CHECKING:
    from pygments.lexer import Lexer

SHELLS = frozenset({"sh", "bash", "zsh", "shell", "console", "powershell", "pwsh"})
PADDING = 14
_PROMPT = re.compile(r"\s*(?:\$|PS(?: [^>]*)?>) ")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?\s*['\"]?(\w+)")
# The first that a token's type starts with decides.
_COLORS = {
    "Comment.Preproc": "syntax_keyword",
    "Comment": "muted",
    "Keyword.Type": "syntax_type",
    "Keyword.Constant": "syntax_number",
    "Keyword": "syntax_keyword",
    "Operator.Word": "syntax_keyword",
    "Literal.String": "syntax_string",
    "Literal.Number": "syntax_number",
    "Name.Function": "syntax_name",
    "Name.Decorator": "syntax_name",
    "Name.Tag": "syntax_name",
    "Name.Class": "syntax_type",
    "Name.Builtin": "syntax_type",
    "Name.Exception": "syntax_type",
    "Name.Attribute": "syntax_type",
    "Name.Variable": "syntax_number",
    "Generic.Inserted": "success",
    "Generic.Deleted": "danger",
    "Generic.Heading": "syntax_name",
    "Generic.Subheading": "syntax_name",
    "Generic.Prompt": "muted",
    "Generic.Output": "muted",
}


def draw_code(display: DisplayList, piece: Piece, x: int, *, nested: bool = False) -> None:
    """Draw a code block. A `nested` one, as in a quote, keeps its text in its Copy button."""
    top, language = display.height, piece.language or ""
    value = piece.text if nested else ""
    runnable = piece.closed and language in SHELLS and "run" in display.offered
    run = [Control("run", "Run these commands", "play", "Run")] if runnable else []
    if piece.first:
        copy = Control("copy" if nested else "copy-code", "Copy code", "copy", value=value)
        end = display.buttons([*run, copy], display.width - 4, top + 5, leftwards=True)
        display.label(one_line(language or "text", SMALL, end - x - 20), x + PADDING, top + 9)
        display.height += 36
    growing = piece.last and not piece.closed and not nested
    shown = visible(piece.text) if language in SHELLS else inert(piece.text)
    stretches = _lexable_chunks(shown) if growing else [shown]
    lines = (line for stretch in stretches for line in highlighted(stretch, language))
    for number, runs in enumerate(lines):
        separator = "\n" if number else "\n\n" if piece.first else "" if piece.broken else "\n"
        display.write(runs, CODE, x + PADDING, display.width - x - 2 * PADDING, separator)
    if run and not piece.first:
        display.buttons(run, display.width - 4, display.height, leftwards=True)
        display.height += 18
    display.height += PADDING if piece.last else 0
    display.panel(x, top, "code", first=piece.first, last=piece.last)


def _lexable_chunks(code: str) -> list[str]:
    """Cut code wherever a lexer can roughly start afresh, so that only its end is lexed anew."""
    stretches: list[str] = []
    for line in code.split("\n"):
        if stretches and not is_balanced(stretches[-1]):
            stretches[-1] += "\n" + line
        else:
            stretches.append(line)
    return stretches


@lru_cache(maxsize=128)
def highlighted(code: str, language: str) -> tuple[Runs, ...]:
    """The lines of some code, with syntax colours."""
    found = lexer(language)
    tokens = found.get_tokens_unprocessed(code + "\n") if found else ()
    colored = [(_color(kind), text) for _, kind, text in tokens]
    if "".join(text for _, text in colored) != code + "\n":  # some lexers drop what puzzles them
        colored = [("", code + "\n")]
    lines: list[list[Run]] = [[]]
    for color, group in groupby(colored, itemgetter(0)):
        first, *others = "".join(text for _, text in group).split("\n")
        lines[-1].append(Run(first, color))
        lines += [[Run(other, color)] for other in others]
    return tuple(tuple(run for run in line if run.text) for line in lines[:-1])


@lru_cache(maxsize=64)
def lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(language) if language in _languages() else None


def commands(code: str) -> str:
    """The commands in a shell block. If it shows prompts, only what follows them."""
    lines = code.strip("\n").split("\n")
    if not _PROMPT.match(next((line for line in lines if not line.startswith("#")), "")):
        return "\n".join(lines)
    typed: list[str] = []
    ending = ""  # of an open here-document
    for line in lines:
        if ending or (typed and typed[-1].endswith(("\\", "|", "&&"))):
            typed.append(line.removeprefix("> "))
            ending = "" if typed[-1].strip() == ending else ending
        elif prompt := _PROMPT.match(line):
            typed.append(line[prompt.end() :])
            ending = document[1] if (document := _HERE_DOCUMENT.search(line)) else ""
    return "\n".join(typed)


@cache
def _languages() -> frozenset[str]:
    # Asking Pygments for a name that it lacks makes it search every installed package.
    from pygments.lexers import get_all_lexers

    return frozenset(name for _, names, _, _ in get_all_lexers(plugins=False) for name in names)


@cache
def _color(kind: tuple[str, ...]) -> str:
    name = ".".join(kind)
    return next((color for start, color in _COLORS.items() if name.startswith(start)), "")
