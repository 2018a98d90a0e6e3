"""An assembler for seccomp's BPF programs. Pieces of a program are bytes, and join with `+`."""

import struct
from collections.abc import Iterable

EQUAL, AT_LEAST, ANY_BIT = 0x15, 0x35, 0x45  # the tests of `when`
_LOAD, _AND, _JUMP, _RETURN = 0x20, 0x54, 0x05, 0x06


def _instruction(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("HBBI", code, yes, no, value)


LOAD_NUMBER, LOAD_ABI = _instruction(_LOAD, 0), _instruction(_LOAD, 4)
ALLOW = _instruction(_RETURN, 0x7FFF0000)
NOTIFY = _instruction(_RETURN, 0x7FC00000)
KILL = _instruction(_RETURN, 0x80000000)


def fail(code: int) -> bytes:
    """Make the call fail with this `errno`. That outranks another filter's `NOTIFY`."""
    return _instruction(_RETURN, 0x50000 | code)


def load_argument(place: int) -> bytes:
    """Load the low half of an argument, counted from 0."""
    return _instruction(_LOAD, 16 + 8 * place)


def mask(bits: int) -> bytes:
    return _instruction(_AND, bits)


def when(value: int, then: bytes, test: int = EQUAL) -> bytes:
    """Run `then`, which must return, if what was loaded last passes the test."""
    if (length := len(then) // 8) < 256:  # as far as a conditional jump goes
        return _instruction(test, value, no=length) + then
    return _instruction(test, value, yes=1) + _instruction(_JUMP, length) + then


def among(values: Iterable[int], then: bytes) -> bytes:
    return b"".join(when(value, then) for value in values)
