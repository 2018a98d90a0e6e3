"""Puts a process under a journal. As a program: `install ADDRESS COMMAND...` runs one so."""

import ctypes
import errno
import os
import signal
import socket
import struct
import sys

assert sys.platform == "linux"

_LIBC = ctypes.CDLL(None, use_errno=True)
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5
LONGEST_FILTER = 1 << 15  # bytes


def install(address: str) -> None:
    """Put the calling thread, and all that it starts, under the journal at this address."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as journal:
        journal.connect(f"\0{address}")
        if not (offer := journal.recv(LONGEST_FILTER)):
            raise OSError(errno.ECONNREFUSED, "The write journal did not answer")
        listener = load_filter(int.from_bytes(offer[:2]), offer[2:])
        try:
            socket.send_fds(journal, [b"."], [listener])
        finally:
            os.close(listener)


def load_filter(seccomp: int, program: bytes) -> int:
    """Load a BPF program through the system call with this number, and return its listener."""
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    _LIBC.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    # From Linux 5.19, a signal need not interrupt a call whose file is being copied.
    for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
        if (listener := int(_LIBC.syscall(seccomp, _SET_FILTER, flags, header))) >= 0:
            return listener
    raise OSError(code_of_error := ctypes.get_errno(), os.strerror(code_of_error))


if __name__ == "__main__":
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    install(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
