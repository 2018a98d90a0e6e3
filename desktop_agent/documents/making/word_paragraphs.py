"""Adds and removes whole paragraphs of a Word document, as tracked changes or plainly."""

from collections.abc import Sequence
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any

import docx.search as search
from docx.oxml import OxmlElement
from docx.oxml.ns import qn

from desktop_agent.documents.making.style import clean

_OWN_PROPERTIES = tuple(map(qn, ("w:rPr", "w:sectPr", "w:pPrChange", "w:pageBreakBefore")))
_SHOWN = "w:t[. != ''] | w:drawing | w:pict | w:object | w:sym | w:br | w:footnoteReference"


class Paragraphs:
    """With no author, changes are not tracked."""

    def __init__(self, document: Any, author: str) -> None:
        self._document = document
        self._author = author

    def add_after(self, paragraph: Any, texts: Sequence[str]) -> None:
        """They look like that paragraph, or the text under a heading, and go on with its list."""
        model = paragraph
        if (paragraph.style or "").startswith(("Heading", "Title")):
            model = next(paragraph.itersiblings(qn("w:p")), OxmlElement("w:p"))
        properties = [each for each in model.xpath("w:pPr/*") if each.tag not in _OWN_PROPERTIES]
        usual = max(model.xpath(".//w:r"), key=lambda run: len(run.text), default=None)
        for text in reversed(texts):
            added: Any = OxmlElement("w:p")
            paragraph.addnext(added)
            added.get_or_add_pPr().extend(map(deepcopy, properties))
            run = added.add_r()
            run.text = clean(text)
            if usual is not None and usual.rPr is not None:
                run.insert(0, deepcopy(usual.rPr))
                for change in run.xpath("w:rPr/w:rPrChange"):
                    run.rPr.remove(change)
            if self._author:
                added.append(insertion := self._revision("w:ins"))
                insertion.append(run)
                self._mark(added, "w:ins")

    def tidy(self, paragraph: Any) -> None:
        """After its text was replaced. If none is left, it goes, with its number."""
        for inner in paragraph.xpath(".//w:ins/w:ins"):  # Word itself never nests them
            outer, rest = inner.getparent(), list(inner.itersiblings())
            if rest:
                outer.addnext(after := self._revision("w:ins"))
                after.attrib.update({k: v for k, v in outer.items() if k != qn("w:id")})
                after.extend(rest)
            outer.addnext(inner)
            if not len(outer):
                outer.getparent().remove(outer)
        kept = any(run.xpath(_SHOWN) for run in paragraph.xpath(".//w:r[not(ancestor::w:del)]"))
        needed = not paragraph.xpath("following-sibling::w:p[1]") or paragraph.xpath(".//w:sectPr")
        if kept or needed:
            return
        if self._author:
            self._mark(paragraph, "w:del")
        elif not paragraph.xpath(".//w:del | .//w:fldChar | .//w:commentReference"):
            following = paragraph.getnext()
            for bookmark in paragraph.xpath(".//w:bookmarkStart | .//w:bookmarkEnd"):
                following.addprevious(bookmark)
            paragraph.getparent().remove(paragraph)

    def _mark(self, paragraph: Any, kind: str) -> None:
        """Track the paragraph's own end."""
        properties = paragraph.get_or_add_pPr()
        if (end := properties.find(qn("w:rPr"))) is None:
            properties.insert_element_before(end := OxmlElement("w:rPr"), "w:sectPr", "w:pPrChange")
        end.insert(len(end.findall(qn("w:ins"))), self._revision(kind))

    def _revision(self, kind: str) -> Any:
        about = {
            "w:id": str(search._next_revision_id(self._document)),
            "w:author": self._author,
            "w:date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        return OxmlElement(kind, {qn(name): value for name, value in about.items()})
