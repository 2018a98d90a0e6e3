"""Stops a trial's processes at each system call on a path, by seccomp user notification."""

import ctypes
import errno
import fcntl
import os
import platform
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple, get_args

_Looking = Literal["stat", "statx", "look", "enter", "list", "xattr", "space", "groups"]
_Changing = Literal["make", "link", "remove", "rename", "truncate", "set", "chown"]
Kind = Literal["open", "run"] | _Looking | _Changing
_CHANGING = frozenset(get_args(_Changing))
CURRENT_FOLDER = -100  # AT_FDCWD

_ARM = platform.machine() == "aarch64"
_ARCHITECTURE, _SECCOMP, _STATX = (0xC00000B7, 277, 291) if _ARM else (0xC000003E, 317, 332)
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_IS_WAITING = 0x40082102
_NO_FOLLOW, _FOLLOW, _BIRTH, _BASIC = 0x100, 0x400, 0x800, 0x7FF
_CREAT, _OPENAT2 = 85, 437


class _Shape(NamedTuple):
    """Which of a call's arguments hold what."""

    kind: Kind
    paths: tuple[tuple[int | None, int | None], ...]  # each a folder's descriptor and a name
    follows: bool = True
    flags: int | None = None
    value: int = 0  # where a `stat` wants its answer; the first id of a `chown`


_PATH, _AT, _DESCRIPTOR = ((None, 0),), ((0, 1),), ((0, None),)
_TWO, _TWO_AT = ((None, 0), (None, 1)), ((0, 1), (2, 3))
# The numbers on x86-64, those on ARM64, and their shape.
_CALLS: tuple[tuple[tuple[int, ...], tuple[int, ...], _Shape], ...] = (
    ((2, _CREAT), (), _Shape("open", _PATH, flags=1)),
    ((257, _OPENAT2), (56, _OPENAT2), _Shape("open", _AT, flags=2)),
    ((59,), (221,), _Shape("run", _PATH)),
    ((322,), (281,), _Shape("run", _AT, flags=4)),
    ((4,), (), _Shape("stat", _PATH, value=1)),
    ((6,), (), _Shape("stat", _PATH, False, value=1)),
    ((5,), (80,), _Shape("stat", _DESCRIPTOR, value=1)),
    ((262,), (79,), _Shape("stat", _AT, flags=3, value=2)),
    ((332,), (291,), _Shape("statx", _AT, flags=2, value=4)),
    ((80,), (49,), _Shape("enter", _PATH)),
    ((21,), (), _Shape("look", _PATH)),  # access
    ((269,), (48,), _Shape("look", _AT)),
    ((439,), (439,), _Shape("look", _AT, flags=3)),
    ((89,), (), _Shape("look", _PATH, False)),  # readlink
    ((267,), (78,), _Shape("look", _AT, False)),
    ((78, 217), (61,), _Shape("list", _DESCRIPTOR)),
    ((191, 194), (8, 11), _Shape("xattr", _PATH)),
    ((192, 195), (9, 12), _Shape("xattr", _PATH, False)),
    ((137,), (43,), _Shape("space", _PATH)),
    ((115,), (158,), _Shape("groups", ())),
    ((83, 133), (), _Shape("make", _PATH, False)),  # mkdir, mknod
    ((258, 259), (33, 34), _Shape("make", _AT, False)),
    ((88,), (), _Shape("make", ((None, 1),), False)),  # symlink
    ((266,), (36,), _Shape("make", ((1, 2),), False)),
    ((86,), (), _Shape("link", _TWO, False)),
    ((265,), (37,), _Shape("link", _TWO_AT, False, flags=4)),
    ((84, 87), (), _Shape("remove", _PATH, False)),
    ((263,), (35,), _Shape("remove", _AT, False)),
    ((82,), (), _Shape("rename", _TWO, False)),
    ((264, 316), (38, 276), _Shape("rename", _TWO_AT, False)),
    ((76,), (45,), _Shape("truncate", _PATH)),
    ((90, 132, 235, 188, 197), (5, 14), _Shape("set", _PATH)),  # mode, times, attributes
    ((189, 198), (6, 15), _Shape("set", _PATH, False)),
    ((261, 268), (53,), _Shape("set", _AT)),
    ((280, 452), (88, 452), _Shape("set", _AT, flags=3)),
    ((91,), (52,), _Shape("set", _DESCRIPTOR)),
    ((92,), (), _Shape("chown", _PATH, value=1)),
    ((94,), (), _Shape("chown", _PATH, False, value=1)),
    ((260,), (54,), _Shape("chown", _AT, flags=4, value=2)),
)
_SHAPES = {number: shape for x86, arm, shape in _CALLS for number in (arm if _ARM else x86)}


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
        with suppress(OSError):  # from Linux 6.6 the two sides can share a core, which is faster
            fcntl.ioctl(descriptor, _SET_FLAGS, 1)

    def receive(self, only: Kind | None = None) -> Call | None:
        """The next call, or None for one that is not of the wanted kind or makes no sense.

        Raises PermissionError for a process that may not be looked into. Whatever is not returned
        has been resumed.
        """
        notice = bytearray(80)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, notice)
        except (FileNotFoundError, InterruptedError):
            return None
        number, pid, _, call, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
        if only and _SHAPES[call].kind != only:
            self._send(number, 0, 1)
            return None
        try:
            return _decode(number, pid, call, arguments)
        except OSError as error:
            self._send(number, 0, 1)
            if error.errno == errno.EPERM:
                raise
            return None

    def resume(self, call: Call) -> None:
        self._send(call.id, 0, 1)

    def answer_stat(self, call: Call, status: Status) -> None:
        data = _statx(status) if call.kind == "statx" else _stat(status)
        fcntl.ioctl(self.descriptor, _IS_WAITING, struct.pack("Q", call.id))  # or it raises
        _transfer(_libc().process_vm_writev, call.pid, call.values[0], data, len(data))
        self._send(call.id, 0, 0)

    def answer_open(self, call: Call, descriptor: int) -> None:
        request = struct.pack("QIIII", call.id, 0, descriptor, 0, call.flags & os.O_CLOEXEC)
        self._send(call.id, fcntl.ioctl(self.descriptor, _ADD_DESCRIPTOR, bytearray(request)), 0)

    def _send(self, number: int, value: int, resume: int) -> None:
        with suppress(FileNotFoundError):  # its process has gone
            fcntl.ioctl(self.descriptor, _SEND, struct.pack("QqiI", number, value, 0, resume))


