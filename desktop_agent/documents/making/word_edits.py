"""Changes the text of a Word document, as tracked changes or plainly, and comments on it."""

import re
from collections.abc import Sequence
from copy import deepcopy
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

import docx
import docx.search as search
from docx.blocks import RichParagraph, TextRun, insert_blocks_after
from docx.oxml.ns import qn

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted, headline
from desktop_agent.documents.making.inputs import open_package
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.specs import Made, Source, WordEdit
from desktop_agent.documents.making.style import clean

AUTHOR = "Desktop Agent"

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d\u3040-\u9fff]+|.", re.DOTALL)
_PLAIN = str.maketrans("‘’“”\xa0\u202f", "''\"\"  ")
_NEAR = 3  # changes with no more characters than this between them are marked as one
_OWN_PROPERTIES = tuple(map(qn, ("w:rPr", "w:sectPr", "w:pPrChange", "w:pageBreakBefore")))


def edit(source: Source, edits: Sequence[WordEdit], tracked: bool) -> Made:
    search._maximal_affix_decompositions = _kept_words
    document, places = open_package(source, "Word document", docx.Document), 0
    tracking = {"tracked": tracked, "author": AUTHOR if tracked else None}
    for each in edits:
        if each.replace is None and not each.comment and not each.add_after:
            raise Problem(f"The edit of “{headline(each.find)}” asks for no change.")
        for found in reversed(_find(document, each, source.name)):  # the earlier keep their places
            if each.add_after:
                _add_paragraphs(document, _again(document, found), each.add_after, tracking)
            if each.comment:
                _again(document, found).comment(clean(each.comment), author=AUTHOR)
            if each.replace is not None:
                _replace(document, found, clean(each.replace), tracking)
            places += 1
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


def _again(document: Any, span: Any, length: int | None = None) -> Any:
    """The start of a span, found anew, since every edit near it makes it stale."""
    found = search.find_text(document, span.text[:length], story=span.story)
    return next(each for each in found if each._raw_start == span._raw_start)


def _replace(document: Any, span: Any, new: str, tracking: dict[str, Any]) -> None:
    """Change only the words that differ, so that those between keep their formatting."""
    for start, end, text in reversed(_differences(span.text, new)):
        reach = max(end, 1)  # new text at the very start needs a character to stand before
        after = span.text[:start] + text + span.text[end:reach]
        _again(document, span, reach).replace(after, **tracking)


def _differences(old: str, new: str) -> list[tuple[int, int, str]]:
    """Stretches of the old text, and what takes their place."""
    words = _WORD.findall(new)
    before, after = (_WORD.findall(text.translate(_PLAIN)) for text in (old, new))
    changes: list[tuple[int, int, str]] = []
    for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        start, end, text = len("".join(before[:a])), len("".join(before[:b])), "".join(words[c:d])
        if changes and start - changes[-1][1] <= _NEAR:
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


def _add_paragraphs(
    document: Any, span: Any, texts: Sequence[str], tracking: dict[str, Any]
) -> None:
    """They look like the paragraph before them, and go on with its numbering."""
    added = model = next(span._atoms[0].element.iterancestors(qn("w:p")))
    if (model.style or "").startswith(("Heading", "Title")):
        model = next(model.itersiblings(qn("w:p")), None)
    blocks = [RichParagraph([TextRun(clean(text))]) for text in texts]
    insert_blocks_after(document, span, blocks=blocks, **tracking)
    if model is None:
        return
    properties = [each for each in model.xpath("w:pPr/*") if each.tag not in _OWN_PROPERTIES]
    usual = max(model.xpath(".//w:r"), key=lambda run: len(run.text), default=None)
    for _ in texts:
        added = added.getnext()
        added.get_or_add_pPr()[:0] = list(map(deepcopy, properties))
        if usual is not None and usual.rPr is not None:
            for run in added.xpath(".//w:r[not(w:rPr)]"):
                run.insert(0, deepcopy(usual.rPr))
