"""The answer to a trial's `stat` or `statx`, in the kernel's layout."""

import ctypes
import os
import struct
from typing import NamedTuple

from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, NATIVE

_ARM = MACHINE == "aarch64"
_CURRENT_FOLDER, _NO_FOLLOW, _BIRTH, _BASIC = -100, 0x100, 0x800, 0x7FF
_LIBC = ctypes.CDLL(None)


class Status(NamedTuple):
    """The answer to a `stat`."""

    found: os.stat_result  # gives the identity and the time of modification
    like: os.stat_result  # gives the owner and group
    mode: int
    links: int
    size: int
    blocks: int
    accessed: int
    changed: int
    origin: str  # the file whose time of birth it has


def as_stat(status: Status) -> bytes:
    found, like = status.found, status.like
    middle = (status.mode, status.links) if _ARM else (status.links, status.mode)
    times = (status.accessed, found.st_mtime_ns, status.changed)
    return struct.pack(
        "=QQIIII16xqi4xq6q8x" if _ARM else "=QQQIII12xqqq6q24x",
        *(found.st_dev, found.st_ino, *middle, like.st_uid, like.st_gid),
        *(status.size, found.st_blksize, status.blocks),
        *(part for time in times for part in divmod(time, 10**9)),
    )


def as_statx(status: Status) -> bytes:
    found, like, data = status.found, status.like, ctypes.create_string_buffer(256)
    # Python's `stat` has no time of birth.
    origin = os.fsencode(status.origin)
    _LIBC.syscall(NATIVE["statx"], _CURRENT_FOLDER, origin, _NO_FOLLOW, _BIRTH, data)
    known, birth = struct.unpack_from("=I76x16s", data)
    struct.pack_into(
        "=II8xIIIH2xQQQ8xqI4x16sqI4xqI4x8xII112x",
        data,
        0,
        *(_BASIC | known & _BIRTH, found.st_blksize, status.links, like.st_uid, like.st_gid),
        *(status.mode, found.st_ino, status.size, status.blocks),
        *divmod(status.accessed, 10**9),
        birth,
        *divmod(status.changed, 10**9),
        *divmod(found.st_mtime_ns, 10**9),
        *(os.major(found.st_dev), os.minor(found.st_dev)),
    )
    return data.raw
