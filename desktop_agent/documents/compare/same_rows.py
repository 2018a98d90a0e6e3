"""Finds the rows of a sheet that have not changed, from their markup alone: parsing is slow."""

import re
from collections.abc import Callable

from desktop_agent.documents.structure.workbook import Sheet, Workbook

LARGE = 1000  # rows; a smaller sheet is parsed wherever its markup differs at all

_PLACE = re.compile(rb' (?:r|spans)="[^"]*"')
_STRING = re.compile(rb'(?<= t="s"><v>)\d+')
_FORMULA = re.compile(rb"<f\b[^>/]*>[^<!]*</f>")  # that refers to no other sheet
_ROW_NUMBER = re.compile(rb"(?<=[A-Z])\d+(?![\w(])")


def shared_strings(book: Workbook) -> list[bytes]:
    data = b"".join(part.data for part in book.part.related("sharedStrings"))
    return re.split(rb"<(?:\w+:)?si\b", data.rpartition(b"</")[0].rstrip())[1:]


def same_rows(old: Sheet, new: Sheet, strings: tuple[list[bytes], list[bytes]]) -> dict[int, int]:
    """The number that each unchanged row has now, by the one that it had."""
    if strings[1][: len(strings[0])] == strings[0]:
        same = {n: n for n in old.spans if old.markup(n) == new.markup(n)}
        if len(old.spans) - len(same) < LARGE:
            return same
    elif len(old.spans) < LARGE:
        return {}
    before, after = (
        list(map(_key(*side), side[0].spans)) for side in zip((old, new), strings, strict=True)
    )
    places: dict[int, int] = {}  # of the rows that occur once; -1 for the others
    for at, key in enumerate(after):
        places[key] = -1 if key in places else at
    same, at, numbers = {}, 0, list(new.spans)
    for n, (number, key) in enumerate(zip(old.spans, before, strict=True)):
        if after[at : at + 1] != [key]:
            later = places.get(key, -1)
            if later < at or before[n : n + 3] != after[later : later + 3]:
                continue
            at = later
        same[number], at = numbers[at], at + 1
    return same


def _key(sheet: Sheet, strings: list[bytes]) -> Callable[[int], int]:
    """What tells a row from others wherever it stands, and however its strings are numbered."""

    def key(number: int) -> int:
        markup, own = _PLACE.sub(b"", sheet.markup(number)), b"%d" % number
        if b"</f>" in markup:
            markup = _FORMULA.sub(
                lambda f: _ROW_NUMBER.sub(lambda n: b"#" if n[0] == own else n[0], f[0]), markup
            )
        markup, resolved = _STRING.subn(lambda found: strings[int(found[0])], markup)
        # A string that is written in some other way is known only by its number.
        return hash((markup, resolved == markup.count(b' t="s"') or id(sheet)))

    return key
