"""Compares Word documents: text, tracked changes, comments, links and formatting."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from desktop_agent.core.documents import Mark, Span, TextEdit
from desktop_agent.core.text import headline
from desktop_agent.documents.compare.text import paired, shortened, text_edit
from desktop_agent.documents.readers.markup import Element, local_name, setting
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.structure.word import Run, Word, blocks


class _Passage(NamedTuple):
    """A paragraph, or a row of a table."""

    place: str
    runs: list[Run]
    style: tuple[str, ...] = ()

    def without(self, mark: Mark) -> str:
        return "".join(run.text for run in self.runs if run.mark != mark)

    @property
    def tracked(self) -> list[Span]:
        return [Span(run.text, run.mark) for run in self.runs if run.mark]

    @property
    def links(self) -> str:
        return " ".join(dict.fromkeys(run.link for run in self.runs if run.link))

    @property
    def look(self) -> object:
        return self.style, [look for look, _ in groupby(run.look for run in self.runs)]


def word_edits(old: Word, new: Word) -> Iterator[TextEdit]:
    nothing, formatted = _Passage("", []), []
    sides = ([p for p in _passages(word) if p.runs] for word in (old, new))
    for before, after in paired(
        next(sides), next(sides), lambda p: "".join(r.text for r in p.runs).split()
    ):
        was, now = before or nothing, after or nothing
        place = now.place if after else was.place
        if edits := list(_edits(place, was, now)):
            yield from edits
        elif was.look != now.look:
            spans = shortened([Span(now.without("removed"))])
            formatted.append(TextEdit("changed", place, spans, "format"))
    said, says = old.comments(), new.comments()
    for id, comment in says.items():
        if comment[:2] not in [other[:2] for other in said.values()]:
            edit = text_edit("", said[id].text if id in said else "", comment.text)
            yield replace(edit, kind="comment", author=comment.author, about=comment.about)
    for id, comment in said.items():
        if id not in says and comment[:2] not in [other[:2] for other in says.values()]:
            edit = text_edit("", comment.text, "")
            yield replace(edit, kind="comment", author=comment.author, about=comment.about)
    yield from formatted


def _edits(place: str, was: _Passage, now: _Passage) -> Iterator[TextEdit]:
    original, proposed = was.without("added"), was.without("removed")
    if now.tracked and now.tracked != was.tracked:
        authors = ", ".join(dict.fromkeys(run.author for run in now.runs if run.mark))
        spans = shortened(Span(run.text, run.mark) for run in now.runs)
        yield TextEdit("changed", place, spans, "tracked", authors)
        if now.without("added") not in (original, proposed):  # an edit that is not tracked, too
            yield text_edit(place, original, now.without("added"))
    elif was.tracked and not now.tracked and now.without("removed") == proposed:
        yield replace(text_edit(place, original, proposed), kind="accepted")
    elif was.tracked and not now.tracked and now.without("removed") == original:
        yield replace(text_edit(place, proposed, original), kind="rejected")
    elif proposed != now.without("removed"):
        yield text_edit(place, proposed, now.without("removed"))
    if was.runs and now.runs and was.links != now.links:
        yield replace(text_edit(place, was.links, now.links), kind="link")


def _passages(word: Word) -> Iterator[_Passage]:
    def within(parent: Element, part: Part, place: str) -> Iterator[_Passage]:
        for block in blocks(parent):
            if local_name(block) == "p":
                style = setting(block, "pPr", "pStyle"), setting(block, "pPr", "jc")
                passage = _Passage(place, word.runs(block, part), style)
                yield passage
                if (prefix := word.styles.prefix(block)).startswith("\n#"):
                    place = headline(prefix.lstrip("\n# ") + passage.without("removed"))
                continue
            for row in block.xpath("*[local-name()='tr'] | */*/*[local-name()='tr']"):
                runs = list[Run]()
                for cell in row.xpath("*[local-name()='tc'] | */*/*[local-name()='tc']"):
                    for number, inner in enumerate(within(cell, part, place)):
                        runs += [Run(" " if number else " | "), *inner.runs]
                yield _Passage(", ".join(filter(None, (place, "table"))), runs[1:])

    yield from within(word.body, word.part, "")
    for name, part in word.margins():
        yield from within(part.root, part, name)
