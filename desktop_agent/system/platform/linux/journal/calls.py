"""The system calls that can change a file, and what their arguments mean.

Writing through a descriptor or a mapping is not among them: the file was opened for writing first.
"""

from typing import NamedTuple

from desktop_agent.system.platform.linux.seccomp import numbers


class PathArgument(NamedTuple):
    """Which arguments hold a path: a folder's descriptor and a name. Either may be absent."""

    folder: int | None
    name: int | None


class Signature(NamedTuple):
    effect: str
    paths: tuple[PathArgument, ...]
    follows: bool  # a symlink at the end of the first path
    flags: int | None  # the argument that holds them


def _call(
    effect: str, *paths: PathArgument, follows: bool = False, flags: int | None = None
) -> Signature:
    return Signature(effect, paths, follows, flags)


_NAME, _SECOND = PathArgument(None, 0), PathArgument(None, 1)
_AT, _SECOND_AT = PathArgument(0, 1), PathArgument(2, 3)
_BY_NAME = _call("attributes", _NAME, follows=True)
_OF_LINK = _call("attributes", _NAME)
_BY_DESCRIPTOR = _call("attributes", PathArgument(0, None))

CALLS: dict[str, Signature] = {
    "open": _call("open", _NAME, follows=True, flags=1),
    "openat": _call("open", _AT, follows=True, flags=2),
    "openat2": _call("open_how", _AT, follows=True, flags=2),
    "open_by_handle_at": _call("open", flags=2),
    "creat": _call("write", _NAME, follows=True),
    "truncate": _call("write", _NAME, follows=True),
    "truncate64": _call("write", _NAME, follows=True),
    "unlink": _call("remove", _NAME),
    "unlinkat": _call("remove", _AT),
    "rmdir": _call("remove", _NAME),
    "mkdir": _call("create", _NAME),
    "mkdirat": _call("create", _AT),
    "mknod": _call("create", _NAME),
    "mknodat": _call("create", _AT),
    "symlink": _call("create", _SECOND),
    "symlinkat": _call("create", PathArgument(1, 2)),
    "link": _call("link", _NAME, _SECOND),
    "linkat": _call("link", _AT, _SECOND_AT),
    "rename": _call("move", _NAME, _SECOND),
    "renameat": _call("move", _AT, _SECOND_AT),
    "renameat2": _call("move", _AT, _SECOND_AT, flags=4),
    "chmod": _BY_NAME,
    "fchmod": _BY_DESCRIPTOR,
    "fchmodat": _call("attributes", _AT, follows=True),
    "fchmodat2": _call("attributes", _AT, follows=True, flags=3),
    "chown": _BY_NAME,
    "chown32": _BY_NAME,
    "lchown": _OF_LINK,
    "lchown32": _OF_LINK,
    "fchown": _BY_DESCRIPTOR,
    "fchown32": _BY_DESCRIPTOR,
    "fchownat": _call("attributes", _AT, follows=True, flags=4),
    "utime": _BY_NAME,
    "utimes": _BY_NAME,
    "futimesat": _call("attributes", _AT, follows=True),
    "utimensat": _call("attributes", _AT, follows=True, flags=3),
    "utimensat_time64": _call("attributes", _AT, follows=True, flags=3),
    "setxattr": _BY_NAME,
    "lsetxattr": _OF_LINK,
    "fsetxattr": _BY_DESCRIPTOR,
    "setxattrat": _call("attributes", _AT, follows=True, flags=2),
    "removexattr": _BY_NAME,
    "lremovexattr": _OF_LINK,
    "fremovexattr": _BY_DESCRIPTOR,
    "removexattrat": _call("attributes", _AT, follows=True, flags=2),
    # These change no file, but tell of what a journal hinders or cannot see.
    "execve": _call("execute", _NAME, follows=True),
    "chroot": _call("remap"),
    "mount": _call("remap"),
    "move_mount": _call("remap"),
}
UNCONFINED_ONLY = ("execute", "remap")  # the sandbox's own set-up makes dozens of such calls


def by_number(abi: int) -> dict[int, Signature]:
    known = numbers.of_abi(abi)
    return {known[name]: call for name, call in CALLS.items() if name in known}
