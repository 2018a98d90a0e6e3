"""Stops a trial's processes at each system call on a path, by seccomp user notification."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple, get_args

from desktop_agent.system.platform.linux.seccomp import bpf, notifications
from desktop_agent.system.platform.linux.seccomp.load import load_and_send
from desktop_agent.system.platform.linux.seccomp.memory import Memory
from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, MACHINES, NATIVE

_Looking = Literal["stat", "statx", "look", "enter", "list", "xattr", "space", "groups"]
_Changing = Literal["make", "link", "remove", "rename", "truncate", "set", "chown"]
Kind = Literal["open", "run"] | _Looking | _Changing
_CHANGING = frozenset(get_args(_Changing))
CURRENT_FOLDER = -100  # AT_FDCWD

_ARM = MACHINE == "aarch64"
_NO_FOLLOW, _FOLLOW, _BIRTH, _BASIC = 0x100, 0x400, 0x800, 0x7FF
_LIBC = ctypes.CDLL(None)


class _Shape(NamedTuple):
    """Which of a call's arguments hold what."""

    kind: Kind
    paths: tuple[tuple[int | None, int | None], ...]  # each a folder's descriptor and a name
    follows: bool = True
    flags: int | None = None
    value: int = 0  # where a `stat` wants its answer; the first id of a `chown`


_PATH, _AT, _DESCRIPTOR = ((None, 0),), ((0, 1),), ((0, None),)
_TWO, _TWO_AT = ((None, 0), (None, 1)), ((0, 1), (2, 3))
_CALLS = {
    "open creat": _Shape("open", _PATH, flags=1),
    "openat openat2": _Shape("open", _AT, flags=2),
    "execve": _Shape("run", _PATH),
    "execveat": _Shape("run", _AT, flags=4),
    "stat": _Shape("stat", _PATH, value=1),
    "lstat": _Shape("stat", _PATH, False, value=1),
    "fstat": _Shape("stat", _DESCRIPTOR, value=1),
    "newfstatat": _Shape("stat", _AT, flags=3, value=2),
    "statx": _Shape("statx", _AT, flags=2, value=4),
    "chdir": _Shape("enter", _PATH),
    "access": _Shape("look", _PATH),
    "faccessat": _Shape("look", _AT),
    "faccessat2": _Shape("look", _AT, flags=3),
    "readlink": _Shape("look", _PATH, False),
    "readlinkat": _Shape("look", _AT, False),
    "getdents getdents64": _Shape("list", _DESCRIPTOR),
    "getxattr listxattr": _Shape("xattr", _PATH),
    "lgetxattr llistxattr": _Shape("xattr", _PATH, False),
    "statfs": _Shape("space", _PATH),
    "getgroups": _Shape("groups", ()),
    "mkdir mknod": _Shape("make", _PATH, False),
    "mkdirat mknodat": _Shape("make", _AT, False),
    "symlink": _Shape("make", ((None, 1),), False),
    "symlinkat": _Shape("make", ((1, 2),), False),
    "link": _Shape("link", _TWO, False),
    "linkat": _Shape("link", _TWO_AT, False, flags=4),
    "rmdir unlink": _Shape("remove", _PATH, False),
    "unlinkat": _Shape("remove", _AT, False),
    "rename": _Shape("rename", _TWO, False),
    "renameat renameat2": _Shape("rename", _TWO_AT, False),
    "truncate": _Shape("truncate", _PATH),
    "chmod utime utimes setxattr removexattr": _Shape("set", _PATH),
    "lsetxattr lremovexattr": _Shape("set", _PATH, False),
    "futimesat fchmodat": _Shape("set", _AT),
    "utimensat fchmodat2": _Shape("set", _AT, flags=3),
    "fchmod": _Shape("set", _DESCRIPTOR),
    "chown": _Shape("chown", _PATH, value=1),
    "lchown": _Shape("chown", _PATH, False, value=1),
    "fchownat": _Shape("chown", _AT, flags=4, value=2),
}
_SHAPES = {
    NATIVE[name]: shape
    for names, shape in _CALLS.items()
    for name in names.split()
    if name in NATIVE
}


class Target(NamedTuple):
    """A path as a call gives it. With no name, it is what the descriptor stands for."""

    at: int
    name: str
    follows: bool


