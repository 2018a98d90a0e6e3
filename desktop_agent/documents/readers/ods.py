"""Reads ODS spreadsheets, which store each value as it is shown."""

import re
from collections.abc import Iterator

from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import column_name
from desktop_agent.documents.readers import File, Reading, package
from desktop_agent.documents.readers.markup import Element, attribute, local_name
from desktop_agent.documents.readers.number_formats import with_true_value
from desktop_agent.documents.readers.opendocument import Reader
from desktop_agent.documents.readers.sheets import Rows, Sheet, tabulate, with_formula

_MAX_COLUMNS = 16_384
_REFERENCE = re.compile(r"\[([^\]]*)\]")  # [.A1:.B2]


def read(file: File) -> Reading:
    with package.opened(file) as top:
        reader = Reader(top.at("content.xml"))
        tables = reader.part.root.find("{*}body/{*}spreadsheet").iterfind("{*}table")
        content = yield from tabulate(file, (_Table(reader, table).sheet for table in tables))
        margins = reader.margins()
    return Content(content.sections + [Section(margins, "on every printed page")] * bool(margins))


class _Table:
    def __init__(self, reader: Reader, table: Element) -> None:
        self._reader = reader
        self._table = table
        self._over: list[tuple[str, Element]] = []  # what is anchored in cells, with their names

    @property
    def sheet(self) -> Sheet:
        hidden = self._reader.is_hidden(self._table)
        return Sheet(attribute(self._table, "name"), hidden, self._rows(), self._remarks())

    def _rows(self) -> Rows:
        number = 1
        for element in self._table.iter("{*}table-row"):
            cells: list[str] = []
            gap = 0  # empty cells are repeated to the edge of the sheet
            for cell in element:
                facts = {key.rpartition("}")[2]: value for key, value in cell.items()}
                times = int(facts.get("number-columns-repeated", 1))
                for part in cell:
                    if local_name(part) != "p":
                        self._over.append((f"{column_name(len(cells) + gap)}{number}", part))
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
            plain = len(cell) == 1 and not len(cell[0]) and not cell[0].attrib
            text = (cell[0].text or "") if plain else self._reader.paragraphs(cell).strip()
            if (
                "value" in facts
                and facts.get("value-type") != "error"
                and text not in ("TRUE", "FALSE")
            ):
                text = with_true_value(text or facts["value"], float(facts["value"]))
        if "style-name" in facts:
            text = self._reader.styled(cell, text)
        if "formula" in facts and self._reader.part.file.details:
            formula = _REFERENCE.sub(
                lambda m: m[1].lstrip(".").replace(":.", ":"), facts["formula"]
            )
            return with_formula(text, formula.removeprefix("of:"))
        return text

    def _remarks(self) -> Iterator[str]:
        floating = (("", shape) for shape in self._table.iterfind("{*}shapes/*"))
        for cell, part in (*self._over, *floating):
            if local_name(part) == "annotation":
                yield f"Comment on {cell}: {self._reader.paragraphs(part)}"
            elif text := self._reader.text(part).strip():
                yield f"{f'At {cell}' if cell else 'On the sheet'}: {text}"
