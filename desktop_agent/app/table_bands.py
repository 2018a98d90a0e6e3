"""Cuts a table that is too wide into bands of columns, so that no word or number is broken."""

import re
from collections.abc import Sequence

_FIGURE = re.compile(r"\W{0,3}\d[\d\W]{0,24}\w{0,3}")  # with its spaces, sign and unit


def unbreakable(cell: str) -> list[str]:
    """The parts of a cell's text that must each stay on one line. A very long word may break."""
    return [cell] if _FIGURE.fullmatch(cell) else [word[:24] for word in cell.split()]


def bands(widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns of each band. The first names the rows, so it is repeated where it fits."""
    if sum(widths) <= room:
        return [list(range(len(widths)))]
    fewest = _filled(widths, room, len(widths))
    evenly = (_filled(widths, room, most) for most in range(2, len(widths) + 1))
    return next((found for found in evenly if len(found) == len(fewest)), fewest)


def _filled(widths: Sequence[int], room: int, most: int) -> list[list[int]]:
    found = [[0]]
    for column, width in enumerate(widths[1:], 1):
        if len(found[-1]) >= most or sum(widths[at] for at in found[-1]) + width > room:
            found.append([0] if widths[0] + width <= room else [])
        found[-1].append(column)
    return found
