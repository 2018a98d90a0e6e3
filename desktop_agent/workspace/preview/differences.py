"""How a mirror differs from the real files, once its trial has ended."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from desktop_agent.system.paths import is_secret
from desktop_agent.workspace.preview.basis import names_in, status
from desktop_agent.workspace.preview.mirror import Entry, Mirror, reopened
from desktop_agent.workspace.preview.visibility import TEMPORARY

_LARGEST_COMPARED = 64_000_000


class File(NamedTuple):
    mode: int
    size: int
    mtime: int
    source: str  # where its content is: in the mirror, or in the real file that it has it from
    is_real: bool
    origin: str = ""  # the real path that it had before the trial, if it had one


Pair = tuple[str, File | None, File | None]


class _Step(NamedTuple):
    path: str
    existed: bool  # whether its real parent is a folder
    place: str = ""  # where it is in the mirror
    carried: str = ""  # or the real path from which a moved folder brought it, unseen


def differences(mirror: Mirror) -> Iterator[Pair]:
    """Each path that may have changed, before and after. What was never fetched is not read."""
    pending = [_Step(path, True, f"{reopened(top)}/") for path, top in mirror.tops.items()]
    while pending:
        path, existed, place, carried = pending.pop()
        found = status(place) if place else None
        entry = mirror.entry(found) if found else None
        if path == TEMPORARY or (found and found.st_dev not in mirror.devices):
            continue
        stayed = entry is not None and entry.path == path
        if found and entry and stayed and _is_untouched(found, entry):
            continue
        new = _mirrored(mirror, place, found) if found else _real(mirror, carried)
        if found:
            _open_up(place, found)
        if entry and stayed and stat.S_ISDIR(entry.mode):
            if entry.real and new and new.mode != entry.real.st_mode:
                yield path, _real(mirror, path), new
            known = sorted(entry.known, reverse=True)
            pending += [_Step(os.path.join(path, n), True, os.path.join(place, n)) for n in known]
            continue
        old = _real(mirror, path if existed else "")
        if old or new:
            yield path, old, new
        was_folder = bool(old and stat.S_ISDIR(old.mode))
        inner = dict.fromkeys(_real_names(mirror, path) if was_folder else (), ("", ""))
        if new and stat.S_ISDIR(new.mode):
            origin = entry.path if entry else carried
            for name in _real_names(mirror, origin) if origin else ():
                if not entry or name not in entry.known:
                    inner[name] = ("", f"{origin}/{name}")
            inner |= {name: (f"{place}/{name}", "") for name in (names_in(place) if found else ())}
        names = sorted(inner, reverse=True)
        pending += [_Step(f"{path}/{name}", was_folder, *inner[name]) for name in names]


def same(old: File, new: File) -> bool:
    if stat.S_ISDIR(old.mode) or old.source == new.source:
        return True
    if old.size != new.size:
        return False
    if old.size > _LARGEST_COMPARED or (data := read(old)) is None:
        return old.mtime == new.mtime
    return data == read(new)


def read(file: File) -> bytes | None:
    with suppress(OSError):
        if stat.S_ISLNK(file.mode):
            return os.fsencode(os.readlink(file.source))
        if not stat.S_ISREG(file.mode):  # opening a pipe would wake its writer
            return b""
        if file.is_real and is_secret(Path(file.source)):
            return None
        with open(os.open(file.source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as data:
            return data.read(file.size)
    return None


def _is_untouched(found: os.stat_result, entry: Entry) -> bool:
    return not (stat.S_ISDIR(entry.mode) or entry.written) and found.st_mode == entry.mode


def _mirrored(mirror: Mirror, place: str, found: os.stat_result) -> File | None:
    entry = mirror.entry(found)
    if not entry or not entry.real:
        if stat.S_ISSOCK(found.st_mode):
            return None
        return File(
            found.st_mode, found.st_size, found.st_mtime_ns, place, False, mirror.origin(found)
        )
    still_blank = entry.blank and not found.st_blocks and found.st_size == entry.real.st_size
    is_real = still_blank or not entry.written
    source = entry.path if is_real else place
    size = entry.real.st_size if stat.S_ISLNK(found.st_mode) else found.st_size
    return File(entry.mode_of(found), size, found.st_mtime_ns, source, is_real, entry.path)


def _real(mirror: Mirror, path: str) -> File | None:
    if not path:
        return None
    mirror.basis.saw(path, found := status(path))
    if not found:
        return None
    return File(found.st_mode, found.st_size, found.st_mtime_ns, path, True, path)


def _real_names(mirror: Mirror, folder: str) -> list[str]:
    mirror.basis.listed(folder, names := names_in(folder))
    return [name for name in names if not mirror.visibility.hides(f"{folder}/{name}")]


def _open_up(place: str, found: os.stat_result) -> None:
    """Let us look inside, whatever mode the trial left."""
    needed = 0o500 if stat.S_ISDIR(found.st_mode) else 0o400
    if found.st_mode & needed != needed:
        os.chmod(place, found.st_mode | needed)
