"""Reads ODS spreadsheets, which store each value as it is shown."""

from collections.abc import Callable, Iterator
from zipfile import ZipFile

from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.markup import (
    Element,
    attribute,
    local_name,
    parse,
    strikethrough,
    superscript,
)
from desktop_agent.documents.readers.sheets import Rows, Sheet, SheetReading, tabulate

_MAX_COLUMNS = 16_384


def read(file: File) -> SheetReading:
    with ZipFile(file.path) as package:
        root = parse(package.read("content.xml"))
    book = _Book(root)
    return tabulate(file, map(book.sheet, root.find("{*}body/{*}spreadsheet").iterfind("{*}table")))


class _Book:
    def __init__(self, root: Element) -> None:
        self._hidden: set[str] = set()
        self._styles: dict[str, Callable[[str], str]] = {}
        for look in root.iterfind("{*}automatic-styles/{*}style/*"):
            name = attribute(look.getparent(), "name")
            if local_name(look) == "table-properties" and attribute(look, "display") == "false":
                self._hidden.add(name)
            elif attribute(look, "text-line-through-style") not in ("", "none"):
                self._styles[name] = strikethrough
            elif attribute(look, "text-position").startswith(("super", *"123456789")):
                self._styles[name] = superscript

    def sheet(self, table: Element) -> Sheet:
        hidden = attribute(table, "style-name") in self._hidden
        return Sheet(attribute(table, "name"), hidden, self._rows(table), self._remarks(table))

    def _rows(self, table: Element) -> Rows:
        number = 1
        for element in table.iter("{*}table-row"):
            cells: list[str] = []
            gap = 0  # empty cells are repeated to the edge of the sheet
            for cell in element:
                facts = _attributes(cell)
                times = int(facts.get("number-columns-repeated", 1))
                if text := self._value(cell, facts):
                    if len(cells) + gap + times > _MAX_COLUMNS:
                        raise ValueError("wider than any sheet")
                    cells += [""] * gap + [text] * times
                gap = 0 if text else gap + times
            times = int(attribute(element, "number-rows-repeated") or 1)
            if cells:
                yield from ((n, cells) for n in range(number, number + times))
            number += times

    def _value(self, cell: Element, facts: dict[str, str]) -> str:
        if moment := facts.get("date-value"):
            text = moment.replace("T", " ").removesuffix(" 00:00:00")
        else:
            text = self._paragraphs(cell) or facts.get("value", "")
        return self._styles.get(facts.get("style-name", ""), str)(text)

    def _paragraphs(self, parent: Element) -> str:
        return " ".join(map(self._text, parent.iterchildren("{*}p")))

    def _text(self, element: Element) -> str:
        text: str = element.text or ""
        for child in element:
            own = " " if local_name(child) in ("s", "tab", "line-break") else self._text(child)
            text += self._styles.get(attribute(child, "style-name"), str)(own) + (child.tail or "")
        return text

    def _remarks(self, table: Element) -> Iterator[tuple[str, str]]:
        for found in table.iter("{*}annotation", "{*}custom-shape", "{*}text-box"):
            what = "Text box"
            if local_name(found) == "annotation":
                what = f"Comment on “{self._paragraphs(found.getparent())[:40]}”"
            yield what, self._paragraphs(found)


def _attributes(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}
