"""The value of a shell word, read from its own text and not from the parser's view of it."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

_PIECE = re.compile(
    r"""(?P<plain>[^\s'"\\$`|&;<>()]+) | \\(?P<escaped>[^\n]) | '(?P<single>[^']*)'
    | "(?P<double>(?>(?:[^"\\]|\\.)*))" | \$(?P<name>\w+|[?$\#]) | \$\{(?P<braced>\w+)\}""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_QUOTED = re.compile(
    r"""\\(?P<escaped>[$`"\\]) | \$(?P<name>\w+|[?$\#]) | \$\{(?P<braced>\w+)\}
    | (?P<plain>[^\\$`]+ | \\[^\n] | \$(?![\w({\[@*!\\-]))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_WILD = re.compile(r"[*?[]")
_LIST = re.compile(r"([^{}'\"\\$]*)\{([^{}'\"\\$]*,[^{}'\"\\$]*)\}([^{}'\"\\$]*)")
_LONGEST_PATH = 4096
SUBSTITUTED = "${_}"  # stands in for a command substitution, whose output is unknown


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # the value; as written if that is not known
    known: bool = True
    pattern: str = ""  # for `glob`, when the word has wildcards
    loose: bool = False  # may turn into flags
    harmless: bool = True  # working out its value does nothing else

    @property
    def literal(self) -> bool:
        return self.known and not self.pattern


def expand(source: str, shown: str, variables: Mapping[str, Word]) -> list[Word]:
    """The words that bash makes of one; `shown` is its text with substitutions left in."""
    if listed := _LIST.fullmatch(source):
        before, choices, after = listed.groups()
        sources = filter(None, (before + choice + after for choice in choices.split(",")))
        return [_word(one, one, variables) for one in sources]
    return [_word(source, shown, variables)]


def _word(source: str, shown: str, variables: Mapping[str, Word]) -> Word:
    pieces = _pieces(source, _PIECE, variables, quoted=False)
    text = "".join(piece.text for piece in pieces)
    braces = "{" in source and re.search(r",|\.\.", source) and _has_open_brace(source)
    if braces or not all(piece.known for piece in pieces):
        harmless = all(piece.harmless for piece in pieces)
        return Word(shown.replace('"', "")[:200], known=False, loose=True, harmless=harmless)
    pattern = ""
    if any(piece.pattern for piece in pieces) and len(text) < _LONGEST_PATH:
        pattern = "".join(piece.pattern or glob.escape(piece.text) for piece in pieces)
    if source.startswith("~"):
        text, pattern = os.path.expanduser(text), os.path.expanduser(pattern)
        if text.startswith("~"):
            return Word(shown, known=False, loose=True)
    wild = any(piece.pattern for piece in pieces)
    loose = any(piece.loose for piece in pieces) or (wild and text[0] in "*?[-")
    return Word(text, known=bool(pattern) or not wild, pattern=pattern, loose=loose)


def _has_open_brace(source: str) -> bool:
    return any("{" in (piece["plain"] or "") for piece in _PIECE.finditer(source))


def _pieces(
    source: str, grammar: re.Pattern[str], variables: Mapping[str, Word], *, quoted: bool
) -> list[Word]:
    pieces: list[Word] = []
    at = 0
    while at < len(source):
        if not (piece := grammar.match(source, at)):
            return [Word(source, known=False, harmless=False)]
        at, kind = piece.end(), piece.lastgroup
        text = piece[kind or 0]
        if kind == "double":
            pieces += _pieces(text, _QUOTED, variables, quoted=True)
        elif kind in ("name", "braced"):
            pieces.append(_value(variables.get(text), quoted))
        else:
            wild = kind == "plain" and not quoted and _WILD.search(text)
            pieces.append(Word(text, pattern=text if wild else ""))
    return pieces


def _value(word: Word | None, quoted: bool) -> Word:
    if word is None or not word.known or len(word.text) > _LONGEST_PATH:
        return Word("", known=False)
    if quoted:
        return word
    if word.pattern:  # a name with a space in it falls apart
        return Word(word.text, pattern=word.pattern, loose=True)
    return word if re.fullmatch(r"[^\s*?[]+", word.text) else Word("", known=False)
