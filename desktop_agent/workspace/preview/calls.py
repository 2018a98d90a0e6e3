"""Stops a trial's processes at each system call on a path, by seccomp user notification."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Literal, NamedTuple, get_args

from desktop_agent.system.platform.linux.seccomp import bpf, notifications
from desktop_agent.system.platform.linux.seccomp.load import load_and_send
from desktop_agent.system.platform.linux.seccomp.memory import Memory
from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, MACHINES, NATIVE
from desktop_agent.workspace.preview.status import Status, as_stat, as_statx

_Looking = Literal["stat", "statx", "look", "enter", "list", "xattr", "space", "groups"]
_Changing = Literal["make", "link", "remove", "rename", "truncate", "set", "chown"]
Kind = Literal["open", "run", "connect", "signal"] | _Looking | _Changing
_CHANGING = frozenset(get_args(_Changing))
CURRENT_FOLDER = -100  # AT_FDCWD

_NO_FOLLOW, _FOLLOW = 0x100, 0x400
_SOCKET = NATIVE["socket"]


class _Shape(NamedTuple):
    """Which of a call's arguments hold what."""

    kind: Kind
    paths: tuple[tuple[int | None, int | None], ...]  # each a folder's descriptor and a name
    follows: bool = True
    flags: int | None = None
    value: int = 0  # where a `stat` wants its answer; the first id of a `chown`; an address


_PATH, _AT, _DESCRIPTOR = ((None, 0),), ((0, 1),), ((0, None),)
_TWO, _TWO_AT = ((None, 0), (None, 1)), ((0, 1), (2, 3))
_CALLS = {
    "open creat": _Shape("open", _PATH, flags=1),
    "openat openat2": _Shape("open", _AT, flags=2),
    "execve": _Shape("run", _PATH),
    "execveat": _Shape("run", _AT, flags=4),
    "connect": _Shape("connect", (), value=1),
    "kill": _Shape("signal", ()),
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


class Listener:
    """Receives stopped calls. Each waits until it is resumed or answered."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory = Memory()
        self._notice: tuple[int, ...] = ()  # of the call being served
        notifications.share_a_core(descriptor)

    def receive(self, only: Kind | None = None) -> Call | None:
        """The next call, or None for one that is not of the wanted kind or makes no sense.

        Raises PermissionError for a process that may not be looked into. Whatever is not returned
        has been resumed or answered.
        """
        try:
            self._notice = notifications.receive(self.descriptor)
            id, pid, number, _, _, *arguments = self._notice
            if number == _SOCKET:
                self._serve_socket(id, arguments[0] & 0xFFFFFFFF, arguments[1])
                return None
            # Hundreds are unwanted while the sandbox is built. A guard's filter stops further ones.
            if number not in _SHAPES or (only and _SHAPES[number].kind != only):
                self._resume(id)
                return None
        except (FileNotFoundError, InterruptedError):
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
        data = as_statx(status) if call.kind == "statx" else as_stat(status)
        notifications.check_waiting(self.descriptor, call.id)
        self._memory.write(call.pid, call.values[0], data)
        notifications.answer(self.descriptor, call.id)

    def answer_open(self, call: Call, descriptor: int) -> None:
        flags = call.flags & os.O_CLOEXEC
        notifications.answer_with_descriptor(self.descriptor, call.id, descriptor, flags)

    def refuse(self, call: Call, error: int) -> None:
        with suppress(FileNotFoundError):
            notifications.answer(self.descriptor, call.id, error=error)

    def socket_path(self, call: Call) -> str | None:
        """Where a `connect` leads, if to a Unix socket. An abstract name starts with @."""
        address = self._memory.read(call.pid, call.values[0], min(call.values[1], 110))
        if address[:2] != struct.pack("H", socket.AF_UNIX):
            return None
        name = address[2:] if address[2:3] != b"\0" else b"@" + address[3:]
        return os.fsdecode(name.partition(b"\0")[0])

    def _serve_socket(self, id: int, family: int, kind: int) -> None:
        """Give half of a closed pair for a new Unix socket. The call must never be resumed.

        That can reach nothing, but the program goes on to say which service it wanted.
        """
        try:
            half, other = socket.socketpair()
            with half, other:
                flags = kind & os.O_CLOEXEC
                notifications.answer_with_descriptor(self.descriptor, id, half.fileno(), flags)
        except OSError:
            with suppress(FileNotFoundError):
                notifications.answer(self.descriptor, id, error=errno.EPERM)

    def _resume(self, id: int) -> None:
        with suppress(FileNotFoundError):  # its process has gone
            notifications.resume(self.descriptor, id)


def installer(channel: socket.socket) -> Callable[[], None]:
    """What a child runs before `exec`, to filter itself and send the listener's descriptor."""
    return partial(load_and_send, NATIVE["seccomp"], _program(), channel)


def watching() -> bytes:
    """The same as rules for a guard's filter. They also stop the making of datagram sockets."""
    kind = bpf.load_argument(1) + bpf.mask(0xF) + bpf.when(socket.SOCK_DGRAM, bpf.NOTIFY)
    family = bpf.load_argument(0)
    sockets = family + bpf.when(socket.AF_UNIX, bpf.NOTIFY)
    sockets += b"".join(bpf.when(one, kind) + family for one in (socket.AF_INET, socket.AF_INET6))
    return bpf.among(_SHAPES, bpf.NOTIFY) + bpf.when(_SOCKET, sockets)


@cache
def _program() -> bytes:
    # The sandbox's own filter ends a process of another architecture.
    unix = bpf.load_argument(0) + bpf.when(socket.AF_UNIX, bpf.NOTIFY) + bpf.ALLOW
    native = bpf.LOAD_NUMBER + bpf.among(_SHAPES, bpf.NOTIFY)
    native += bpf.when(_SOCKET, unix) + bpf.ALLOW
    return bpf.LOAD_ABI + bpf.when(MACHINES[MACHINE][0], native) + bpf.ALLOW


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
