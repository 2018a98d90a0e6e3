"""What can be read of a stopped thread: the paths that it means, and its open files."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress

assert sys.platform == "linux"

CURRENT_FOLDER = -100  # AT_FDCWD
_MOST_LINKS = 40


class PathResolver:
    """Turns the names in a thread's calls into real paths, following links as it would.

    A `confined` thread has links that we have not, so those are read through its own root.
    """

    def __init__(self, *, confined: bool) -> None:
        self._confined = confined
        self.folders: dict[str, str] = {}  # a cache, to clear whenever a link may have changed

    def resolve(self, thread: int, folder: int, name: str, follow: bool) -> str:
        if name[:1] != "/":
            base = "cwd" if folder == CURRENT_FOLDER else f"fd/{folder}"
            parent = os.readlink(f"/proc/{thread}/{base}")
            if not name:
                return parent
            self.folders[parent] = parent.rstrip("/")
            name = f"{parent}/{name}"
        parent, _, last = name.rstrip("/").rpartition("/")
        if (real := self.folders.get(parent)) is None:
            real = _walk(thread, self._confined, "", parent)
            if not (parent.startswith(("/proc", "/dev/fd")) or real.startswith("/proc")):
                self.folders[parent] = real
        if follow or last in (".", ".."):
            return _walk(thread, self._confined, real, last) or "/"
        return f"{real}/{last}"


def _walk(thread: int, confined: bool, real: str, rest: str, links: int = 0) -> str:
    """The real path of `rest` below the real folder `real`, where the root is the empty string."""
    own = f"/proc/{thread}"
    for part in rest.split("/"):
        if part == "..":
            real = real.rpartition("/")[0]
        elif real == "/proc" and part in ("self", "thread-self"):
            real = own
        elif part not in ("", "."):
            path = f"{real}/{part}"
            try:
                inside = confined and not path.startswith(f"{own}/")
                target = os.readlink(f"{own}/root{path}" if inside else path)
            except OSError:
                real = path
                continue
            if links >= _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            real = _walk(thread, confined, "" if target[:1] == "/" else real, target, links + 1)
    return real


def files_being_written(pid: int) -> Iterator[str]:
    """The files that a process and its descendants have open for writing, or have mapped so."""
    import psutil

    with suppress(psutil.Error):
        for process in (first := psutil.Process(pid), *first.children(recursive=True)):
            with suppress(OSError):
                yield from _descriptors(process.pid)
            with suppress(OSError):
                yield from _mappings(process.pid)


def _descriptors(pid: int) -> Iterator[str]:
    for number in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if os.lstat(link := f"/proc/{pid}/fd/{number}").st_mode & stat.S_IWUSR:
                yield os.readlink(link)


def _mappings(pid: int) -> Iterator[str]:
    with open(f"/proc/{pid}/maps", "rb") as maps:
        for line in maps:
            _, permissions, *_, path = line.rstrip(b"\n").split(maxsplit=5)
            if permissions[1::2] == b"ws":
                yield os.fsdecode(path)


def system_call(thread: int) -> int | None:
    """The call that a thread waits in; -1 if there is none or it is gone; None if it runs."""
    try:
        with open(f"/proc/{thread}/syscall", "rb", buffering=0) as file:
            first = file.read(32).split()[0]
    except (FileNotFoundError, ProcessLookupError, IndexError):
        return -1
    except OSError:
        return None
    return None if first == b"running" else int(first)