class Call(NamedTuple):
    id: int
    pid: int
    kind: Kind
    targets: tuple[Target, ...]
    flags: int
    values: tuple[int, ...]

    @property
    def changes(self) -> bool:
        if self.kind == "open":
            return bool(self.flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC))
        return self.kind in _CHANGING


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


class Listener:
    """Receives stopped calls. Each waits until it is resumed or answered."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory = Memory()
        notifications.share_a_core(descriptor)

    def receive(self, only: Kind | None = None) -> Call | None:
        """The next call, or None for one that is not of the wanted kind or makes no sense.

        Raises PermissionError for a process that may not be looked into. Whatever is not returned
        has been resumed.
        """
        try:
            id, pid, number, _, _, *arguments = notifications.receive(self.descriptor)
        except (FileNotFoundError, InterruptedError):
            return None
        if only and _SHAPES[number].kind != only:
            self._resume(id)
            return None
        try:
            return _decode(self._memory, id, pid, number, arguments)
        except OSError as error:
            self._resume(id)
            if error.errno == errno.EPERM:
                raise
            return None

    def resume(self, call: Call) -> None:
        self._resume(call.id)

    def answer_stat(self, call: Call, status: Status) -> None:
        data = _statx(status) if call.kind == "statx" else _stat(status)
        notifications.check_waiting(self.descriptor, call.id)
        self._memory.write(call.pid, call.values[0], data)
        notifications.answer(self.descriptor, call.id)

    def answer_open(self, call: Call, descriptor: int) -> None:
        flags = call.flags & os.O_CLOEXEC
        notifications.answer_with_descriptor(self.descriptor, call.id, descriptor, flags)

    def _resume(self, id: int) -> None:
        with suppress(FileNotFoundError):  # its process has gone
            notifications.resume(self.descriptor, id)


def installer(channel: socket.socket) -> Callable[[], None]:
    """What a child runs before `exec`, to filter itself and send the listener's descriptor."""
    # The sandbox's own filter ends a process of another architecture.
    native = bpf.LOAD_NUMBER + bpf.among(_SHAPES, bpf.NOTIFY) + bpf.ALLOW
    program = bpf.LOAD_ABI + bpf.when(MACHINES[MACHINE][0], native) + bpf.ALLOW
    return partial(load_and_send, NATIVE["seccomp"], program, channel)


def _decode(memory: Memory, id: int, pid: int, call: int, arguments: list[int]) -> Call:
    shape = _SHAPES[call]
    flags = 0 if shape.flags is None else arguments[shape.flags]
    if call == NATIVE["openat2"]:
        flags = int.from_bytes(memory.read(pid, flags, 8), "little")
    elif call == NATIVE.get("creat"):
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    if shape.kind == "open":
        follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
    else:
        follows = not flags & _NO_FOLLOW if shape.follows else bool(flags & _FOLLOW)
    targets = tuple(
        Target(
            CURRENT_FOLDER if at is None else ctypes.c_int(arguments[at]).value,
            "" if name is None or not arguments[name] else memory.string(pid, arguments[name]),
            follows and not index,
        )
        for index, (at, name) in enumerate(shape.paths)
    )
    return Call(id, pid, shape.kind, targets, flags, tuple(arguments[shape.value :]))


def _stat(status: Status) -> bytes:
    found, like = status.found, status.like
    middle = (status.mode, status.links) if _ARM else (status.links, status.mode)
    times = (status.accessed, found.st_mtime_ns, status.changed)
    return struct.pack(
        "=QQIIII16xqi4xq6q8x" if _ARM else "=QQQIII12xqqq6q24x",
        *(found.st_dev, found.st_ino, *middle, like.st_uid, like.st_gid),
        *(status.size, found.st_blksize, status.blocks),
        *(part for time in times for part in divmod(time, 10**9)),
    )


def _statx(status: Status) -> bytes:
    found, like, data = status.found, status.like, ctypes.create_string_buffer(256)
    # Python's `stat` has no time of birth.
    origin = os.fsencode(status.origin)
    _LIBC.syscall(NATIVE["statx"], CURRENT_FOLDER, origin, _NO_FOLLOW, _BIRTH, data)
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
