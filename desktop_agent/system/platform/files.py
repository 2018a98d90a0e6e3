"""File operations that need the system's help, in the form that works everywhere.

A *stable* name keeps leading to what was checked, even if a folder on the way is swapped for a
link. A confined job could otherwise lead the app, which has all the person's rights, elsewhere.
Only Linux can promise that; other systems use the path as it is.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

_DATALESS = 0x40000000  # as iCloud marks a file


class Files:
    """Paths given to these methods are resolved already. All of them block."""

    mode_bits = 0o177777  # those that belong to a file
    removes_read_only = True  # a name can be removed without making its file writable
    ignores_case = False  # in names, as a rule
    draft_prefix = "."  # of the name that a file has before it takes its place
    shifting_attributes: tuple[str, ...] = ()  # worth restoring, but the system may reword them

    @contextmanager
    def stable_path(self, path: Path, *, create: bool = False) -> Iterator[Path]:
        """A name for the path whose folders are stable. `create` makes those that are missing."""
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield path

    def stable_paths(self) -> Callable[[str], str]:
        """A function like `stable_path`, for many paths. A name lasts until it has given 32 more.

        Where names cannot be stable, it checks each folder once.
        """
        checked: set[str] = set()

        def check(path: str) -> str:
            folder = os.path.dirname(path)
            if folder not in checked and os.path.realpath(folder) != folder:
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), folder)
            checked.add(folder)
            return path

        return check

    @contextmanager
    def stable_file(self, path: str | Path) -> Iterator[str]:
        """A name for the plain file that is at the path now, whatever comes there later."""
        yield str(path)

    @contextmanager
    def scan(self, folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
        """The entries of the folder, reached through no link. Their `path` is of no use."""
        with os.scandir(folder) as entries:
            yield entries

    def hold(self, name: str, folder: int) -> int:
        """A descriptor that stands for what has this name in an open folder, even for a link."""
        raise NotImplementedError

    def held_path(self, descriptor: int) -> str:
        """A path that leads to the file or folder that a descriptor stands for."""
        raise NotImplementedError

    def display_name(self, name: str) -> str:
        """A name that may be a stable one, as a message should show it."""
        return name

    def set_mode(self, path: str, mode: int) -> None:
        """Set a file's permissions; on Linux, never those of what a link leads to."""
        os.chmod(path, stat.S_IMODE(mode))

    def set_owner(self, path: str, owner: int, group: int) -> None:
        """Set the owner of a file or of a link itself, where files have one."""

    def copy_attributes(self, source: Path, status: os.stat_result, draft: Path, file: int) -> None:
        """Give `draft`, which is open as `file`, the owner, attributes and mode of `source`."""
        os.chmod(draft, stat.S_IMODE(status.st_mode))

    def clone(self, source: str | Path, target: str | Path) -> bool:
        """Make a copy that shares the source's blocks. False if the file system cannot."""
        return False

    def rename_new(self, source: str, target: str) -> None:
        """Rename, but raise `FileExistsError` in place of replacing anything."""
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
        os.rename(source, target)

    def change_case(self, source: str, target: str) -> None:
        """Like `rename_new`, for names that differ only in case. Some drives need two steps."""
        between = os.path.join(os.path.dirname(source), f"moving-{os.urandom(6).hex()}")
        self.rename_new(source, between)
        try:
            self.rename_new(between, target)
        except OSError:
            self.rename_new(between, source)
            raise

    def remove(self, path: str) -> None:
        """Delete a file or a link, also one that is marked read-only."""
        os.unlink(path)

    def is_valid_name(self, name: str) -> bool:
        return len(os.fsencode(name)) <= 255

    def is_link(self, status: os.stat_result) -> bool:
        """Whether it stands for another path: a symlink, or on Windows a junction too."""
        return stat.S_ISLNK(status.st_mode)

    def is_remote(self, path: Path) -> bool:
        """Whether the path names another computer, to which a mere look at it would connect."""
        return False

    def is_placeholder(self, status: os.stat_result) -> bool:
        """Whether its content is only in the cloud, so that to read it would download it."""
        return bool(getattr(status, "st_flags", 0) & _DATALESS)

    def is_held(self, path: str) -> bool:
        """Whether a program has the file open in a way that keeps it from being moved."""
        return False

    def status(self, path: str | Path, *, follow: bool = False) -> os.stat_result:
        """As `os.lstat`. On Windows too, a file's `st_ctime_ns` is that of its last change."""
        return os.stat(path, follow_symlinks=follow)

    def change_times(self, folder: str) -> Mapping[str, int]:
        """By name, what moves with each change of a file, where `scan` does not tell that."""
        return {}

    def mark_as_downloaded(self, path: str | Path) -> None:
        """Have the system warn before it runs the file or its macros, where it can."""

    def is_downloaded(self, path: str | Path) -> bool:
        return False

    def is_at(self, file: int, path: str) -> bool:
        """Whether this open file was reached by just that real path, where that can be told."""
        return True

    def make_pipe(self, path: str) -> None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    def has_writer(self, file: int) -> bool | None:
        """Whether any process has this open file open for writing; None if that cannot be told."""
        return None

    def attributes(self, file: str | int) -> dict[str, bytes]:
        """The extended attributes of a file, access lists included."""
        return {}

    def set_attributes(self, path: str, attributes: Mapping[str, bytes]) -> None:
        """Give a file just these extended attributes, as far as the system allows."""

    def is_executable(self, path: Path) -> bool:
        """Whether the file has permission to run, where there is such a thing."""
        return False
