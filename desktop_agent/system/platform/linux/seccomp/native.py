"""Makes the system calls for which Python has no function."""

import ctypes
import os

from desktop_agent.system.platform.linux.seccomp.numbers import NATIVE

_SYSCALL = ctypes.CDLL(None, use_errno=True).syscall
_SYSCALL.restype = ctypes.c_long


def system_call(name: str, *arguments: int | bytes) -> int:
    """Bytes are passed by their address, and end in a NUL. Raises `OSError`."""
    words = (ctypes.c_ulong(one) if isinstance(one, int) else one for one in arguments)
    if (result := int(_SYSCALL(NATIVE[name], *words))) < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return result


def error(code: int) -> OSError:
    return OSError(code, os.strerror(code))
