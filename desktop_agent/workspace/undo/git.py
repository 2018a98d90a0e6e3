"""What Undo must know about git repositories. It never runs git."""

import os
import re
import struct

_FOLDER = f"{os.sep}.git{os.sep}"
_INDEX = f"{os.sep}index"
_OBJECTS = re.compile(r"[/\\]\.git[/\\](modules[/\\].+[/\\])?(lfs[/\\])?objects[/\\]")
_ENTRY = struct.Struct(">24xI12x20sH")  # mode, object and flags, amid what only caches `stat`
_EXTENDED = 0x4000


def repository(path: str) -> str:
    """The .git folder that a path is or lies in, or nothing."""
    above, found, _ = f"{path}{os.sep}".partition(_FOLDER)
    return f"{above}{_FOLDER[:-1]}" if found else ""


def is_object(path: str) -> bool:
    return _FOLDER in path and bool(_OBJECTS.search(path))


def is_index(path: str) -> bool:
    return path.endswith(_INDEX) and _FOLDER in path


def staged(index: bytes) -> bytes:
    """What an index says is staged, less the times that every `git status` refreshes.

    An index of a kind that is not understood is given back whole.
    """
    try:
        signature, version, count = struct.unpack_from(">4sII", index)
        if signature != b"DIRC" or version not in (2, 3):
            return index
        entries, at = [], 12
        for _ in range(count):
            mode, object_name, flags = _ENTRY.unpack_from(index, at)
            start = at + _ENTRY.size
            end = index.index(b"\0", start + 2 * bool(flags & _EXTENDED))
            if min(end - start - 2 * bool(flags & _EXTENDED), 0xFFF) != flags & 0xFFF:
                return index  # its objects have longer names than SHA-1 gives
            entries.append(b"%d %d %s%s" % (mode, flags, object_name, index[start:end]))
            at += (end - at + 8) & ~7
    except (struct.error, ValueError):
        return index
    return index if index[at : at + 4] == b"link" else b"\0".join(entries)  # "link": a split index
