"""The system calls that can change a file, and their numbers in each ABI.

Writing through a descriptor or a mapping is not among them: the file was opened for writing first.
"""

from typing import NamedTuple

X86_64, I386, AARCH64, ARM = 0xC000003E, 0x40000003, 0xC00000B7, 0x40000028
ABIS = (X86_64, I386, AARCH64, ARM)
MACHINES = {"x86_64": (X86_64, I386), "aarch64": (AARCH64, ARM)}  # the ABIs that each can run
SECCOMP = {"x86_64": 317, "aarch64": 277}
X32_BIT = 0x40000000  # x32 has x86-64's numbers for these calls, plus this bit
IO_URING_SETUP = 425


class PathArgument(NamedTuple):
    """Which arguments hold a path: a folder's descriptor and a name. Either may be absent."""

    folder: int | None
    name: int | None


class Signature(NamedTuple):
    effect: str
    paths: tuple[PathArgument, ...]
    follows: bool  # a symlink at the end of the first path
    flags: int | None  # the argument that holds them
    numbers: tuple[int | None, ...]  # in the order of `ABIS`


def _call(
    effect: str, *paths: PathArgument, follows: bool = False, flags: int | None = None
) -> "_Unnumbered":
    return _Unnumbered(effect, paths, follows, flags)


class _Unnumbered(NamedTuple):
    effect: str
    paths: tuple[PathArgument, ...]
    follows: bool
    flags: int | None

    def numbered(self, *numbers: int | None) -> Signature:
        """One number alone holds in every ABI."""
        return Signature(*self, numbers * (len(ABIS) // len(numbers)))


_NAME, _SECOND = PathArgument(None, 0), PathArgument(None, 1)
_AT, _SECOND_AT = PathArgument(0, 1), PathArgument(2, 3)
_BY_NAME = _call("attributes", _NAME, follows=True)
_OF_LINK = _call("attributes", _NAME)
_BY_DESCRIPTOR = _call("attributes", PathArgument(0, None))

CALLS: dict[str, Signature] = {
    "open": _call("open", _NAME, follows=True, flags=1).numbered(2, 5, None, 5),
    "openat": _call("open", _AT, follows=True, flags=2).numbered(257, 295, 56, 322),
    "openat2": _call("open_how", _AT, follows=True, flags=2).numbered(437),
    "open_by_handle_at": _call("open", flags=2).numbered(304, 342, 265, 371),
    "creat": _call("write", _NAME, follows=True).numbered(85, 8, None, 8),
    "truncate": _call("write", _NAME, follows=True).numbered(76, 92, 45, 92),
    "truncate64": _call("write", _NAME, follows=True).numbered(None, 193, None, 193),
    "unlink": _call("remove", _NAME).numbered(87, 10, None, 10),
    "unlinkat": _call("remove", _AT).numbered(263, 301, 35, 328),
    "rmdir": _call("remove", _NAME).numbered(84, 40, None, 40),
    "mkdir": _call("create", _NAME).numbered(83, 39, None, 39),
    "mkdirat": _call("create", _AT).numbered(258, 296, 34, 323),
    "mknod": _call("create", _NAME).numbered(133, 14, None, 14),
    "mknodat": _call("create", _AT).numbered(259, 297, 33, 324),
    "symlink": _call("create", _SECOND).numbered(88, 83, None, 83),
    "symlinkat": _call("create", PathArgument(1, 2)).numbered(266, 304, 36, 331),
    "link": _call("link", _NAME, _SECOND).numbered(86, 9, None, 9),
    "linkat": _call("link", _AT, _SECOND_AT).numbered(265, 303, 37, 330),
    "rename": _call("move", _NAME, _SECOND).numbered(82, 38, None, 38),
    "renameat": _call("move", _AT, _SECOND_AT).numbered(264, 302, 38, 329),
    "renameat2": _call("move", _AT, _SECOND_AT, flags=4).numbered(316, 353, 276, 382),
    "chmod": _BY_NAME.numbered(90, 15, None, 15),
    "fchmod": _BY_DESCRIPTOR.numbered(91, 94, 52, 94),
    "fchmodat": _call("attributes", _AT, follows=True).numbered(268, 306, 53, 333),
    "fchmodat2": _call("attributes", _AT, follows=True, flags=3).numbered(452),
    "chown": _BY_NAME.numbered(92, 182, None, 182),
    "chown32": _BY_NAME.numbered(None, 212, None, 212),
    "lchown": _OF_LINK.numbered(94, 16, None, 16),
    "lchown32": _OF_LINK.numbered(None, 198, None, 198),
    "fchown": _BY_DESCRIPTOR.numbered(93, 95, 55, 95),
    "fchown32": _BY_DESCRIPTOR.numbered(None, 207, None, 207),
    "fchownat": _call("attributes", _AT, follows=True, flags=4).numbered(260, 298, 54, 325),
    "utime": _BY_NAME.numbered(132, 30, None, None),
    "utimes": _BY_NAME.numbered(235, 271, None, 269),
    "futimesat": _call("attributes", _AT, follows=True).numbered(261, 299, None, 326),
    "utimensat": _call("attributes", _AT, follows=True, flags=3).numbered(280, 320, 88, 348),
    "utimensat_time64": _call("attributes", _AT, follows=True, flags=3).numbered(
        None, 412, None, 412
    ),
    "setxattr": _BY_NAME.numbered(188, 226, 5, 226),
    "lsetxattr": _OF_LINK.numbered(189, 227, 6, 227),
    "fsetxattr": _BY_DESCRIPTOR.numbered(190, 228, 7, 228),
    "setxattrat": _call("attributes", _AT, follows=True, flags=2).numbered(463),
    "removexattr": _BY_NAME.numbered(197, 235, 14, 235),
    "lremovexattr": _OF_LINK.numbered(198, 236, 15, 236),
    "fremovexattr": _BY_DESCRIPTOR.numbered(199, 237, 16, 237),
    "removexattrat": _call("attributes", _AT, follows=True, flags=2).numbered(466),
    # These change no file, but tell of what a journal hinders or cannot see.
    "execve": _call("execute", _NAME, follows=True).numbered(59, 11, 221, 11),
    "chroot": _call("remap").numbered(161, 61, 51, 61),
    "mount": _call("remap").numbered(165, 21, 40, 21),
    "move_mount": _call("remap").numbered(429),
}
UNCONFINED_ONLY = ("execute", "remap")  # the sandbox's own set-up makes dozens of such calls


def by_number(abi: int) -> dict[int, Signature]:
    place = ABIS.index(abi)
    return {number: call for call in CALLS.values() if (number := call.numbers[place]) is not None}
