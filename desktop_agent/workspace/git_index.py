"""Reads what git's index has staged, without running git."""

import struct
from contextlib import suppress

Entry = tuple[int, int, bytes, bytes]

# Mode, object and flags, amid what only caches `stat`: with SHA-1, and with SHA-256.
_LAYOUTS = (struct.Struct(">24xI12x20sH"), struct.Struct(">24xI12x32sH"))
_EXTENDED = 0x4000


def entries(index: bytes) -> list[Entry] | None:
    """Each entry's mode, flags, object and name. None for a kind that is not understood."""
    for layout in _LAYOUTS:
        with suppress(struct.error, ValueError, IndexError):
            return _read(index, layout)
    return None


def _read(index: bytes, layout: struct.Struct) -> list[Entry]:
    signature, version, count = struct.unpack_from(">4sII", index)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    found, name, at = [], b"", 12
    for _ in range(count):
        mode, object_name, flags = layout.unpack_from(index, at)
        start = at + layout.size + 2 * bool(flags & _EXTENDED)
        flags |= int.from_bytes(index[at + layout.size : start]) << 16
        shared = b""
        if version == 4:  # a name is the last one, less so many bytes, with a new end
            dropped, start = _number(index, start)
            shared = name[: len(name) - dropped]
        end = index.index(b"\0", start)
        name = shared + index[start:end]
        if not name or min(len(name), 0xFFF) != flags & 0xFFF:
            raise ValueError("its objects have names of another length")
        found.append((mode, flags, object_name, name))
        at = end + 1 if version == 4 else at + ((end - at + 8) & ~7)
    if index[at : at + 4] == b"link":
        raise ValueError("a split index")
    return found


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A number in git's encoding of varying length, and where it ends."""
    number = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        number = (number + 1) << 7 | data[at] & 0x7F
    return number, at + 1
