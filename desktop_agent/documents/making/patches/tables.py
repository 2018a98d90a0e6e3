"""Keeps a table's columns named as its headings are. Excel repairs a file in which they differ."""

import re
from typing import Any


def name_columns(book: Any) -> None:
    """For a loaded workbook, in which the fork neither names nor renames a table's columns."""
    if not (ledger := getattr(book, "_paper_ledger", None)):
        return
    from openpyxl.utils import coordinate_to_tuple

    for sheet in book.worksheets:
        for table in sheet.tables.values():
            if new := not table.tableColumns:
                table._initialise_columns()
            top, left = coordinate_to_tuple(table.ref.partition(":")[0])
            for at, column in enumerate(table.tableColumns if table.headerRowCount else ()):
                place = top, left + at
                if new or place in ledger.cells.get(sheet, ()):
                    _rename(book, table, column, sheet.cell(*place))


def _rename(book: Any, table: Any, column: Any, heading: Any) -> None:
    """As in Excel, a heading is text, never empty, and gets a number if another has it."""
    taken = {other.name.casefold() for other in table.tableColumns if other is not column}
    text = column.name if heading.value is None else str(heading.value)
    names = (f"{text}{number or ''}" for number in (0, *range(2, len(taken) + 3)))
    name = next(name for name in names if name.casefold() not in taken)
    if heading.value != name or heading.data_type != "s":
        heading.value, heading.data_type = name, "s"
    old, column.name = column.name, name.replace("\n", "_x000a_")
    if old == column.name:
        return
    old, new = (re.sub(r"[\[\]#']", r"'\g<0>", each) for each in (old, name))
    reference = re.compile(r"([\w.]*)(\[(?:[^\[\]]|\[[^\]]*\])*\])")

    def renamed(formula: str, at_home: bool) -> str:
        owners = (table.displayName, "") if at_home else (table.displayName,)
        return reference.sub(
            lambda found: (
                found[0].replace(f"[{old}]", f"[{new}]") if found[1] in owners else found[0]
            ),
            formula,
        )

    for sheet in book.worksheets:
        for cell in list(sheet._cells.values()):
            if cell.data_type == "f" and f"[{old}]" in str(cell.value):
                cell._bind_value_impl(
                    renamed(cell.value, sheet is heading.parent)
                )  # not a script's
    holders = [
        f for c in table.tableColumns for f in (c.calculatedColumnFormula, c.totalsRowFormula)
    ]
    for holder in filter(None, (*holders, *book.defined_names.values())):
        holder.attr_text = renamed(holder.attr_text, True)
