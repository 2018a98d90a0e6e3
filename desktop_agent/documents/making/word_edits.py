"""Changes the text of a Word document, as tracked changes or plainly, and comments on it."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

import docx
import docx.search as search
from docx.oxml.ns import qn

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted, headline
from desktop_agent.documents.making.inputs import open_package
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.specs import Made, Source, WordEdit
from desktop_agent.documents.making.style import clean
from desktop_agent.documents.making.word_paragraphs import Paragraphs

AUTHOR = "Desktop Agent"

_WORD = re.compile(r"\(\d+\)|\d+(?:[.,]\d+)*|[^\W\d\u3040-\u9fff]+|.", re.DOTALL)
_PLAIN = str.maketrans("‘’“”\xa0\u202f", "''\"\"  ")
_NEAR = 3  # changes with no more characters than this between them are marked as one


def edit(source: Source, edits: Sequence[WordEdit], tracked: bool) -> Made:
    search._maximal_affix_decompositions = _kept_words
    document, places = open_package(source, "Word document", docx.Document), 0
    tracking = {"tracked": tracked, "author": AUTHOR if tracked else None}
    paragraphs = Paragraphs(document, AUTHOR if tracked else "")
    for each in edits:
        if each.replace is None and not each.comment and not each.add_after:
            raise Problem(f"The edit of “{headline(each.find)}” asks for no change.")
        spans = _find(document, each, source.name)[::-1]  # so that the earlier keep their places
        holders = [next(span._atoms[-1].element.iterancestors(qn("w:p"))) for span in spans]
        for span, paragraph in zip(spans, holders, strict=True):
            paragraphs.add_after(paragraph, [n for t in each.add_after for n in t.split("\n")])
            if each.comment:
                _again(document, span).comment(clean(each.comment), author=AUTHOR)
        if each.replace is not None:
            _replace_all(document, spans, clean(each.replace), tracking)
            for paragraph in dict.fromkeys(holders):
                paragraphs.tidy(paragraph)
        places += len(spans)
    return Made((saved(document.save),), (f"It was edited in {counted(places, 'place')}.",))


def _find(document: Any, edit: WordEdit, name: str) -> list[Any]:
    """Where the text stands, exactly or else with other quotes, dashes, spaces or capitals."""
    if not edit.find.strip():
        raise Problem("The text to find is empty.")
    found = search.find_text(document, edit.find)
    found = found or search.find_text(document, edit.find, match="normalized")
    quoted = f"“{headline(edit.find)}”"
    if not found:
        raise Problem(f"Nothing was changed: {quoted} is not in {name}.")
    if len(found) > 1 and not edit.everywhere:
        raise Problem(
            f"Nothing was changed: {quoted} is in {len(found)} places. Quote more of the sentence, "
            "or set everywhere."
        )
    return list(found)


def _again(document: Any, span: Any, start: int = 0, end: int | None = None) -> Any:
    """A stretch of a span, found anew, since every edit near it makes it stale."""
    for begin in (start, 0):  # a search passes over a match that overlaps the one before
        found = search.find_text(document, span.text[begin:end], story=span.story)
        if match := next((e for e in found if e._raw_start == span._raw_start + begin), None):
            return match
    raise Problem(f"Nothing was changed: the edits of “{headline(span.text)}” overlap.")


def _replace_all(document: Any, spans: Sequence[Any], new: str, tracking: dict[str, Any]) -> None:
    """In one pass if they are alike, since each search reads the whole document."""
    old, *others = {span.text for span in spans}
    if len(spans) == 1 or others or "\n" in old + new or len(_differences(old, new)) != 1:
        for span in spans:
            _replace(document, span, new, tracking)
    elif refused := search.replace_all(document, old, new, **tracking).refused:
        raise Problem(f"Nothing was changed: {refused[0]['message']}.")


def _replace(document: Any, span: Any, new: str, tracking: dict[str, Any]) -> None:
    """Change only the words that differ, so that those between keep their formatting."""
    for start, end, text in reversed(_differences(span.text, new)):
        if "\n" in text + span.text[start:end]:
            raise Problem(
                "Nothing was changed: a replacement cannot add or remove a line. Use add_after, "
                'or replace each whole paragraph by "".'
            )
        # Text that replaces none needs a character to stand beside.
        beside = start == end and (start == 0 or span.text[start - 1] == "\n")
        reach = end + beside
        piece = _again(document, span, start - (start == end and not beside), reach)
        kept = piece.text[: len(piece.text) - (reach - start)]
        piece.replace(kept + text + span.text[end:reach], **tracking)


def _differences(old: str, new: str) -> list[tuple[int, int, str]]:
    """Stretches of the old text, and what takes their place."""
    words = _WORD.findall(new)
    before, after = (_WORD.findall(text.translate(_PLAIN)) for text in (old, new))
    changes: list[tuple[int, int, str]] = []
    for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        start, end, text = len("".join(before[:a])), len("".join(before[:b])), "".join(words[c:d])
        if changes and start - changes[-1][1] <= _NEAR and "\n" not in old[changes[-1][1] : start]:
            first, last, earlier = changes.pop()
            start, text = first, earlier + old[last:start] + text
        changes.append((start, end, text))
    return changes


def _kept_words(old: str, new: str, _: object) -> tuple[tuple[int, int]]:
    """How much stays at each end. docx goes by letters, and would mark 30 to 35 as 0 to 5."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    head = _shared_start(before, after)
    tail = _shared_start(before[len(head) :][::-1], after[len(head) :][::-1])
    return ((len("".join(head)), len("".join(tail))),)


def _shared_start(some: Sequence[str], others: Sequence[str]) -> list[str]:
    pairs = zip(some, others, strict=False)
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
