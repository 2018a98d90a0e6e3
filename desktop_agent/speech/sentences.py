"""Turns Markdown, as it streams, into the sentences that are worth saying."""

import re
import textwrap
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LONGEST = 300  # characters in one piece: the time to its first sound grows with its length
_REACH = 2000  # characters, after which a sentence ends anyway, so that a delta's cost is bounded

_MARKS = re.compile(r"(?:[ \t]*(?:>|(?:[-*+]|\d{1,9}[.)]|#{1,6})[ \t](?:\[[ xX]\] )?))*[ \t]*")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_DEFINITION = re.compile(r"\[[^\]]+\]: \S+")
_LANDMARK = re.compile(
    r"""`+|[\[\]]|[.!?…]["'”’)*_]*(?=\s+[^\sa-z])|[。！？](?=.)""",
)
_ABBREVIATION = re.compile(r"\b(?:Mrs?|Ms|Dr|Prof|St|No|Fig|vs|e\.g|i\.e|[A-Z])$")
_ADDRESS = re.compile(r"""\b(?:[a-z]{2,10}://|www\.)\S*[^\s.,;:!?)"']""")
_NAME = re.compile(r"[\w .-]{1,30}")  # inline code that reads as a word, such as a file's name
_UNSPOKEN = re.compile(r"[*_`~|\x00-\x1f\u2190-\u21ff\u2500-\u27bf\ufe0f\U0001f000-\U0001faff]")
_MARKDOWN = MarkdownIt("commonmark")


class Sentences:
    """Splits streamed Markdown into sentences, the same wherever the deltas are cut."""

    def __init__(self) -> None:
        self._line = ""  # what has come of the current line and is not yet said
        self._kind = ""  # of that line, once its first word shows it: "prose", "row" or "skip"
        self._carried = ""  # a sentence that the next line may continue
        self._fence = ""
        self._listing = False
        self._after_gap = True

    def feed(self, delta: str) -> Iterator[str]:
        *whole, rest = delta.replace("\r", "").split("\n")
        for part in whole:
            yield from self._take(part, complete=True)
        yield from self._take(rest, complete=False)

    def end(self) -> Iterator[str]:
        yield from self.feed("\n\n")

    def _take(self, part: str, complete: bool) -> Iterator[str]:
        self._line += part
        if not self._kind and (complete or self._is_plainly_prose()):
            yield from self._begin()
        if self._kind == "prose":
            start = 0
            while end := _sentence_end(self._line, start):
                yield from _spoken(self._line[start:end])
                start = end
            self._line = self._line[start:]
        if complete:
            if self._kind == "row":
                cells = (cell.strip() for cell in self._line.split("|"))
                yield from _spoken(", ".join(cell for cell in cells if cell.strip("-:")))
            elif self._kind == "prose" and self._line.rstrip().endswith(tuple(".!?:。！？")):
                yield from _spoken(self._line)
            elif self._kind == "prose":
                self._carried = self._line
            self._line = self._kind = ""

    def _is_plainly_prose(self) -> bool:
        body = self._line[_marks_end(self._line) :]
        return not self._fence and len(body) > 12 and not body.startswith(("```", "~~~", "[", "|"))

    def _begin(self) -> Iterator[str]:
        start = _marks_end(self._line)
        marks, body = self._line[:start], self._line[start:]
        self._kind = self._classify(marks, body)
        carried, self._carried = self._carried, ""
        if self._kind == "prose" and body[0].islower() and not marks.strip("> \t"):
            self._line = f"{carried} {body}"
        else:
            self._line = body
            yield from _spoken(carried)

    def _classify(self, marks: str, body: str) -> str:
        if self._fence:
            if body.startswith(self._fence) and not body.rstrip().strip(self._fence[0]):
                self._fence = ""
            return "skip"
        if not body:
            self._after_gap = True
            return "skip"
        if fence := _FENCE.match(body):
            self._fence = fence[0]
            return "skip"
        if marks.startswith(("    ", "\t")) and self._after_gap and not self._listing:
            return "skip"
        self._after_gap = "#" in marks
        self._listing = bool(marks.strip("#> \t")) or (self._listing and marks.isspace())
        if body.startswith("[") and _DEFINITION.match(body):
            return "skip"
        return "row" if body.startswith("|") else "prose"


def _marks_end(line: str) -> int:
    return found.end() if (found := _MARKS.match(line)) else 0


def _sentence_end(text: str, start: int) -> int:
    """Just past the first full sentence that ends outside code and links, or 0."""
    code, depth = "", 0
    for mark in _LANDMARK.finditer(text, start, start + _REACH):
        if mark[0][0] == "`":
            code = "" if mark[0] == code else code or mark[0]
        elif mark[0] in "[]":
            depth = depth if code else max(0, depth + (1 if mark[0] == "[" else -1))
        elif not (code or depth):
            before = text[max(start, mark.start() - 5) : mark.start()]
            if mark[0] != "." or not _ABBREVIATION.search(before):
                return mark.end()
    if len(text) <= start + _REACH:
        return 0
    return text.rfind(" ", start, start + _REACH) + 1 or start + _REACH


def _spoken(markdown: str) -> Iterator[str]:
    tokens = _MARKDOWN.parseInline(markdown)[0].children or []
    text = _UNSPOKEN.sub(" ", _ADDRESS.sub("", "".join(map(_words, tokens))))
    text = re.sub(r" (?=[.,;:!?]+(?: |$))", "", " ".join(text.split()))
    for piece in textwrap.wrap(text, _LONGEST):
        if any(map(str.isalnum, piece)):
            yield piece


def _words(token: Token) -> str:
    if token.type == "text" or (token.type == "code_inline" and _NAME.fullmatch(token.content)):
        return token.content
    return " " if token.content.startswith("<br") else ""
