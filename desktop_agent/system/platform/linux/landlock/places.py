"""Follows a confined thread's path one name at a time, to descriptors that nothing can swap."""

import errno
import os
import stat
import sys

from desktop_agent.system.platform.linux.landlock.processes import Request, is_below
from desktop_agent.system.platform.linux.seccomp.native import error

assert sys.platform == "linux"

CURRENT_FOLDER = -100  # AT_FDCWD
OWN = "/proc/self/fd/"
_MOST_LINKS = 40
_STEP = os.O_PATH | os.O_NOFOLLOW


class Place:
    """Where a path led: a name in a folder, and what is there. Its request closes both."""

    __slots__ = ("file", "folder", "found", "name", "path")

    def __init__(self, folder: int | None, name: str, file: int | None) -> None:
        """There is no folder for what has no name, such as a pipe, and no file for a free name."""
        self.folder, self.name, self.file = folder, name, file
        self.found = None if file is None else os.fstat(file)
        if file is None:
            self.path = os.path.join(os.readlink(f"{OWN}{folder}"), name)
        else:
            self.path = os.readlink(f"{OWN}{file}")

    @property
    def by_name(self) -> str:
        """For a call that follows no link at the end."""
        return f"{OWN}{self.folder}/{self.name}"

    @property
    def itself(self) -> str:
        """For a call that does. It leads to the very file that was checked, and no further."""
        if self.file is None:
            raise error(errno.ENOENT)
        return f"{OWN}{self.file}"


def find(request: Request, at: int, path: str, *, follow: bool) -> Place:
    """What the kernel would find for the thread. Raises `OSError` as it would."""
    if not path:
        raise error(errno.ENOENT)
    start = "/" if path[0] == "/" else _link(request, at)
    try:
        folder = request.hold(os.open(start, os.O_PATH))
    except FileNotFoundError:
        raise error(errno.EBADF) from None
    pending, links = _names(path), 0
    while True:
        name = pending.pop()
        try:
            if pending:
                folder = request.hold(os.open(name, _STEP | os.O_DIRECTORY, dir_fd=folder))
                continue
            place = Place(folder, name, request.hold(os.open(name, _STEP, dir_fd=folder)))
            if not (follow and place.found and stat.S_ISLNK(place.found.st_mode)):
                return place
        except FileNotFoundError:
            if pending:
                raise
            return Place(folder, name, None)
        except NotADirectoryError:
            if not stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
                raise
        if (links := links + 1) > _MOST_LINKS:
            raise error(errno.ELOOP)
        where = os.readlink(f"{OWN}{folder}")
        if process_of(where):  # a link there leads to an open file, whatever its text says
            if not is_below(process_of(where), os.getpid()):
                raise error(errno.ENOENT)
            folder = request.hold(os.open(name, os.O_PATH, dir_fd=folder))
            if not pending:
                return of_descriptor(request, folder)
            continue
        text = os.readlink(name, dir_fd=folder)
        if where == "/proc" and name in ("self", "thread-self"):
            text = f"{request.process}" + f"/task/{request.thread}" * (name != "self")
        pending += _names(text)
        if text[0] == "/":
            folder = request.hold(os.open("/", os.O_PATH))


def find_open(request: Request, at: int) -> Place:
    """The place of one of the thread's descriptors."""
    try:
        return of_descriptor(request, request.hold(os.open(_link(request, at), os.O_PATH)))
    except FileNotFoundError:
        raise error(errno.EBADF) from None


def of_descriptor(request: Request, file: int) -> Place:
    place = Place(None, "", file)
    assert place.found
    if place.path[0] == "/" and place.found.st_nlink:
        parent, name = os.path.split(place.path)
        place.folder, place.name = request.hold(os.open(parent, os.O_PATH)), name or "."
        if not os.path.samestat(os.lstat(place.by_name), place.found):
            raise error(errno.ENOENT)
    return place


def process_of(path: str) -> int:
    """The process that a real path in /proc is about, or 0."""
    number = path[6:].partition("/")[0] if path.startswith("/proc/") else ""
    return int(number) if number.isdecimal() else 0


def _link(request: Request, at: int) -> str:
    return f"/proc/{request.thread}/" + ("cwd" if at == CURRENT_FOLDER else f"fd/{at}")


def _names(path: str) -> list[str]:
    """A path's parts, the first last."""
    return [name for name in reversed(path.split("/")) if name] or ["."]
