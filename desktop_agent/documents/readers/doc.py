"""Rewrites a DOC, so that anydoc reads what it would leave out or misread.

A DOC is full of offsets, so no text can be inserted. Instead a character is overwritten with one
that the document does not use, which is then translated in what anydoc returns.
"""

import io
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from olefile import OleFileIO

from desktop_agent.documents.content import Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers.symbols import as_shown, in_unknown_font, is_symbol_font

# A DOC's texts, in the order in which they are stored. anydoc reads those without a name.
_STORIES = ("", "", "headers and footers", "", "comments", "", "text boxes", "text boxes")
_INSTRUCTION = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")
_UNREAD = {
    "\x13 *FORM(?:CHECKBOX|DROPDOWN)[^\x13\x15\r]*\x15": "check box or list",
    "\x13 *EMBED [^\x13\x15\r]*\x15": "equation, chart or other embedded object",
    "\x08": "floating picture or shape, bar any text under “text boxes”",
}
_SYMBOL_FIELD = re.compile('\x13 *SYMBOL (\\d{1,5}) \\\\f "([^"\x15]*)"[^\x13\x15\r]*\x15')
_RAISED, _FONT, _SYMBOL = 0x2A48, 0x4A4F, 0x6A09  # settings of a run
_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)  # of a setting's value, by its top three bits; 0 is as stated


class Rewritten(NamedTuple):
    data: bytes
    translation: dict[int, str]  # for `str.translate`
    stories: list[Section]  # headers, comments and text boxes
    gaps: str


class _Piece(NamedTuple):
    start: int  # in characters of the text
    end: int
    offset: int  # in bytes of the main stream
    width: int  # bytes for each character


def in_full(data: bytes) -> Rewritten:
    with OleFileIO(copy := io.BytesIO(data), write_mode=True) as container:
        main = bytearray(container.openstream("WordDocument").read())
        table = container.openstream("1Table" if main[0x0B] & 2 else "0Table").read()
        pieces = list(_pieces(main, table))
        text = "".join(_text(main, piece) for piece in pieces)
        shown = dict(_by_settings(main, table, pieces, text)) | dict(_by_fields(text))
        spare = (code for code in range(0xFF, 0xAD, -1) if chr(code) not in text)
        codes = dict(zip(dict.fromkeys(shown.values()), spare, strict=False))
        starts = [piece.start for piece in pieces]
        for at, replacement in shown.items():
            if replacement in codes:
                start, _, offset, width = pieces[bisect_right(starts, at) - 1]
                offset += (at - start) * width
                main[offset : offset + width] = codes[replacement].to_bytes(width, "little")
        container.write_stream("WordDocument", bytes(main))
        data = copy.getvalue()
    lost = not codes.keys() >= set(shown.values())
    gaps = "In this old format, some of its many symbols are misread." * lost
    return Rewritten(data, {c: r for r, c in codes.items()}, _stories(main, text, shown), gaps)


def _pieces(main: bytearray, table: bytes) -> Iterator[_Piece]:
    (at,) = struct.unpack_from("<I", main, 0x1A2)
    while table[at] == 1:  # settings come first
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    bounds = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    places = struct.iter_unpack("<2xI2x", table[at + 9 + 4 * count :][: 8 * count])
    for (start, end), (place,) in zip(pairwise(bounds), places, strict=True):
        narrow = place & 1 << 30
        yield _Piece(start, end, (place ^ narrow) // 2 if narrow else place, 1 if narrow else 2)


def _text(main: bytearray, piece: _Piece) -> str:
    """One character for each that is stored, so the halves of a surrogate pair stay apart."""
    if piece.width == 1:
        return main[piece.offset : piece.offset + piece.end - piece.start].decode(
            "cp1252", "replace"
        )
    return "".join(map(chr, struct.unpack_from(f"<{piece.end - piece.start}H", main, piece.offset)))


def _by_fields(text: str) -> Iterator[tuple[int, str]]:
    found = [(m, unread(what)) for p, what in _UNREAD.items() for m in re.finditer(p, text)]
    found += [(m, as_shown(chr(int(m[1])), m[2])) for m in _SYMBOL_FIELD.finditer(text)]
    for match, replacement in found:
        for at in range(*match.span()):
            yield at, replacement * (at == match.start())


def _by_settings(
    main: bytearray, table: bytes, pieces: list[_Piece], text: str
) -> Iterator[tuple[int, str]]:
    """What is shown for each character of a symbol font, and for the start of a raised number."""
    fonts = dict(enumerate(_fonts(main, table)))
    for begin, finish, settings in _runs(main, table):
        symbol = settings.get(_SYMBOL, b"")
        font = fonts.get(
            int.from_bytes(symbol[:2] or settings.get(_FONT, b"\xff\xff"), "little"), ""
        )
        raised = settings.get(_RAISED) == b"\1"
        if not (symbol or raised or is_symbol_font(font)):
            continue
        for start, end, offset, width in pieces:
            first = max(start, start + (begin - offset) // width)
            for at in range(first, min(end, start + (finish - offset) // width)):
                stored = chr(int.from_bytes(symbol[2:], "little")) if symbol else text[at]
                shown = as_shown(stored, font) if font and text[at] > " " else text[at]
                if raised and at == first and (shown.isdigit() or shown in "-−"):
                    shown = f"^{shown}"
                if shown != text[at]:
                    yield at, shown


def _fonts(main: bytearray, table: bytes) -> Iterator[str]:
    at, size = struct.unpack_from("<II", main, 0x112)
    end, at = at + size, at + 4
    while at < end:
        name = table[at + 40 : at + 1 + table[at]]
        yield name.decode("utf-16-le", "replace").partition("\0")[0]
        at += 1 + table[at]


def _runs(main: bytearray, table: bytes) -> Iterator[tuple[int, int, dict[int, bytes]]]:
    """Each run's first and last offset, and its settings. They are listed in pages of 512 bytes."""
    at, size = struct.unpack_from("<II", main, 0xFA)
    count = max(size - 4, 0) // 8
    for number in struct.unpack_from(f"<{count}I", table, at + 4 * count + 4):
        page = bytes(main[(start := 512 * (number & 0x3FFFFF)) : start + 512])
        bounds = struct.unpack_from(f"<{page[-1] + 1}I", page)
        for (begin, end), half in zip(pairwise(bounds), page[4 * len(bounds) :], strict=False):
            if half:
                yield begin, end, dict(_settings(page[2 * half + 1 :][: page[2 * half]]))


def _settings(data: bytes) -> Iterator[tuple[int, bytes]]:
    while len(data) > 2:
        name = int.from_bytes(data[:2], "little")
        end = 2 + (_SIZES[name >> 13] or 1 + data[2])
        yield name, data[2:end]
        data = data[end:]


def _stories(main: bytearray, text: str, shown: dict[int, str]) -> list[Section]:
    ends = accumulate(struct.unpack_from("<8I", main, 0x4C), initial=0)
    sections = []
    for label, (start, end) in zip(_STORIES, pairwise(ends), strict=True):
        story = "".join(
            shown.get(at, c) for at, c in enumerate(text[start:end] * bool(label), start)
        )
        story = story.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        lines = (line.strip() for line in re.split("[\0-\x1f]", _INSTRUCTION.sub("", story)))
        distinct = "\n".join(dict.fromkeys(filter(None, lines)))
        sections.append(Section(in_unknown_font(distinct), label))
    return sections
