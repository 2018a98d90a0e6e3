"""Turns a formula as people write it into the form that Excel stores. It repairs any other."""

import re
from functools import cache
from typing import Any

_TOKEN = re.compile(
    r"""(?P<table>[\w.]*)\[@(?P<columns>(?:[^\[\]]|\[[^\]]*\])*)\]
    | (?P<spill>(?:(?:'[^']+'|[\w.]+)!)?\$?[A-Z]{1,3}\$?\d+)\#
    | "[^"]*" | '[^']*' | \[(?:[^\[\]]|\[[^\]]*\])*\] | (?P<word>[\w.]+)(?P<call>\(?) | [(){},]""",
    re.VERBOSE,
)


def functions_in(formula: str) -> set[str]:
    return {each["word"].upper() for each in _TOKEN.finditer(formula) if each["call"]}


def stored(formula: str, cell: Any) -> str:
    """With prefixes on newer functions and on LET's names, and long forms of [@Name] and A1#."""
    variables = _variables(formula) if re.search(r"(?i)(LET|LAMBDA)\(", formula) else set()

    def token(found: re.Match[str]) -> str:
        if (columns := found["columns"]) is not None:
            columns = columns if columns.startswith("[") else f"[{columns}]"
            return f"{found['table'] or _table_of(cell)}[[#This Row],{columns}]".replace(",[]", "")
        if found["spill"]:
            return f"_xlfn.ANCHORARRAY({found['spill']})"
        if (found["word"] or "").casefold() in variables:
            return f"_xlpm.{found[0]}"
        return _prefixed(found[0]) if found["call"] else found[0]

    return _TOKEN.sub(token, formula)


@cache
def _prefixed(call: str) -> str:
    from xlsxwriter.worksheet import Worksheet

    name = str(Worksheet()._prepare_formula(call.upper(), True))
    return call if call.startswith("_") or name == call.upper() else name


def _variables(formula: str) -> set[str]:
    """The names that its LET and LAMBDA calls define."""
    names, calls = set(), [("", 0)]  # each open call, and the number of its present argument
    for found in _TOKEN.finditer(formula):
        function, argument = calls[-1]
        defines = function == "LAMBDA" or (function == "LET" and not argument % 2)
        if found[0].endswith(("(", "{")):
            calls.append(((found["word"] or "").upper().removeprefix("_XLFN."), 0))
        elif found[0] in (")", "}") and len(calls) > 1:
            calls.pop()
        elif found[0] == ",":
            calls[-1] = function, argument + 1
        elif defines and found["word"] and formula[found.end() :].lstrip().startswith(","):
            names.add(found["word"].casefold())
    return {name for name in names if not name.startswith("_xlpm.")}


def _table_of(cell: Any) -> str:
    from openpyxl.worksheet.cell_range import CellRange

    place, tables = CellRange(cell.coordinate), getattr(cell.parent, "tables", {}).values()
    return next((t.displayName for t in tables if place.issubset(CellRange(t.ref))), "")
