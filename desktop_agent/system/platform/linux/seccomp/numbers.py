"""The numbers of system calls in each ABI."""

import platform

X86_64, I386, AARCH64, ARM = 0xC000003E, 0x40000003, 0xC00000B7, 0x40000028
ABIS = (X86_64, I386, AARCH64, ARM)
MACHINES = {"x86_64": (X86_64, I386), "aarch64": (AARCH64, ARM)}  # its own ABI, then one it can run
MACHINE = platform.machine()
X32_BIT = 0x40000000  # x32 has x86-64's numbers for the calls that change files, plus this bit

# In the order of `ABIS`; None where an ABI has no such call.
_NUMBERS: dict[str, tuple[int | None, ...]] = {
    "access": (21, 33, None, 33),
    "add_key": (248, 286, 217, 309),
    "chdir": (80, 12, 49, 12),
    "chmod": (90, 15, None, 15),
    "chown": (92, 182, None, 182),
    "chown32": (None, 212, None, 212),
    "chroot": (161, 61, 51, 61),
    "connect": (42, 362, 203, 283),
    "copy_file_range": (326, 377, 285, 391),
    "creat": (85, 8, None, 8),
    "execve": (59, 11, 221, 11),
    "execveat": (322, 358, 281, 387),
    "faccessat": (269, 307, 48, 334),
    "faccessat2": (439, 439, 439, 439),
    "fchmod": (91, 94, 52, 94),
    "fchmodat": (268, 306, 53, 333),
    "fchmodat2": (452, 452, 452, 452),
    "fchown": (93, 95, 55, 95),
    "fchown32": (None, 207, None, 207),
    "fchownat": (260, 298, 54, 325),
    "fremovexattr": (199, 237, 16, 237),
    "fsetxattr": (190, 228, 7, 228),
    "fstat": (5, 108, 80, 108),
    "futimesat": (261, 299, None, 326),
    "getdents": (78, 141, None, 141),
    "getdents64": (217, 220, 61, 217),
    "getgroups": (115, 80, 158, 80),
    "getxattr": (191, 229, 8, 229),
    "io_uring_setup": (425, 425, 425, 425),
    "ioctl": (16, 54, 29, 54),
    "keyctl": (250, 288, 219, 311),
    "kill": (62, 37, 129, 37),
    "lchown": (94, 16, None, 16),
    "lchown32": (None, 198, None, 198),
    "lgetxattr": (192, 230, 9, 230),
    "link": (86, 9, None, 9),
    "linkat": (265, 303, 37, 330),
    "listxattr": (194, 232, 11, 232),
    "llistxattr": (195, 233, 12, 233),
    "lremovexattr": (198, 236, 15, 236),
    "lsetxattr": (189, 227, 6, 227),
    "lstat": (6, 107, None, 107),
    "mkdir": (83, 39, None, 39),
    "mkdirat": (258, 296, 34, 323),
    "mknod": (133, 14, None, 14),
    "mknodat": (259, 297, 33, 324),
    "mount": (165, 21, 40, 21),
    "move_mount": (429, 429, 429, 429),
    "newfstatat": (262, None, 79, None),
    "open": (2, 5, None, 5),
    "open_by_handle_at": (304, 342, 265, 371),
    "openat": (257, 295, 56, 322),
    "openat2": (437, 437, 437, 437),
    "readlink": (89, 85, None, 85),
    "readlinkat": (267, 305, 78, 332),
    "removexattr": (197, 235, 14, 235),
    "removexattrat": (466, 466, 466, 466),
    "rename": (82, 38, None, 38),
    "renameat": (264, 302, 38, 329),
    "renameat2": (316, 353, 276, 382),
    "request_key": (249, 287, 218, 310),
    "rmdir": (84, 40, None, 40),
    "seccomp": (317, 354, 277, 383),
    "setxattr": (188, 226, 5, 226),
    "setxattrat": (463, 463, 463, 463),
    "socket": (41, 359, 198, 281),
    "socketpair": (53, 360, 199, 288),
    "stat": (4, 106, None, 106),
    "statfs": (137, 99, 43, 99),
    "statx": (332, 383, 291, 397),
    "symlink": (88, 83, None, 83),
    "symlinkat": (266, 304, 36, 331),
    "truncate": (76, 92, 45, 92),
    "truncate64": (None, 193, None, 193),
    "unlink": (87, 10, None, 10),
    "unlinkat": (263, 301, 35, 328),
    "utime": (132, 30, None, None),
    "utimensat": (280, 320, 88, 348),
    "utimensat_time64": (None, 412, None, 412),
    "utimes": (235, 271, None, 269),
}


def of_abi(abi: int) -> dict[str, int]:
    """The calls that an ABI has, by name."""
    place = ABIS.index(abi)
    return {name: number for name, row in _NUMBERS.items() if (number := row[place]) is not None}


NATIVE = of_abi(MACHINES[MACHINE][0]) if MACHINE in MACHINES else {}
