"""The `FolderWatcher` of Linux.

It calls inotify itself: watching libraries deliver events from a thread, some time later, and the
sandbox must know that it has seen them all.
"""

import ctypes
import errno
import fcntl
import os
import re
import select
import struct
import sys
import termios
from collections.abc import Iterator
from pathlib import Path
from threading import Lock

from desktop_agent.system.platform.watcher import Changed, FolderEvent

assert sys.platform == "linux"

_LIBC = ctypes.CDLL(None, use_errno=True)
_HEADER = struct.Struct("iIII")  # the watch, the mask, a cookie, the length of the name
_ATTRIB, _MOVED, _CREATE, _DELETE, _MOVE_SELF = 0x4, 0xC0, 0x100, 0x200, 0x800
_OVERFLOW, _ONLY_FOLDER, _IS_FOLDER = 0x4000, 0x1000000, 0x40000000
_WANTED = _ATTRIB | _MOVED | _CREATE | _DELETE | _MOVE_SELF | _ONLY_FOLDER
# File systems that only this kernel changes, by their number in statfs.
_LOCAL = {
    0xEF53: "ext4",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0xF2F52010: "f2fs",
    0x2FC12FC1: "zfs",
    0xCA451A4E: "bcachefs",
    0x01021994: "tmpfs",
    0x794C7630: "overlay",
}


class _Share:
    """This process's part of the watches, which all of the person's programs draw on."""

    def __init__(self) -> None:
        self.most = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 4
        self.used = 0
        self._lock = Lock()

    def count(self, watches: int) -> None:
        with self._lock:
            self.used += watches


SHARE = _Share()


class Inotify:
    def __init__(self) -> None:
        self._watches: set[int] = set()
        self._crowded = False
        self._interrupt = os.eventfd(0)
        self._queue: int = _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._queue < 0:
            os.close(self._interrupt)
            raise OSError(ctypes.get_errno(), "inotify_init1")

    def add(self, folder: str) -> int | None:
        name = os.fsencode(folder)
        if SHARE.used >= SHARE.most or not _is_local(name):
            return None
        watch: int = _LIBC.inotify_add_watch(self._queue, name, _WANTED)
        if watch < 0:
            if ctypes.get_errno() == errno.ENOSPC:  # other programs have none left either
                SHARE.most, self._crowded = SHARE.used // 2, True
            return None
        SHARE.count(watch not in self._watches)
        self._watches.add(watch)
        return watch

    def remove(self, watch: int) -> None:
        _LIBC.inotify_rm_watch(self._queue, watch)  # fails if it went with its folder
        self._watches.remove(watch)
        SHARE.count(-1)

    def read(self) -> list[FolderEvent]:
        events = [FolderEvent(-1, Changed.ANYTHING)] if self._crowded else []
        self._crowded = False
        # One read of what is there now, so that a busy writer cannot keep it going.
        fcntl.ioctl(self._queue, termios.FIONREAD, waiting := ctypes.c_int())
        if waiting.value:
            events += _parse(os.read(self._queue, waiting.value))
        return events

    def mounts(self, folder: str) -> object:
        top = re.sub(rb"[ \t\n\\]", lambda found: b"\\%03o" % found[0][0], os.fsencode(folder))
        related = []
        with open("/proc/self/mountinfo", "rb") as lines:
            for line in lines:
                point = line.split(b" ")[4].rstrip(b"/") + b"/"
                if point.startswith(top + b"/") or top.startswith(point):
                    related.append(line)
        return related

    def wait(self, seconds: float) -> None:
        poll = select.poll()
        poll.register(self._queue, select.POLLIN)
        poll.register(self._interrupt, select.POLLIN)
        poll.poll(seconds * 1000)

    def interrupt(self) -> None:
        os.eventfd_write(self._interrupt, 1)

    def close(self) -> None:
        os.close(self._queue)
        os.close(self._interrupt)
        SHARE.count(-len(self._watches))


def _parse(data: bytes) -> Iterator[FolderEvent]:
    end = 0
    while end < len(data):
        watch, mask, _, length = _HEADER.unpack_from(data, end)
        end += _HEADER.size + length
        if mask & _OVERFLOW:
            yield FolderEvent(watch, Changed.ANYTHING)
        elif not length:
            yield FolderEvent(watch, Changed.ATTRIBUTES if mask & _ATTRIB else Changed.PLACE)
        elif not mask & _ATTRIB:
            name = os.fsdecode(data[end - length : end].rstrip(b"\0"))
            yield FolderEvent(watch, Changed.FOLDER if mask & _IS_FOLDER else Changed.FILE, name)


def _is_local(folder: bytes) -> bool:
    statfs = (ctypes.c_ulong * 32)()  # the type comes first
    return _LIBC.statfs(folder, statfs) == 0 and statfs[0] in _LOCAL
