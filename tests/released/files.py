"""Describes a folder's files as text, with no help from the code under test."""

import hashlib
import os
import stat


def described(root):
    """By path: the mode, the time in nanoseconds, and a file's hash or a link's target."""
    found = {}
    for path in [root, *sorted(root.rglob("*"))]:
        status = path.lstat()
        if path.is_symlink():
            content = os.readlink(path)
        else:
            content = "" if path.is_dir() else hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        line = f"{stat.filemode(status.st_mode)} {status.st_mtime_ns} {content}"
        found[path.relative_to(root).as_posix()] = line.strip()
    return found
