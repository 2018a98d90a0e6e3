"""Parses Markdown into styled runs. The parser is imported on first use, for a quick start."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from desktop_agent.ui.chat.paragraph import Run, Runs

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_ADDRESS = re.compile(r"(https?://(?:[^\s<>()]|\([^\s<>()]*\))+(?<![.,;:!?'\"]))")
_DEFINITION = re.compile(r"\n {0,3}\[([^\]\n]{1,200})\]:[ \t]*\S[^\n]{0,2000}")
_LABEL = re.compile(r"\[([^\[\]\n]{1,200})\]")
_MATHS = re.compile(
    r"""
      \$\$(?P<display>(?:\\.|[^$\\`])+)\$\$(?!\$)
    | \\\[(?=\s|[^]]{0,99}(?:[=^]|\\[a-z]))(?P<brackets>(?:\\[^][]|\\\\\[|[^\\`])+)\\\]  # not \[1\]
    | \\\((?P<round>(?:\\[^()]|[^\\`])+)\\\)
    | (?<![0-9A-Za-z$])\$(?![\s({]|[A-Z_]{2})  # not US$5, $(pwd) or $HOME
      (?P<tight>(?:\\.|[^$\\`\n])+)(?<![\s(\[*/])\$(?![0-9A-Za-z])  # not $5 and $10
    | \$(?P<marked>[ ({][^$`\n\\^=]*[\\^=][^$`\n]*(?<![=(])  # $ x^2 $
        | \([-+\w ]+,[-+\w, ]+\))  # $(x, y)$
      \$(?![ ]?[0-9]|[({A-Za-z])
    """,
    re.VERBOSE | re.DOTALL,
)
_STYLES = {"strong": "bold", "em": "italic", "s": "struck"}


@cache
def parser() -> "MarkdownIt":
    from desktop_agent.documents.markdown import markdown_parser

    made = markdown_parser()
    made.validateLink = _is_link  # type: ignore[method-assign]
    made.inline.ruler.before("escape", "maths", _read_maths)
    return made


def _is_link(url: str) -> bool:
    """Citations are links to files. Whoever gets a click decides what may open."""
    return not url.strip().lower().startswith(("javascript:", "vbscript:", "data:"))


def _read_maths(state: "StateInline", silent: bool) -> bool:
    if not (found := _MATHS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        display = found.lastgroup in ("display", "brackets")
        state.push("display" if display else "maths", "", 0).content = found[found.lastgroup or 0]
    state.pos = found.end()
    return True


def definitions(text: str) -> dict[str, str]:
    """The lines of a text that define links, such as `[1]: https://…`, by label."""
    found = _DEFINITION.finditer("\n" + text) if "]:" in text else ()
    return {line[1].casefold(): line[0] for line in reversed(list(found))}


def parse(text: str, defined: dict[str, str]) -> "list[Token]":
    labels = dict.fromkeys(map(str.casefold, _LABEL.findall(text))) if defined else {}
    return parser().parse(text + "\n" + "".join(defined.get(label, "") for label in labels))


def runs_of(inline: "Token") -> Runs:
    return tuple(run for run in _runs(inline.children or []) if run.text)


def paragraphs_of(inline: "Token") -> Iterator[tuple[Runs, bool]]:
    """Split a paragraph at each display formula. Yields runs, and whether they are a formula."""
    tokens, start = inline.children or [], 0
    for number, token in enumerate(tokens):
        if token.type == "display" and not token.level:
            yield from _stripped(tokens[start:number])
            yield _formula(token.content, display=True), True
            start = number + 1
    yield from _stripped(tokens[start:])


def _stripped(tokens: "list[Token]") -> Iterator[tuple[Runs, bool]]:
    runs = [run for run in _runs(tokens) if run.text]
    if filled := [number for number, run in enumerate(runs) if not run.text.isspace()]:
        yield tuple(runs[filled[0] : filled[-1] + 1]), False


def _formula(latex: str, *, display: bool) -> Runs:
    from desktop_agent.ui.chat.maths import formula

    return formula(latex, display=display)


def cell_of(inline: "Token") -> Runs:
    from desktop_agent.documents.markdown import LINE_BREAK

    runs = runs_of(inline)
    return tuple(r if r.code else r._replace(text=LINE_BREAK.sub("\n", r.text)) for r in runs)


def _runs(tokens: "list[Token]") -> Iterator[Run]:
    styles = [Run("")]
    for token in tokens:
        style = styles[-1]
        if token.nesting < 0:
            styles.pop()
        elif token.type == "link_open":
            styles.append(style._replace(color="accent", link=str(token.attrs["href"])))
        elif token.nesting > 0:
            styles.append(style._replace(**{_STYLES[token.tag]: True}))  # type: ignore[arg-type]
        elif token.type == "image":  # fetching it would tell its server what the address holds
            target = style.link or str(token.attrs["src"])
            yield style._replace(
                text=f"Image: {token.content or target}", color="accent", link=target
            )
        elif token.type == "code_inline":
            yield style._replace(text=token.content, code=True)
        elif token.type in ("maths", "display"):
            for run in _formula(token.content, display=False):
                yield run._replace(color=style.color, link=style.link, bold=run.bold or style.bold)
        elif token.type in ("softbreak", "hardbreak"):  # in a chat, a line break is meant
            yield Run("\n")
        elif style.link or "://" not in token.content:
            yield Run(token.content, *style[1:])
        else:
            for number, part in enumerate(_ADDRESS.split(token.content)):
                linked = style._replace(color="accent", link=part) if number % 2 else style
                yield linked._replace(text=part)
