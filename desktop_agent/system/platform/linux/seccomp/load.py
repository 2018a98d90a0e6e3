"""Puts a thread under a filter. Every command starts through this, so it imports little."""

import ctypes
import os
import socket
import struct
import sys

assert sys.platform == "linux"

NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_LIBC = ctypes.CDLL(None, use_errno=True)
_PRCTL, _SYSCALL = _LIBC.prctl, _LIBC.syscall  # looked up now, since that takes a lock


def load_filter(seccomp: int, program: bytes) -> int:
    """Load a BPF program through the system call with this number, and return its listener."""
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    _PRCTL(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    # From Linux 5.19, a signal need not interrupt a call whose file is being copied.
    for flags in (NEW_LISTENER | _WAIT_KILLABLE, NEW_LISTENER):
        if (listener := int(_SYSCALL(seccomp, _SET_FILTER, flags, header))) >= 0:
            return listener
    raise OSError(code_of_error := ctypes.get_errno(), os.strerror(code_of_error))


def load_and_send(seccomp: int, program: bytes, channel: socket.socket) -> None:
    """Load a program, and send its listener to the process that is to answer."""
    listener = load_filter(seccomp, program)
    try:
        socket.send_fds(channel, [b"."], [listener])
    finally:
        os.close(listener)


def receive_listener(channel: socket.socket) -> int | None:
    """What `load_and_send` sent, or None if its process ended first."""
    for listener in socket.recv_fds(channel, 1, 1)[1]:
        os.set_inheritable(listener, False)
        return listener
    return None
