"""Receives the calls that a filter has stopped, and answers them."""

import struct
import sys
from contextlib import suppress
from fcntl import ioctl

assert sys.platform == "linux"

_RECEIVE, _SEND, _IS_WAITING = 0xC0502100, 0xC0182101, 0x40082102
_ADD_DESCRIPTOR, _SET_FLAGS = 0x40182103, 0x40082104
_CONTINUE, _WAKE_ON_ONE_CORE = 1, 1
NOTICE, _ANSWER = struct.Struct("QI4xiIQ6Q"), struct.Struct("QqiI")
_BLANK = bytes(NOTICE.size)

# Each function takes the filter's listener. They raise FileNotFoundError for a call that a signal
# has ended meanwhile.


def share_a_core(listener: int) -> None:
    """Let the two sides take turns on one core, which is faster. From Linux 6.6."""
    with suppress(OSError):
        ioctl(listener, _SET_FLAGS, _WAKE_ON_ONE_CORE)


def receive(listener: int) -> tuple[int, ...]:
    """Wait for a call: its id, thread, number, ABI, instruction's address and six arguments."""
    return NOTICE.unpack(ioctl(listener, _RECEIVE, _BLANK))


def resume(listener: int, id: int) -> None:
    """Let the kernel carry the call out."""
    ioctl(listener, _SEND, _ANSWER.pack(id, 0, 0, _CONTINUE))


def answer(listener: int, id: int, value: int = 0, error: int = 0) -> None:
    """End the call with a result or an `errno`, without carrying it out."""
    ioctl(listener, _SEND, _ANSWER.pack(id, value, -error, 0))


def answer_with_descriptor(listener: int, id: int, descriptor: int, flags: int) -> None:
    """End the call with a copy of one of our descriptors. `flags` is O_CLOEXEC or 0."""
    answer(listener, id, add_descriptor(listener, id, descriptor, flags))


def add_descriptor(listener: int, id: int, descriptor: int, flags: int) -> int:
    """Give the caller such a copy, and return its number there."""
    request = bytearray(struct.pack("QIIII", id, 0, descriptor, 0, flags))
    return int(ioctl(listener, _ADD_DESCRIPTOR, request))


def check_waiting(listener: int, id: int) -> None:
    """Raise unless the call still waits, and so its thread's number is still its own."""
    ioctl(listener, _IS_WAITING, struct.pack("Q", id))
