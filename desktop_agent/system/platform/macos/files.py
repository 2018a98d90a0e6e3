"""File clones on APFS, and the extended attributes that hold tags."""

import ctypes
import errno
import fcntl
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from desktop_agent.system.platform.posix import files

assert sys.platform == "darwin"

_NO_FOLLOW = 1
_ACCESS_LIST, _ATTRIBUTES = 1 << 0, 1 << 2  # COPYFILE_ACL and COPYFILE_XATTR
_LONGEST_PATH, _LARGEST_ATTRIBUTE = 1024, 1 << 16
# Tags, the comment, the label and the mark of a download. The system rewrites others by itself.
_KEPT = (
    *("com.apple.metadata:_kMDItemUserTags", "com.apple.metadata:kMDItemFinderComment"),
    *("com.apple.FinderInfo", "com.apple.quarantine"),
)
_LIBC = ctypes.CDLL(None, use_errno=True)


class MacFiles(files.PosixFiles):
    ignores_case = True

    def clone(self, source: str | Path, target: str | Path) -> bool:
        return not _LIBC.clonefile(os.fsencode(source), os.fsencode(target), _NO_FOLLOW)

    def hold(self, name: str, folder: int) -> int:
        return os.open(name, os.O_SYMLINK | os.O_EVTONLY | os.O_NONBLOCK, dir_fd=folder)

    def held_path(self, descriptor: int) -> str:
        path = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_LONGEST_PATH))
        return os.fsdecode(path.partition(b"\0")[0])

    def attributes(self, file: str | int) -> dict[str, bytes]:
        found, value = {}, ctypes.create_string_buffer(_LARGEST_ATTRIBUTE)
        for name in _KEPT:
            asked = (name.encode(), value, ctypes.c_size_t(len(value)), 0)
            if isinstance(file, int):
                size = _LIBC.fgetxattr(file, *asked, 0)
            else:
                size = _LIBC.getxattr(os.fsencode(file), *asked, _NO_FOLLOW)
            if size >= 0:
                found[name] = value.raw[:size]
        return found

    def set_attributes(self, path: str, attributes: Mapping[str, bytes]) -> None:
        for name in _KEPT:
            place = (os.fsencode(path), name.encode())
            if (value := attributes.get(name)) is None:
                _LIBC.removexattr(*place, _NO_FOLLOW)
            else:
                _LIBC.setxattr(*place, value, ctypes.c_size_t(len(value)), 0, _NO_FOLLOW)

    def _copy_extended_attributes(self, source: Path, file: int) -> None:
        with source.open("rb") as old:
            failed = _LIBC.fcopyfile(old.fileno(), file, None, _ACCESS_LIST | _ATTRIBUTES)
        # A drive may have none, and only the system may set some.
        if failed and (code := ctypes.get_errno()) not in (errno.ENOTSUP, errno.EPERM):
            raise OSError(code, os.strerror(code), str(source))
