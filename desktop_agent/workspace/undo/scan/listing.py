"""Walks folders, and sums each one up in a digest, so that an unchanged one is not read."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from desktop_agent.system.platform import host

_JUNCTION = 0xA0000003


class Root(NamedTuple):
    """A file or folder to scan. Unless it is `deep`, what lies in its subfolders is left out."""

    path: str
    deep: bool = True


class Listing(NamedTuple):
    folder: str
    names: list[str] | None  # None if it cannot be read
    digest: bytes = b""


def walk(root: Root, records: Callable[[str], bool]) -> Iterator[Listing]:
    """The folders of a root, each before those in it. No link is followed."""
    pending = [root.path] if os.path.realpath(root.path) == root.path else []
    while pending:
        folder = pending.pop()
        try:
            yield _list(folder, records, pending if root.deep else [])
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            if os.path.isdir(folder):
                yield Listing(folder, None)


def _list(folder: str, records: Callable[[str], bool], subfolders: list[str]) -> Listing:
    names, digest = [], hashlib.sha256()
    with host.files.scan(folder) as entries:
        for entry in entries:
            try:
                found = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(found.st_mode):
                path = os.path.join(folder, entry.name)
                if getattr(found, "st_reparse_tag", 0) == _JUNCTION or not records(path):
                    continue
                subfolders.append(path)
            names.append(entry.name)
            stamp = (found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            digest.update(b"%s/%d %d %d %d %d/" % (os.fsencode(entry.name), *stamp, found.st_ino))
    return Listing(folder, names, digest.digest())
