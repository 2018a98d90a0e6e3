"""The BPF program that stops a process at each call that can change a file."""

import errno
import os
import struct
from functools import cache

from desktop_agent.system.platform.linux.journal import calls

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _AND, _JUMP, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x05, 0x15, 0x45, 0x06
_NUMBER, _ABI, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data


def _instruction(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("HBBI", code, yes, no, value)


def _when(value: int, then: bytes, test: int = _IF_EQUAL) -> bytes:
    """`then` must return. It may be of any length, which a conditional jump could not pass."""
    return _instruction(test, value, yes=1) + _instruction(_JUMP, len(then) // 8) + then


_ALLOW = _instruction(_RETURN, 0x7FFF0000)
_NOTIFY = _instruction(_RETURN, 0x7FC00000)
_NO_SUCH_CALL = _instruction(_RETURN, 0x50000 | errno.ENOSYS)


@cache
def program(machine: str, *, confined: bool) -> bytes:
    abis = (_when(abi, _for_abi(abi, confined)) for abi in calls.MACHINES[machine])
    return _instruction(_LOAD, _ABI) + b"".join(abis) + _NO_SUCH_CALL


def _for_abi(abi: int, confined: bool) -> bytes:
    code = _instruction(_LOAD, _NUMBER) + _instruction(_AND, calls.X32_BIT - 1)
    for number, call in calls.by_number(abi).items():
        if call.effect == "open" and call.flags is not None:
            flags = _instruction(_LOAD, _ARGUMENTS + 8 * call.flags)
            code += _when(number, flags + _when(WRITING, _NOTIFY, _IF_ANY_BIT) + _ALLOW)
        elif not (confined and call.effect in calls.UNCONFINED_ONLY):
            code += _when(number, _NOTIFY)
    # What goes through io_uring would pass unseen. Programs do without it, as on older kernels.
    return code + _when(calls.IO_URING_SETUP, _NO_SUCH_CALL) + _ALLOW
