"""Reads what git's index has staged, without running git."""

import struct

_ENTRY = struct.Struct(">24xI12x20sH")  # mode, object and flags, amid what only caches `stat`
_EXTENDED = 0x4000


def entries(index: bytes) -> list[tuple[int, int, bytes, bytes]] | None:
    """Each entry's mode, flags, object and name. None for a kind that is not understood."""
    try:
        signature, version, count = struct.unpack_from(">4sII", index)
        if signature != b"DIRC" or version not in (2, 3):
            return None
        found, at = [], 12
        for _ in range(count):
            mode, object_name, flags = _ENTRY.unpack_from(index, at)
            start = at + _ENTRY.size
            end = index.index(b"\0", start + 2 * bool(flags & _EXTENDED))
            if min(end - start - 2 * bool(flags & _EXTENDED), 0xFFF) != flags & 0xFFF:
                return None  # its objects have longer names than SHA-1 gives
            found.append((mode, flags, object_name, index[start:end]))
            at += (end - at + 8) & ~7
    except (struct.error, ValueError):
        return None
    return None if index[at : at + 4] == b"link" else found  # "link": a split index
