"""The seccomp program of a command under the guard."""

import errno
import os
import socket
import sys
from collections.abc import Sequence

from desktop_agent.system.platform.linux.journal.calls import CALLS
from desktop_agent.system.platform.linux.landlock import file_calls, processes, sockets
from desktop_agent.system.platform.linux.seccomp import bpf
from desktop_agent.system.platform.linux.seccomp.confined import system_call_filter
from desktop_agent.system.platform.linux.seccomp.load import NEW_LISTENER
from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, MACHINES, NATIVE

assert sys.platform == "linux"

# Later calls can set a file's attributes in new ways. Programs do without, as on older kernels.
_FIRST_UNKNOWN = 463
_ABSENT = ("openat2", "open_by_handle_at", "uselib", "fanotify_init")
# There is one set of these for the whole computer, and X11 keeps windows' pictures there.
_SHARED = ("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget")
_SHARED_TOO = ("msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink")
_SET_DUMPABLE, _FAST_OPEN, _ROUTES = 4, 0x20000000, 0
_SIGNAL_OWNER = (8, 15)  # F_SETOWN and F_SETOWN_EX
# FIOSETOWN and SIOCSPGRP, then what changes a file that is only open to be read: its flags,
# project, generation, verity or encryption, and Btrfs's subvolumes and their flags.
_IOCTLS = (0x8901, 0x8902, 0x40086602, 0x401C5820, 0x40087602, 0x40086604, 0x40806685, 0x800C6613)
_BTRFS = (0x50009401, 0x5000940E, 0x5000940F, 0x50009417, 0x50009418, 0x4008941A, 0x5000943F)
_REFUSE = bpf.fail(errno.EPERM)
_OPENING = {NATIVE[name]: flags for name, flags in (("open", 1), ("openat", 2)) if name in NATIVE}
_IN_PLACE = (name for name, call in CALLS.items() if call.effect in ("write", "attributes"))
_OTHERS = ("inotify_add_watch", *processes.SIGNALLING, *processes.TUNING, *sockets.CALLS)
_GUARDED = frozenset(NATIVE[name] for name in (*_IN_PLACE, *_OTHERS) if name in NATIVE)


def program(*, network: bool, watching: bytes = b"") -> bytes:
    """`watching` stops further calls, for a preview. It is given the call's number."""
    pid, second = bpf.load_argument(0), bpf.load_argument(1)
    guarded = (*file_calls.CHANGING, "inotify_add_watch", *processes.SIGNALLING)
    rules = [
        bpf.when(_FIRST_UNKNOWN, bpf.fail(errno.ENOSYS), bpf.AT_LEAST),
        _for(_ABSENT, bpf.fail(errno.ENOSYS)),
        _for((*_SHARED, *_SHARED_TOO), _REFUSE),
        watching,
        _for(("open",), _unless_only_named(1)),
        _for(("openat",), _unless_only_named(2)),
        _for(guarded, bpf.NOTIFY),
        _for(processes.TUNING, pid + bpf.when(0, bpf.ALLOW) + bpf.NOTIFY),
        _for(("setpriority",), pid + bpf.when(0, second + bpf.when(0, bpf.ALLOW)) + _REFUSE),
        _for(("ioprio_set",), pid + bpf.when(1, second + bpf.when(0, bpf.ALLOW)) + _REFUSE),
        # It seems to succeed. The guard could not serve a process that hides its memory.
        _for(("prctl",), pid + bpf.when(_SET_DUMPABLE, bpf.fail(0))),
        # A listener of its own could outlive the guard's, and let every call through.
        _for(("seccomp",), second + bpf.when(NEW_LISTENER, _REFUSE, bpf.ANY_BIT)),
        _for(("fcntl",), second + bpf.among(_SIGNAL_OWNER, _REFUSE)),
        _for(("ioctl",), second + bpf.among((*_IOCTLS, *_BTRFS), _REFUSE)),
        *([] if network else _offline()),
    ]
    own = b"".join(bpf.LOAD_NUMBER + rule for rule in rules)
    return bpf.LOAD_ABI + bpf.when(MACHINES[MACHINE][0], own) + system_call_filter()


def needs_guard(number: int, values: Sequence[int]) -> bool:
    """Whether a preview's call must pass the guard. Landlock sees to names, within the copy."""
    if (flags := _OPENING.get(number)) is not None:
        return not values[flags] & os.O_PATH
    return number in _GUARDED


def _offline() -> list[bytes]:
    """Only TCP, whose every address passes the guard, and the list of interfaces."""
    protocol = bpf.load_argument(2)
    tcp = protocol + bpf.among((0, socket.IPPROTO_TCP), bpf.ALLOW)
    stream = bpf.load_argument(1) + bpf.mask(0xF) + bpf.when(socket.SOCK_STREAM, tcp) + _REFUSE
    kinds = bpf.load_argument(0) + bpf.among((socket.AF_INET, socket.AF_INET6), stream)
    kinds += bpf.when(socket.AF_NETLINK, protocol + bpf.when(_ROUTES, bpf.ALLOW)) + _REFUSE
    connecting = bpf.when(_FAST_OPEN, bpf.fail(errno.EOPNOTSUPP), bpf.ANY_BIT)
    return [
        _for(("socket",), kinds),
        _for(sockets.CALLS, bpf.NOTIFY),
        _for(("sendto", "sendmmsg"), bpf.load_argument(3) + connecting),
        _for(("sendmsg",), bpf.load_argument(2) + connecting),
    ]


def _for(names: tuple[str, ...], rule: bytes) -> bytes:
    """A rule for these calls. Where it does not return, the next is tried."""
    known = (NATIVE[name] for name in names if name in NATIVE)
    return b"".join(bpf.when(number, rule + bpf.LOAD_NUMBER) for number in known)


def _unless_only_named(flags: int) -> bytes:
    """O_PATH opens nothing, and what is done with its descriptor is checked."""
    return bpf.load_argument(flags) + bpf.when(os.O_PATH, bpf.ALLOW, bpf.ANY_BIT) + bpf.NOTIFY
