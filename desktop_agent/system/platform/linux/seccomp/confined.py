"""The seccomp program of every confined process."""

import errno
import socket

from desktop_agent.system.platform.linux.seccomp import bpf
from desktop_agent.system.platform.linux.seccomp.load import NEW_LISTENER
from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, MACHINES, NATIVE, X32_BIT

_UNIX = 1


def system_call_filter(*, watched: bool = False) -> bytes:
    """A program that closes the ways out which a sandbox leaves open.

    A Unix socket is reached by its path through any mount, so none may be made but a connected
    pair. io_uring could make one unseen; the keyring holds secrets; two ioctls type into a
    terminal. copy_file_range, which programs can do without, reads without a preview noticing.

    A `watched` process is under a second filter, whose listener stands in for each Unix socket.
    It can have no listener of its own, which could outlive that one and let the call through.
    """
    refuse, second = bpf.fail(errno.EPERM), bpf.load_argument(1)
    closed = (NATIVE[name] for name in ("io_uring_setup", "add_key", "request_key", "keyctl"))
    families = (socket.AF_INET, socket.AF_INET6, 16)  # 16 is netlink, which lists interfaces
    connected = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
    typing = (0x5412, 0x541C)  # TIOCSTI and TIOCLINUX
    rules = {
        "copy_file_range": bpf.fail(errno.ENOSYS),
        "socket": bpf.load_argument(0) + bpf.among(families, bpf.ALLOW) + refuse,
        "socketpair": second + bpf.mask(0xF) + bpf.among(connected, bpf.ALLOW) + refuse,
        "ioctl": second + bpf.among(typing, refuse) + bpf.ALLOW,
    }
    if watched:
        rules["socket"] = bpf.load_argument(0) + bpf.among((*families, _UNIX), bpf.ALLOW) + refuse
        rules["seccomp"] = second + bpf.when(NEW_LISTENER, refuse, bpf.ANY_BIT) + bpf.ALLOW
    native = bpf.LOAD_NUMBER + bpf.when(X32_BIT, refuse, bpf.AT_LEAST) + bpf.among(closed, refuse)
    native += b"".join(bpf.when(NATIVE[name], rule) for name, rule in rules.items()) + bpf.ALLOW
    return bpf.LOAD_ABI + bpf.when(MACHINES[MACHINE][0], native) + bpf.KILL