def installer(channel: socket.socket) -> Callable[[], None]:
    """What a child runs before `exec`, to filter itself and send the listener's descriptor."""
    libc, code = _libc(), ctypes.create_string_buffer(_filter())
    no_new_privileges, new_listener, ignore_signals = 38, 8, 32

    def install() -> None:
        program = struct.pack("HP", len(code) // 8, ctypes.addressof(code))
        libc.prctl(no_new_privileges, 1, 0, 0, 0)
        for flags in (new_listener | ignore_signals, new_listener):  # the first needs Linux 5.19
            if (listener := libc.syscall(_SECCOMP, 1, flags, program)) >= 0:
                socket.send_fds(channel, [b"."], [listener])
                return
        raise OSError

    return install


def _filter() -> bytes:
    """Stops the known calls. The sandbox's own filter ends a process of another architecture."""
    load, equal, give, allow, notify = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
    count = len(_SHAPES)
    steps = [(load, 0, 0, 4), (equal, 0, count + 1, _ARCHITECTURE), (load, 0, 0, 0)]
    steps += [(equal, count - index, 0, number) for index, number in enumerate(_SHAPES)]
    steps += [(give, 0, 0, allow), (give, 0, 0, notify)]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def _decode(number: int, pid: int, call: int, arguments: list[int]) -> Call:
    shape = _SHAPES[call]
    flags = 0 if shape.flags is None else arguments[shape.flags]
    if call == _OPENAT2:
        flags = int.from_bytes(_read(pid, flags, 8), "little")
    elif call == _CREAT:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    if shape.kind == "open":
        follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
    else:
        follows = not flags & _NO_FOLLOW if shape.follows else bool(flags & _FOLLOW)
    targets = tuple(
        Target(
            CURRENT_FOLDER if at is None else ctypes.c_int(arguments[at]).value,
            "" if name is None else _text(pid, arguments[name]),
            follows and not index,
        )
        for index, (at, name) in enumerate(shape.paths)
    )
    return Call(number, pid, shape.kind, targets, flags, tuple(arguments[shape.value :]))


def _text(pid: int, address: int) -> str:
    return os.fsdecode(_read(pid, address, 4096).partition(b"\0")[0]) if address else ""


def _read(pid: int, address: int, size: int) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    count = _transfer(_libc().process_vm_readv, pid, address, buffer, size)
    return buffer.raw[:count]


def _transfer(
    function: Callable[..., int],
    pid: int,
    address: int,
    ours: "ctypes.Array[ctypes.c_char]",
    size: int,
) -> int:
    local, remote = (struct.pack("PN", start, size) for start in (ctypes.addressof(ours), address))
    if (count := function(pid, local, 1, remote, 1, 0)) < 0:
        raise OSError(ctypes.get_errno(), "A process's memory is out of reach")
    return count


def _stat(status: Status) -> "ctypes.Array[ctypes.c_char]":
    found, like = status.found, status.like
    middle = (status.mode, status.links) if _ARM else (status.links, status.mode)
    times = (status.accessed, found.st_mtime_ns, status.changed)
    data = struct.pack(
        "=QQIIII16xqi4xq6q8x" if _ARM else "=QQQIII12xqqq6q24x",
        *(found.st_dev, found.st_ino, *middle, like.st_uid, like.st_gid),
        *(status.size, found.st_blksize, status.blocks),
        *(part for time in times for part in divmod(time, 10**9)),
    )
    return ctypes.create_string_buffer(data, len(data))


def _statx(status: Status) -> "ctypes.Array[ctypes.c_char]":
    found, like, data = status.found, status.like, ctypes.create_string_buffer(256)
    # Python's `stat` has no time of birth.
    _libc().syscall(_STATX, CURRENT_FOLDER, os.fsencode(status.origin), _NO_FOLLOW, _BIRTH, data)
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
    return data


@cache
def _libc() -> ctypes.CDLL:
    libc, number, pointer = ctypes.CDLL(None, use_errno=True), ctypes.c_ulong, ctypes.c_void_p
    for function in (libc.process_vm_readv, libc.process_vm_writev):
        function.argtypes = [ctypes.c_int, pointer, number, pointer, number, number]
    return libc
