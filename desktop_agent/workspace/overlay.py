"""The writable layer of a trial run: what goes into it beforehand, and what it shows afterwards."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.comparison import Comparison

_LARGEST_COMPARED = 64_000_000
_OPAQUE = "user.overlay.opaque"  # on an upper folder that hides the lower one
_NOT_FILES = (FileNotFoundError, NotADirectoryError, PermissionError)


class File(NamedTuple):
    mode: int
    size: int
    mtime: int
    source: str  # where to read it; empty if its content is unknown


Pair = tuple[str, File | None, File | None]


class Overlay:
    """Lays out `scratch` so that lowerN, upperN and workN can be mounted as mergedN."""

    def __init__(self, scratch: Path, folders: Sequence[Path], home: Path) -> None:
        self._scratch = scratch
        self._home = str(home)
        self._uppers = {folder: scratch / f"upper{n}" for n, folder in enumerate(folders)}
        self._stand_ins: dict[str, Path] = {}
        for number, folder in enumerate(folders):
            os.symlink(folder, scratch / f"lower{number}")
            for layer in ("upper", "work", "merged"):
                os.mkdir(scratch / f"{layer}{number}")
        os.mkdir(scratch / "stand-ins")

    def lay_out(self, covered: Iterable[str], copied: Iterable[str]) -> None:
        """Fill the upper layer. Call once, before mounting.

        A `covered` file gets a blank of the same size, which can be moved and deleted like the
        file, at no cost, and gives nothing away. A `copied` path no longer depends on the lower
        layer, and only such a folder can be renamed.
        """
        folders = {upper: folder for folder, upper in self._uppers.items()}

        def place(path: Path) -> Path:
            root = next(folder for folder in self._uppers if path.is_relative_to(folder))
            inside = path.relative_to(root)
            folders.update({self._uppers[root] / part: root / part for part in inside.parents})
            (self._uppers[root] / inside).parent.mkdir(parents=True, exist_ok=True)
            return self._uppers[root] / inside

        for name in covered:
            real = _file(name)
            if not real or not stat.S_ISREG(real.mode) or name in self._stand_ins:
                continue
            blank = place(Path(name))
            with blank.open("wb") as file:
                file.write(b"\0")  # or `cp` would copy a hole without reading
                file.truncate(real.size)
            blank.chmod(stat.S_IMODE(real.mode))
            os.utime(blank, ns=(0, real.mtime))
            # A second name shows, wherever the blank goes, whether it was read.
            self._stand_ins[name] = self._scratch / "stand-ins" / str(len(self._stand_ins))
            os.link(blank, self._stand_ins[name])
        for name in copied:
            if (real := _file(name)) and name not in self._stand_ins:
                copy = place(Path(name))
                if stat.S_ISDIR(real.mode):
                    copy.mkdir(exist_ok=True)
                    os.setxattr(copy, _OPAQUE, b"y")
                    folders[copy] = Path(name)
                else:
                    shutil.copy2(name, copy, follow_symlinks=False)
        for upper, folder in sorted(folders.items(), reverse=True):
            found = folder.stat()
            os.utime(upper, ns=(found.st_atime_ns, found.st_mtime_ns))
            upper.chmod(stat.S_IMODE(found.st_mode))

    def blanks_read(self) -> list[str]:
        return [name for name, blank in self._stand_ins.items() if blank.stat().st_atime_ns]

    def is_full(self) -> bool:
        return not (shutil.disk_usage(self._scratch).free and os.statvfs(self._scratch).f_ffree)

    def changes(self, workspace: Workspace) -> tuple[Change, ...]:
        pairs = [pair for layers in self._uppers.items() for pair in self._pairs(*layers)]
        return Comparison(workspace, _same, _read).changes(lambda: pairs)

    def files(self, top: str | Path) -> Iterator[tuple[str, File]]:
        """What the real workspace has at and below a path."""
        pending = [str(top)]
        while pending:
            path = pending.pop()
            if found := self._real(path):
                yield path, found
                if stat.S_ISDIR(found.mode):
                    pending += [os.path.join(path, name) for name in _names(path)]

    def _real(self, path: str) -> File | None:
        found = None if path == self._home else _file(path)
        return found._replace(source="") if found and path in self._stand_ins else found

    def _pairs(self, folder: Path, upper: Path) -> Iterator[Pair]:
        # The path; its place in the upper layer; whether its real parent is a folder; and whether
        # that folder was replaced, so that what the upper layer lacks is gone.
        pending = [(str(folder), str(upper), True, False)]
        while pending:
            path, place, existed, replaced = pending.pop()
            old, new = self._real(path) if existed else None, _file(place)
            was_folder = bool(old and stat.S_ISDIR(old.mode))
            needed = 0o500 if new and stat.S_ISDIR(new.mode) else 0o400
            if new and new.mode & needed != needed:
                os.chmod(place, new.mode | needed)  # so that we can look inside
            if old or new:
                yield path, old, new
            if new and stat.S_ISDIR(new.mode):
                replaced = replaced or _is_opaque(place)
                names = {*_names(place), *(_names(path) if was_folder and replaced else ())}
                pending += [
                    (f"{path}/{name}", f"{place}/{name}", was_folder, replaced)
                    for name in sorted(names, reverse=True)
                ]
            elif was_folder:
                yield from ((gone, file, None) for gone, file in self.files(path) if gone != path)


def _file(path: str) -> File | None:
    """The state of a path. None if missing, or a device, which in an overlay marks a deletion."""
    with suppress(*_NOT_FILES):
        found = os.lstat(path)
        if stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            return File(found.st_mode, found.st_size, found.st_mtime_ns, path)
    return None


def _names(folder: str) -> list[str]:
    with suppress(*_NOT_FILES):
        return sorted(os.listdir(folder), reverse=True)
    return []


def _is_opaque(folder: str) -> bool:
    try:
        return os.getxattr(folder, _OPAQUE) == b"y"
    except OSError:
        return False


def _same(old: File, new: File) -> bool:
    if stat.S_ISDIR(old.mode):
        return True
    if old.size != new.size:
        return False
    if old.size > _LARGEST_COMPARED or (data := _read(old)) is None:
        return old.mtime == new.mtime
    return data == _read(new)


def _read(file: File) -> bytes | None:
    with suppress(OSError):
        if stat.S_ISLNK(file.mode):
            return os.fsencode(os.readlink(file.source))
        with open(os.open(file.source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as data:
            return data.read(file.size)
    return None
